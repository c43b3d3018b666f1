apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata:
  name: switches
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
          name: debug
          disabled: true
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
            inline_code: |
              function envoy_on_request(handle) handle:logInfo("debug") end
    - applyTo: HTTP_FILTER
      match: {context: GATEWAY}
      patch:
        operation: INSERT_BEFORE
        value:
          name: login
          disabled: false
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthz
            http_service:
              server_uri: {uri: "http://auth", cluster: auth, timeout: 1s}
    - applyTo: HTTP_ROUTE
      match:
        context: GATEWAY
        routeConfiguration: {vhost: {route: {name: debug}}}
      patch:
        operation: MERGE
        value:
          typed_per_filter_config:
            debug:
              "@type": type.googleapis.com/envoy.config.route.v3.FilterConfig
              config: {}
    - applyTo: HTTP_ROUTE
      match:
        context: GATEWAY
        routeConfiguration: {vhost: {route: {name: open}}}
      patch:
        operation: MERGE
        value:
          typed_per_filter_config:
            login:
              "@type": type.googleapis.com/envoy.config.route.v3.FilterConfig
              disabled: true
    - applyTo: HTTP_ROUTE
      match:
        context: GATEWAY
        routeConfiguration: {vhost: {route: {name: team}}}
      patch:
        operation: MERGE
        value:
          typed_per_filter_config:
            login:
              "@type": type.googleapis.com/envoy.config.route.v3.FilterConfig
              config:
                "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthzPerRoute
                check_settings: {context_extensions: {team: a}}
