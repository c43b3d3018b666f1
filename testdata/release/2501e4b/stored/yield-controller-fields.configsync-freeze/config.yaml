apiVersion: meshpatch.dev/v1alpha1
kind: YieldControllerFields
metadata:
  name: configsync-freeze
spec:
  applier: configsync
  freeze: true
