apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata: {name: login, namespace: istio-system}
spec:
  configPatches:
  - applyTo: HTTP_FILTER
    patch:
      operation: INSERT_BEFORE
      value:
        name: login
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
          inline_code: function envoy_on_request(handle) end
