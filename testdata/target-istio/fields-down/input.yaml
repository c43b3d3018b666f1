apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata:
  name: new
  namespace: web
spec:
  workloadSelector:
    labels: {app: edge}
  configPatches:
    - applyTo: HTTP_FILTER
      match:
        listener:
          filterChain:
            filter:
              name: envoy.filters.network.http_connection_manager
              subFilter: {name: envoy.filters.http.router}
      patch:
        operation: INSERT_FIRST
        value:
          name: envoy.filters.http.ext_authz
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthz
            http_service:
              server_uri: {uri: "http://auth", cluster: auth, timeout: 1s}
            allowed_headers:
              patterns: [{safe_regex: {regex: "x-.*"}}]
    - applyTo: HTTP_FILTER
      match: {context: GATEWAY}
      patch:
        operation: INSERT_BEFORE
        value:
          name: audit
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
            stat_prefix: audit
            clear_route_cache: true
            default_source_code:
              inline_string: |
                function envoy_on_request(handle)
                  handle:httpCall("audit", {[":path"] = "/"}, "", {timeout_ms = 500, asynchronous = true})
                end
    - applyTo: HTTP_FILTER
      match: {context: GATEWAY}
      patch:
        operation: INSERT_BEFORE
        value:
          name: limit
          typed_config:
            "@type": type.googleapis.com/xds.type.v3.TypedStruct
            type_url: type.googleapis.com/envoy.extensions.filters.http.local_ratelimit.v3.LocalRateLimit
            value: {stat_prefix: limit}
    - applyTo: HTTP_ROUTE
      match:
        context: GATEWAY
        routeConfiguration: {vhost: {route: {name: api}}}
      patch:
        operation: MERGE
        value:
          match:
            headers:
              - {name: x-a, string_match: {prefix: beta}}
              - {name: x-b, string_match: {suffix: .example, ignore_case: true}}
              - {name: x-c, string_match: {exact: ""}}
          request_headers_to_add:
            - {header: {key: x-user, value: anonymous}, append_action: OVERWRITE_IF_EXISTS_OR_ADD}
            - {header: {key: via, value: edge}, append_action: APPEND_IF_EXISTS_OR_ADD}
    - applyTo: LISTENER_FILTER
      match: {context: GATEWAY}
      patch:
        operation: INSERT_FIRST
        value:
          name: proxy_protocol
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.listener.proxy_protocol.v3.ProxyProtocol
