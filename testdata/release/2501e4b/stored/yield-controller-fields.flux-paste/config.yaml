apiVersion: meshpatch.dev/v1alpha1
kind: YieldControllerFields
metadata:
  name: flux-paste
spec:
  applier: flux
