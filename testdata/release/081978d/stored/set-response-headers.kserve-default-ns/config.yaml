apiVersion: meshpatch.dev/v1alpha1
kind: SetResponseHeaders
metadata:
  name: test
spec:
  set:
    a: b
  targets:
  - kind: InferenceService
