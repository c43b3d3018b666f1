# Written for Istio 1.15 and later. On 1.14 the two per-route keys below make Envoy reject every route.
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata:
  name: portal-lua
  namespace: istio-system
spec:
  workloadSelector:
    labels:
      istio: ingressgateway
  configPatches:
    # Tell the backends who is calling, whatever the client claims.
    - applyTo: HTTP_FILTER
      match:
        context: GATEWAY
        listener:
          filterChain:
            filter:
              name: envoy.filters.network.http_connection_manager
              subFilter:
                name: envoy.filters.http.router
      patch:
        operation: INSERT_BEFORE
        value:
          name: portal.identity
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
            inline_code: |
              function envoy_on_request(handle)
                local email = handle:headers():get("x-goog-authenticated-user-email")
                if email == nil then
                  handle:respond({[":status"] = "403"}, "sign in first")
                  return
                end
                handle:headers():replace("x-portal-user", email)
              end

    # Does nothing, unless a route brings a script.
    - applyTo: HTTP_FILTER
      match:
        context: GATEWAY
        listener:
          filterChain:
            filter:
              name: envoy.filters.network.http_connection_manager
              subFilter:
                name: portal.identity
      patch:
        operation: INSERT_AFTER
        value:
          name: portal.redirects
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
            default_source_code:
              inline_string: |
                function envoy_on_request(handle) end
---
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata:
  name: portal-routes
  namespace: istio-system
spec:
  workloadSelector:
    labels:
      istio: ingressgateway
  configPatches:
    # The status page needs no user.
    - applyTo: HTTP_ROUTE
      match:
        context: GATEWAY
        routeConfiguration:
          vhost:
            route:
              name: status
      patch:
        operation: MERGE
        value:
          typed_per_filter_config:
            portal.identity:
              "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.LuaPerRoute
              disabled: true

    # An old link still works.
    - applyTo: HTTP_ROUTE
      match:
        context: GATEWAY
        routeConfiguration:
          vhost:
            route:
              name: reports
      patch:
        operation: MERGE
        value:
          typed_per_filter_config:
            portal.redirects:
              "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.LuaPerRoute
              source_code:
                inline_string: |
                  function envoy_on_request(handle)
                    if handle:headers():get(":path") == "/reports/today" then
                      handle:respond({[":status"] = "302", location = "/reports/latest"}, "")
                    end
                  end
