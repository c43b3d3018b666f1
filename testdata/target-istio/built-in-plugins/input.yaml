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
          config:
            config:
              configuration: |
                {}
              vm_config:
                runtime: envoy.wasm.runtime.null
                code: {inline_string: envoy.wasm.metadata_exchange}
    - applyTo: HTTP_FILTER
      match: {context: GATEWAY}
      patch:
        operation: INSERT_BEFORE
        value:
          name: envoy.filters.http.wasm
          config:
            config:
              configuration: |
                {"debug": "false", "stat_prefix": "istio", "disable_host_header_fallback": "true", "metrics": [{"dimensions": {"host": "request.host"}}],}
              vm_config:
                runtime: envoy.wasm.runtime.null
                code: {inline_string: envoy.wasm.stats}
