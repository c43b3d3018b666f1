apiVersion: meshpatch.dev/v1alpha1
kind: YieldControllerFields
metadata:
  name: configsync
spec:
  applier: configsync
