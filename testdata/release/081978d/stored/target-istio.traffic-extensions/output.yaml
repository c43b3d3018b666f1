apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata:
  name: token
  namespace: shop
spec:
  workloadSelector:
    labels:
      app: web
  priority: -2
  configPatches:
  - applyTo: HTTP_FILTER
    match:
      context: SIDECAR_INBOUND
      listener:
        filterChain:
          filter:
            name: envoy.filters.network.http_connection_manager
    patch:
      operation: INSERT_FIRST
      value:
        name: extensions.istio.io/trafficextension/shop.token
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
          default_source_code:
            inline_string: |
              function envoy_on_request(handle)
                handle:headers():remove("x-user")
              end
---
apiVersion: extensions.istio.io/v1alpha1
kind: WasmPlugin
metadata:
  name: stamp
  namespace: shop
spec:
  selector:
    matchLabels: {app: web}
  phase: STATS
  url: oci://modules.example.com/stamp:1
  pluginConfig:
    header: x-stamp
