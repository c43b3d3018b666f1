# Written for Istio 1.16. From 1.19 istiod skips the patch without an error.
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata:
  name: login
  namespace: istio-system
spec:
  workloadSelector:
    labels:
      istio: ingressgateway
  configPatches:
    - applyTo: HTTP_FILTER
      match:
        context: GATEWAY
        listener:
          filterChain:
            filter:
              name: envoy.filters.network.http_connection_manager
              subFilter:
                name: envoy.router
      patch:
        operation: INSERT_BEFORE
        value:
          name: portal.login
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
            inline_code: |-
              function envoy_on_request(handle)
                if not handle:headers():get("cookie") then
                  handle:respond({[":status"] = "401"}, "Sign in first")
                end
              end
