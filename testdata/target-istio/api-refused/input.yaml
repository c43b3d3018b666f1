apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata:
  name: lacking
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
          name: grpc
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthz
            grpc_service: {envoy_grpc: {cluster_name: auth}}
            transport_api_version: V3
            allowed_headers: {patterns: [{exact: cookie}]}
            failure_mode_alow: false
            clear_route_cache: "true"
    - applyTo: HTTP_FILTER
      match: {context: GATEWAY}
      patch:
        operation: INSERT_BEFORE
        value:
          name: typo
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Luaa
    - applyTo: HTTP_ROUTE
      match: {context: GATEWAY}
      patch:
        operation: MERGE
        value:
          response_headers_to_add:
            - {header: {key: a, value: b}, append_action: ADD_IF_ABSENT}
    - applyTo: HTTP_FILTER
      match: {proxy: {proxyVersion: '^1\.8.*'}}
      patch:
        operation: INSERT_BEFORE
        value:
          name: pinned
          typed_config:
            "@type": type.googleapis.com/envoy.config.filter.http.lua.v2.Lua
            inline_code: 'function envoy_on_request(handle) handle:logInfo("a") end'
---
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata:
  name: scripts
  namespace: web
spec:
  workloadSelector:
    labels: {app: other}
  configPatches:
    - applyTo: HTTP_FILTER
      match: {context: GATEWAY}
      patch:
        operation: INSERT_BEFORE
        value:
          name: broken
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
            inline_code: |
              function envoy_on_request(handle)
                if true
                  handle:logInfo("a")
                end
              end
    - applyTo: HTTP_FILTER
      match: {context: GATEWAY}
      patch:
        operation: INSERT_BEFORE
        value:
          name: too-new
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
            inline_code: |
              function envoy_on_request(handle)
                local route = handle:streamInfo():routeName()
                handle:headers():repalce("x-route", route)
                pcall(function() handle:clearRouteCache() end)
              end
    - applyTo: HTTP_FILTER
      match: {context: GATEWAY}
      patch:
        operation: INSERT_BEFORE
        value:
          name: both
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
            inline_code: 'function envoy_on_request(handle) handle:logInfo("a") end'
            default_source_code: {inline_string: 'function envoy_on_request(handle) handle:logInfo("b") end'}
    - applyTo: HTTP_FILTER
      match: {context: GATEWAY}
      patch:
        operation: INSERT_BEFORE
        value:
          name: tiers
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
            inline_code: |
              function envoy_on_request(handle) handle:logInfo(handle:metadata():get("tier")) end
    - applyTo: HTTP_ROUTE
      match:
        context: GATEWAY
        routeConfiguration: {vhost: {route: {name: api}}}
      patch:
        operation: MERGE
        value:
          metadata:
            filter_metadata:
              tiers: {tier: gold}
