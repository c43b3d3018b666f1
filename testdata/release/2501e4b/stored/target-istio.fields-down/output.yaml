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
      patch:
        operation: INSERT_BEFORE
        value:
          name: envoy.filters.http.ext_authz
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthz
            http_service:
              server_uri: {uri: "http://auth", cluster: auth, timeout: 1s}
              authorization_request:
                allowed_headers:
                  patterns:
                    - safe_regex:
                        regex: "x-.*"
                        google_re2: {}
    - applyTo: HTTP_FILTER
      match: {context: GATEWAY}
      patch:
        operation: INSERT_BEFORE
        value:
          name: audit
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
            inline_code: |
              function envoy_on_request(handle)
                handle:httpCall("audit", {[":path"] = "/"}, "", 500, true)
              end
    - applyTo: HTTP_FILTER
      match: {context: GATEWAY}
      patch:
        operation: INSERT_BEFORE
        value:
          name: limit
          typed_config:
            "@type": type.googleapis.com/udpa.type.v1.TypedStruct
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
              - {name: x-a, prefix_match: beta}
              - {name: x-b, safe_regex_match: {google_re2: {}, regex: '^\C*\.[eE][xX][aA][mM][pP][lL][eE]$'}}
              - {name: x-c, safe_regex_match: {google_re2: {}, regex: ^$}}
          request_headers_to_add:
            - {header: {key: x-user, value: anonymous}, append: false}
            - {header: {key: via, value: edge}}
    - applyTo: LISTENER
      match: {context: GATEWAY}
      patch:
        operation: MERGE
        value:
          listener_filters:
            - name: proxy_protocol
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.listener.proxy_protocol.v3.ProxyProtocol
            - name: envoy.filters.listener.tls_inspector
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.listener.tls_inspector.v3.TlsInspector
