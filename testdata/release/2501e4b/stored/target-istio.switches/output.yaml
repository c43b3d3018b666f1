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
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
            inline_code: |
              -- Written by meshpatch: runs the script that a flag in the route's metadata names.
              local scripts = {
              ["default"] = function(...)
              function envoy_on_request(handle) handle:logInfo("debug") end
              end,
              }
              local flag, unflagged = "debug", "off"
              for id, chunk in pairs(scripts) do
                -- Each script keeps globals of its own.
                scripts[id] = setmetatable({}, {__index = _G})
                setfenv(chunk, scripts[id])()
              end
              local function run(hook, handle)
                local script = scripts[handle:metadata():get(flag) or unflagged]
                local callback = script and rawget(script, hook)
                if callback then return callback(handle) end
              end
              function envoy_on_request(handle) return run("envoy_on_request", handle) end
    - applyTo: HTTP_FILTER
      match: {context: GATEWAY}
      patch:
        operation: INSERT_BEFORE
        value:
          name: login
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
          metadata:
            filter_metadata:
              envoy.filters.http.lua:
                debug: default
    - applyTo: HTTP_ROUTE
      match:
        context: GATEWAY
        routeConfiguration: {vhost: {route: {name: open}}}
      patch:
        operation: MERGE
        value:
          typed_per_filter_config:
            login:
              "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthzPerRoute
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
              "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthzPerRoute
              check_settings:
                context_extensions:
                  team: a
