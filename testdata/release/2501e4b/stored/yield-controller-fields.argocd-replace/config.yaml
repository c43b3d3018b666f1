apiVersion: meshpatch.dev/v1alpha1
kind: YieldControllerFields
metadata:
  name: argocd-replace
spec:
  applier: argocd
