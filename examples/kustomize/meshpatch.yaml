apiVersion: meshpatch.dev/v1alpha1
kind: Pipeline
metadata:
  name: edge
  annotations:
    config.kubernetes.io/function: |
      exec: {path: meshpatch}
spec:
  steps:
    - kind: EnableIAP
      spec: {ports: [http2], generate: true}
    - kind: SetResponseHeaders
      spec:
        set: {x-frame-options: DENY}
