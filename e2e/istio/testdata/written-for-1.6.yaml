# Envoy's v2 API: untyped settings, v2 types and the old filter names.
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata: {name: sign-in, namespace: shop}
spec:
  workloadSelector: {labels: {app: edge}}
  configPatches:
  - applyTo: HTTP_FILTER
    match:
      context: GATEWAY
      listener: {filterChain: {filter: {name: envoy.http_connection_manager, subFilter: {name: envoy.router}}}}
    patch:
      operation: INSERT_BEFORE
      value:
        name: envoy.ext_authz
        config:
          http_service:
            server_uri: {uri: "http://sessions", cluster: sessions, timeout: 2s}
            authorization_request: {allowed_headers: {patterns: [{regex: "x-shop-.*"}]}}
  - applyTo: HTTP_FILTER
    match:
      context: GATEWAY
      listener: {filterChain: {filter: {name: envoy.http_connection_manager, subFilter: {name: envoy.ext_authz}}}}
    patch:
      operation: INSERT_AFTER
      value:
        name: envoy.lua
        typed_config:
          "@type": type.googleapis.com/envoy.config.filter.http.lua.v2.Lua
          inlineCode: function envoy_on_request(h) h:headers():remove("cookie") end
  - applyTo: HTTP_ROUTE
    match: {context: GATEWAY, routeConfiguration: {vhost: {route: {name: login}}}}
    patch:
      operation: MERGE
      value: {per_filter_config: {envoy.ext_authz: {disabled: true}}}
  - applyTo: CLUSTER
    patch:
      operation: ADD
      value:
        name: sessions
        type: STRICT_DNS
        connect_timeout: 1s
        hosts: [{socket_address: {address: sessions.shop, port_value: 443}}]
        tls_context: {sni: sessions.shop}
