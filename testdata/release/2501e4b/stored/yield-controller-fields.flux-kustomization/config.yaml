apiVersion: meshpatch.dev/v1alpha1
kind: YieldControllerFields
metadata:
  name: flux-kustomization
spec:
  applier: flux
  applications: [flux-system/mesh]
