apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata:
  name: entries
  namespace: web
spec:
  workloadSelector:
    labels: {app: one}
  configPatches:
    - applyTo: HTTP_FILTER
      match: {context: GATEWAY}
      patch:
        operation: INSERT_BEFORE
        value:
          name: guard
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
            inline_code: |
              function envoy_on_request(handle) handle:logInfo("guard") end
    - applyTo: HTTP_FILTER
      match: {context: GATEWAY}
      patch:
        operation: INSERT_BEFORE
        value:
          name: envoy.filters.http.ext_authz
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthz
            http_service:
              server_uri: {uri: "http://auth", cluster: auth, timeout: 1s}
    - applyTo: HTTP_ROUTE
      match:
        context: GATEWAY
        routeConfiguration: {vhost: {route: {name: a}}}
      patch:
        operation: MERGE
        value:
          typed_per_filter_config:
            guard:
              "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthzPerRoute
              disabled: true
    - applyTo: HTTP_ROUTE
      match:
        context: GATEWAY
        routeConfiguration: {vhost: {route: {name: b}}}
      patch:
        operation: MERGE
        value:
          typed_per_filter_config:
            envoy.filters.http.ext_authz:
              "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthzPerRoute
              disabled: false
    - applyTo: HTTP_ROUTE
      match:
        context: GATEWAY
        routeConfiguration: {vhost: {route: {name: c}}}
      patch:
        operation: MERGE
        value:
          typed_per_filter_config:
            acme:
              "@type": type.googleapis.com/istio.acme.PerRoute
              level: 1
---
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata:
  name: swapped
  namespace: web
spec:
  workloadSelector:
    labels: {app: two}
  configPatches:
    - applyTo: HTTP_FILTER
      match: {context: GATEWAY}
      patch:
        operation: INSERT_BEFORE
        value:
          name: guard
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.LuaPerRoute
            disabled: true
    - applyTo: HTTP_ROUTE
      match:
        context: GATEWAY
        routeConfiguration: {vhost: {route: {name: a}}}
      patch:
        operation: MERGE
        value:
          typed_per_filter_config:
            envoy.filters.http.lua:
              "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
              inline_code: return
    - applyTo: HTTP_FILTER
      match: {context: GATEWAY}
      patch:
        operation: INSERT_BEFORE
        value:
          typed_config:
            "@type": type.googleapis.com/acme.Audit
---
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata:
  name: optional
  namespace: web
spec:
  workloadSelector:
    labels: {app: three}
  configPatches:
    - applyTo: HTTP_ROUTE
      match:
        context: GATEWAY
        routeConfiguration: {vhost: {route: {name: a}}}
      patch:
        operation: MERGE
        value:
          typed_per_filter_config:
            envoy.filters.http.acme:
              "@type": type.googleapis.com/envoy.config.route.v3.FilterConfig
              is_optional: true
              config:
                "@type": type.googleapis.com/istio.acme.PerRoute
    - applyTo: VIRTUAL_HOST
      patch:
        operation: MERGE
        value:
          response_headers_to_add:
            - header: {key: x-place, value: "caf%C3%A9"}
            - header: {key: x-share, value: "100%% of %REQ(x-id)%"}
