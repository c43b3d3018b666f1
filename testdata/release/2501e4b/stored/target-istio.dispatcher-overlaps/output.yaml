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
              function envoy_on_request(handle) handle:logInfo("default") end
              end,
              ["name/strict"] = function(...)
              function envoy_on_request(handle) handle:logInfo("strict") end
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
              -- Written by meshpatch: runs the script that a flag in the route's metadata names.
              local scripts = {
              ["default"] = function(...)
              function envoy_on_response(handle)
                handle:headers():add("tier", handle:metadata():get("tier") or "")
              end
              end,
              }
              local flag, unflagged = "banner", "default"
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
              function envoy_on_response(handle) return run("envoy_on_response", handle) end
---
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata:
  name: routes
  namespace: web
spec:
  workloadSelector:
    labels: {app: edge}
  configPatches:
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
                tier: gold
                identity: "off"
    - applyTo: HTTP_ROUTE
      match:
        context: GATEWAY
        routeConfiguration: {vhost: {route: {name: old}}}
      patch:
        operation: MERGE
        value:
          metadata:
            filter_metadata:
              envoy.filters.http.lua:
                banner: "off"
                identity: "off"
    - applyTo: HTTP_ROUTE
      match:
        context: GATEWAY
        routeConfiguration: {vhost: {name: "shop:80"}}
      patch:
        operation: INSERT_FIRST
        value:
          name: ping
          match: {path: /ping}
          direct_response: {status: 200}
          metadata:
            filter_metadata:
              envoy.filters.http.lua:
                identity: name/strict
    - applyTo: HTTP_ROUTE
      match:
        context: GATEWAY
        routeConfiguration:
          vhost:
            name: shop:80
      patch:
        operation: MERGE
        value:
          metadata:
            filter_metadata:
              envoy.filters.http.lua:
                identity: name/strict
    - applyTo: HTTP_ROUTE
      match:
        context: GATEWAY
        routeConfiguration:
          vhost:
            name: shop:80
            route:
              name: health
      patch:
        operation: MERGE
        value:
          metadata:
            filter_metadata:
              envoy.filters.http.lua:
                tier: gold
                identity: "off"
    - applyTo: HTTP_ROUTE
      match:
        context: GATEWAY
        routeConfiguration:
          vhost:
            name: shop:80
            route:
              name: old
      patch:
        operation: MERGE
        value:
          metadata:
            filter_metadata:
              envoy.filters.http.lua:
                banner: "off"
                identity: name/strict
