apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata:
  name: old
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
              name: envoy.http_connection_manager
              subFilter: {name: envoy.router}
      patch:
        operation: INSERT_BEFORE
        value:
          name: envoy.lua
          typed_config:
            "@type": type.googleapis.com/envoy.config.filter.http.lua.v2.Lua
            inline_code: |
              function envoy_on_request(handle) handle:logInfo("a") end
    - applyTo: HTTP_FILTER
      match:
        listener:
          filterChain:
            filter:
              name: envoy.http_connection_manager
              subFilter: {name: envoy.lua}
      patch:
        operation: INSERT_AFTER
        value:
          name: envoy.grpc_web
    - applyTo: NETWORK_FILTER
      match:
        listener:
          filterChain:
            filter:
              name: envoy.http_connection_manager
      patch:
        operation: MERGE
        value:
          name: envoy.http_connection_manager
          typed_config:
            "@type": type.googleapis.com/envoy.config.filter.network.http_connection_manager.v2.HttpConnectionManager
            idle_timeout: 30s
    - applyTo: VIRTUAL_HOST
      match: {context: GATEWAY}
      patch:
        operation: MERGE
        value:
          per_filter_config:
            envoy.buffer: {disabled: true}
          cors:
            allow_origin: ["https://shop.example"]
            enabled: false
    - applyTo: HTTP_ROUTE
      match:
        context: GATEWAY
        routeConfiguration: {vhost: {route: {name: api}}}
      patch:
        operation: MERGE
        value:
          match:
            query_parameters: [{name: v, value: "[12]", regex: true}]
          route: {host_rewrite: shop}
    - applyTo: CLUSTER
      match: {context: GATEWAY}
      patch:
        operation: ADD
        value:
          name: auth
          type: STRICT_DNS
          hosts:
            - socket_address: {address: auth.example, port_value: 443}
          tls_context:
            sni: auth.example
            common_tls_context:
              validation_context: {verify_subject_alt_name: [auth.example]}
