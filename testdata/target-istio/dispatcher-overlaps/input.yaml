apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata:
  name: scripts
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
          name: identity
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
            default_source_code:
              inline_string: |
                function envoy_on_request(handle) handle:logInfo("default") end
            source_codes:
              strict:
                inline_string: |
                  function envoy_on_request(handle) handle:logInfo("strict") end
    - applyTo: HTTP_FILTER
      match: {context: GATEWAY}
      patch:
        operation: INSERT_BEFORE
        value:
          name: banner
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
            inline_code: |
              function envoy_on_response(handle)
                handle:headers():add("tier", handle:metadata():get("tier") or "")
              end
---
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata:
  name: routes
  namespace: web
spec:
  workloadSelector:
    labels: {app: edge}
  configPatches:
    - applyTo: VIRTUAL_HOST
      match:
        context: GATEWAY
        routeConfiguration: {vhost: {name: "shop:80"}}
      patch:
        operation: MERGE
        value:
          typed_per_filter_config:
            identity:
              "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.LuaPerRoute
              name: strict
    - applyTo: HTTP_ROUTE
      match:
        context: GATEWAY
        routeConfiguration: {vhost: {route: {name: health}}}
      patch:
        operation: MERGE
        value:
          typed_per_filter_config:
            identity:
              "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.LuaPerRoute
              disabled: true
    - applyTo: HTTP_ROUTE
      match:
        context: GATEWAY
        routeConfiguration: {vhost: {route: {name: health}}}
      patch:
        operation: MERGE
        value:
          metadata:
            filter_metadata:
              envoy.filters.http.lua: {tier: gold}
    - applyTo: HTTP_ROUTE
      match:
        context: GATEWAY
        routeConfiguration: {vhost: {route: {name: old}}}
      patch:
        operation: MERGE
        value:
          typed_per_filter_config:
            envoy.filters.http.lua:
              "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.LuaPerRoute
              disabled: true
    - applyTo: HTTP_ROUTE
      match:
        context: GATEWAY
        routeConfiguration: {vhost: {name: "shop:80"}}
      patch:
        operation: INSERT_FIRST
        value:
          name: ping
          match: {path: /ping}
          direct_response: {status: 200}
