apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata:
  name: scripts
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
          name: identity
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
            inline_code: |
              -- Written by meshpatch: runs the script that a flag in the route's metadata names.
              local scripts = {
              ["default"] = function(...)
              function envoy_on_request(handle) handle:logInfo("identity") end
              end,
              }
              local flag, unflagged = "identity", "default"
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
          name: banner
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
            inline_code: |
              function envoy_on_request(handle) handle:logInfo(handle:metadata():get("tier") or "") end
            source_codes:
              meshpatch-eb08d305:
                inline_string: |
                  function envoy_on_request(handle) handle:logInfo(handle:metadata():get("tier") or "") end
    - applyTo: HTTP_ROUTE
      match:
        context: GATEWAY
        routeConfiguration: {vhost: {route: {name: moved}}}
      patch:
        operation: MERGE
        value:
          metadata:
            filter_metadata:
              envoy.filters.http.lua:
                identity: "off"
    - applyTo: HTTP_ROUTE
      match:
        context: GATEWAY
        routeConfiguration:
          vhost:
            route:
              action: REDIRECT
              name: moved
        proxy:
          proxyVersion: ^1\.([0-9]|1[0-1])\b
      patch:
        operation: MERGE
        value:
          typed_per_filter_config:
            envoy.filters.http.lua:
              "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.LuaPerRoute
              name: meshpatch-eb08d305
    - applyTo: HTTP_ROUTE
      match:
        context: GATEWAY
        routeConfiguration: {vhost: {route: {name: health}}}
      patch:
        operation: MERGE
        value:
          metadata:
            filter_metadata:
              envoy.filters.http.lua:
                identity: "off"
---
apiVersion: networking.istio.io/v1alpha3
kind: VirtualService
metadata: {name: shop, namespace: web}
spec:
  hosts: [shop]
  http:
    - {name: moved, redirect: {uri: /new}}
    - {name: health, route: [{destination: {host: shop}}]}
