apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata:
  name: require-key
  namespace: shop
spec:
  workloadSelector:
    labels: {app: cart}
  configPatches:
    - applyTo: HTTP_FILTER
      match:
        context: SIDECAR_INBOUND
        listener:
          portNumber: 80
      patch:
        operation: INSERT_FIRST
        value:
          name: require-key
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
            default_source_code:
              inline_string: |
                function envoy_on_request(handle)
                  if handle:headers():get("x-api-key") == nil then
                    handle:respond({[":status"] = "401"}, "no key")
                  end
                end
