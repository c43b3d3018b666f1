apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata:
  name: script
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
          name: guard
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
            inline_code: 'function envoy_on_request(handle) handle:logInfo("old") end'
    - applyTo: HTTP_FILTER
      match:
        proxy: {proxyVersion: '^1\.(1[5-9]|2\d)'}
        listener:
          filterChain:
            filter:
              name: envoy.filters.network.http_connection_manager
              subFilter: {name: guard}
      patch:
        operation: MERGE
        value:
          name: guard
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
            inline_code: 'function envoy_on_request(handle) handle:logInfo("new") end'
