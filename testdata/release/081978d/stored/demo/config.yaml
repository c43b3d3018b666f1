apiVersion: meshpatch.dev/v1alpha1
kind: Pipeline
metadata:
  name: demo
  annotations:
    config.kubernetes.io/local-config: "true"
spec:
  steps:
    # Put the gateway's HTTP port behind Identity-Aware Proxy.
    - kind: EnableIAP
      spec:
        ports: [http2]
        generate: true
    # Add a header to the responses of every route.
    - kind: SetResponseHeaders
      spec:
        set:
          x-frame-options: DENY
    # Rewrite the EnvoyFilters for the istiod in the input, which is 1.22.
    - kind: TargetIstio
