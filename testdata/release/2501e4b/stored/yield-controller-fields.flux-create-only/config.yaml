apiVersion: meshpatch.dev/v1alpha1
kind: YieldControllerFields
metadata:
  name: flux-create-only
spec:
  applier: flux
  createOnly: true
