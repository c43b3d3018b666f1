apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata: {name: health, namespace: web}
spec:
  configPatches:
  - applyTo: HTTP_ROUTE
    match:
      routeConfiguration: {vhost: {route: {name: health}}}
    patch:
      operation: MERGE
      value:
        typed_per_filter_config:
          banner:
            "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.LuaPerRoute
            disabled: true
          login:
            "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.LuaPerRoute
            disabled: true
  - applyTo: HTTP_FILTER
    patch:
      operation: INSERT_BEFORE
      value:
        name: banner
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
          inline_code: function envoy_on_request(handle) end
