apiVersion: meshpatch.dev/v1alpha1
kind: Pipeline
metadata:
  name: edge
  annotations:
    config.kubernetes.io/local-config: "true"
spec:
  steps:
    - kind: EnableIAP
      spec:
        ports: [http2]
        generate: true
    - kind: SetResponseHeaders
      spec:
        gateways: [all]
        set:
          strict-transport-security: max-age=31536000
          x-frame-options: DENY
