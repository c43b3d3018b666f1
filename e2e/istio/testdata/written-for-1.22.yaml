# Fields that Istio 1.14 lacks, in a plain Any, a TypedStruct and a MERGE.
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata: {name: sign-in, namespace: shop}
spec:
  workloadSelector: {labels: {app: edge}}
  configPatches:
  - applyTo: HTTP_FILTER
    match: &router
      context: GATEWAY
      listener: {filterChain: {filter: {name: envoy.filters.network.http_connection_manager, subFilter: {name: envoy.filters.http.router}}}}
    patch:
      operation: INSERT_BEFORE
      value:
        name: shop.sessions
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthz
          allowed_headers: {patterns: [{exact: cookie}]}
          http_service: {server_uri: {uri: "http://sessions", cluster: sessions, timeout: 2s}}
  - applyTo: HTTP_FILTER
    match: *router
    patch:
      operation: INSERT_BEFORE
      value:
        name: shop.identity
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
          default_source_code: {inline_string: 'function envoy_on_request(h) h:headers():remove("x-user") end'}
  - applyTo: HTTP_FILTER
    match: *router
    patch:
      operation: INSERT_BEFORE
      value:
        name: shop.audit
        typed_config:
          "@type": type.googleapis.com/xds.type.v3.TypedStruct
          type_url: type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
          value: {stat_prefix: audit, inline_code: 'function envoy_on_request(h) h:logInfo("seen") end'}
  - applyTo: HTTP_ROUTE
    match: {context: GATEWAY, routeConfiguration: {vhost: {route: {name: login}}}}
    patch:
      operation: MERGE
      value:
        typed_per_filter_config:
          shop.sessions: {"@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthzPerRoute, disabled: true}
          shop.audit: {"@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.LuaPerRoute, disabled: true}
  - applyTo: HTTP_ROUTE
    match: {context: GATEWAY, routeConfiguration: {vhost: {route: {name: api}}}}
    patch:
      operation: MERGE
      value:
        match: {headers: [{name: x-version, string_match: {safe_regex: {regex: "v[12]"}}}]}
  - applyTo: LISTENER_FILTER
    match: {context: GATEWAY}
    patch:
      operation: INSERT_FIRST
      value:
        name: envoy.filters.listener.proxy_protocol
        typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.listener.proxy_protocol.v3.ProxyProtocol}
