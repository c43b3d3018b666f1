apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata:
  name: telemetry
  namespace: web
spec:
  workloadSelector:
    labels: {app: edge}
  configPatches:
    - applyTo: HTTP_FILTER
      match: {context: GATEWAY}
      patch:
        operation: INSERT_BEFORE
        value:
          name: envoy.filters.http.wasm
          typed_config:
            "@type": type.googleapis.com/udpa.type.v1.TypedStruct
            type_url: type.googleapis.com/stats.PluginConfig
            value:
              "disable_host_header_fallback": true
              "metrics":
                - "dimensions":
                    "host": "request.host"
