# The shape of deployKF v0.1.2's gateway, written for Istio 1.17: ext_authz and two Lua filters, each with per-route entries.
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata:
  name: login
  namespace: gateway
spec:
  workloadSelector:
    labels:
      app: gateway
  configPatches:
    - applyTo: HTTP_FILTER
      match:
        context: GATEWAY
      patch:
        operation: INSERT_FIRST
        value:
          name: envoy.filters.http.ext_authz
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthz
            http_service:
              server_uri:
                uri: http://oauth2-proxy.auth.svc.cluster.local:4180
                cluster: outbound|4180||oauth2-proxy.auth.svc.cluster.local
                timeout: 5s
              authorization_request:
                allowed_headers:
                  patterns:
                    - exact: cookie
              authorization_response:
                allowed_upstream_headers:
                  patterns:
                    - exact: x-auth-request-email

    # The backends trust kubeflow-userid, so this overwrites whatever the client sent.
    - applyTo: HTTP_FILTER
      match:
        context: GATEWAY
        listener:
          filterChain:
            filter:
              name: envoy.filters.network.http_connection_manager
              subFilter:
                name: envoy.filters.http.ext_authz
      patch:
        operation: INSERT_AFTER
        value:
          name: lua.userid
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
            inline_code: |
              function envoy_on_request(handle)
                local email = handle:headers():get("x-auth-request-email")
                if not email then
                  return handle:respond({[":status"] = "403"}, "no user")
                end
                handle:headers():replace("kubeflow-userid", email)
              end

    # Idle, except on the route below.
    - applyTo: HTTP_FILTER
      match:
        context: GATEWAY
        listener:
          filterChain:
            filter:
              name: envoy.filters.network.http_connection_manager
              subFilter:
                name: lua.userid
      patch:
        operation: INSERT_AFTER
        value:
          name: lua.artifacts
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
            inline_code: |
              function envoy_on_request(handle) end

    - applyTo: HTTP_ROUTE
      match:
        context: GATEWAY
        routeConfiguration:
          vhost:
            route:
              name: artifacts
      patch:
        operation: MERGE
        value:
          typed_per_filter_config:
            lua.artifacts:
              "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.LuaPerRoute
              source_code:
                inline_string: |
                  function envoy_on_request(handle)
                    if handle:headers():get(":path") == "/artifacts" then
                      handle:respond({[":status"] = "302", location = "/artifacts/"}, "")
                    end
                  end

    # The login page itself needs no user.
    - applyTo: HTTP_ROUTE
      match:
        context: GATEWAY
        routeConfiguration:
          vhost:
            route:
              name: login
      patch:
        operation: MERGE
        value:
          typed_per_filter_config:
            envoy.filters.http.ext_authz:
              "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthzPerRoute
              disabled: true
            lua.userid:
              "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.LuaPerRoute
              disabled: true
