apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata:
  name: tag
  namespace: web
spec:
  configPatches:
  - applyTo: HTTP_FILTER
    match:
      listener:
        filterChain:
          filter:
            name: envoy.filters.network.http_connection_manager
            subFilter: {name: envoy.router}
    patch:
      operation: INSERT_BEFORE
      value:
        name: tag
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
          inline_code: function envoy_on_request(handle) end
