apiVersion: meshpatch.dev/v1alpha1
kind: YieldControllerFields
metadata:
  name: argocd-application
spec:
  applier: argocd
