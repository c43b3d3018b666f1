# Forms that later Istios admit and ignore: an old name in a match, and a canonical key for a filter with a name of its own.
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata: {name: audit, namespace: shop}
spec:
  workloadSelector: {labels: {app: edge}}
  configPatches:
  - applyTo: HTTP_FILTER
    match:
      context: GATEWAY
      listener: {filterChain: {filter: {name: envoy.filters.network.http_connection_manager, subFilter: {name: envoy.router}}}}
    patch:
      operation: INSERT_BEFORE
      value:
        name: shop.audit
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
          inline_code: function envoy_on_request(h) h:logInfo("seen") end
  - applyTo: HTTP_ROUTE
    match: {context: GATEWAY, routeConfiguration: {vhost: {name: "shop.example.com:8080", route: {name: admin}}}}
    patch:
      operation: MERGE
      value:
        typed_per_filter_config:
          envoy.filters.http.lua:
            "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.LuaPerRoute
            source_code: {inline_string: 'function envoy_on_request(h) h:respond({[":status"] = "403"}, "") end'}
  - applyTo: NETWORK_FILTER
    match:
      context: SIDECAR_INBOUND
      listener: {filterChain: {filter: {name: envoy.tcp_proxy}}}
    patch:
      operation: INSERT_BEFORE
      value:
        name: envoy.filters.network.rbac
        typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.network.rbac.v3.RBAC, stat_prefix: shop, rules: {}}
