apiVersion: meshpatch.dev/v1alpha1
kind: Pipeline
metadata:
  name: iris
  annotations:
    config.kubernetes.io/local-config: "true"
spec:
  steps:
  - kind: SetResponseHeaders
    spec:
      set:
        request-type: model-inference
      targets:
      - {kind: InferenceService, name: iris}
  - kind: RewriteAuthRedirects
    spec:
      targets:
      - {kind: InferenceService, name: iris}
