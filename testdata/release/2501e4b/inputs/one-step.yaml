apiVersion: meshpatch.dev/v1alpha1
kind: Pipeline
metadata: {name: iris}
spec:
  steps:
  - kind: SetResponseHeaders
    spec:
      set: {request-type: changed-since}
      targets: [{kind: InferenceService, name: iris}]
