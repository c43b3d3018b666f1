# Written for Istio 1.15 and later. On 1.14 the two per-route keys below make Envoy reject every route.
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata:
  name: portal-lua
  namespace: istio-system
spec:
  workloadSelector:
    labels:
      istio: ingressgateway
  configPatches:
    # Tell the backends who is calling, whatever the client claims.
    - applyTo: HTTP_FILTER
      match:
        context: GATEWAY
        listener:
          filterChain:
            filter:
              name: envoy.filters.network.http_connection_manager
              subFilter:
                name: envoy.filters.http.router
      patch:
        operation: INSERT_BEFORE
        value:
          name: portal.identity
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
            inline_code: |
              -- Written by meshpatch: runs the script that a flag in the route's metadata names.
              local scripts = {
              ["default"] = function(...)
              function envoy_on_request(handle)
                local email = handle:headers():get("x-goog-authenticated-user-email")
                if email == nil then
                  handle:respond({[":status"] = "403"}, "sign in first")
                  return
                end
                handle:headers():replace("x-portal-user", email)
              end
              end,
              }
              local flag, unflagged = "portal.identity", "default"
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

    # Does nothing, unless a route brings a script.
    - applyTo: HTTP_FILTER
      match:
        context: GATEWAY
        listener:
          filterChain:
            filter:
              name: envoy.filters.network.http_connection_manager
              subFilter:
                name: portal.identity
      patch:
        operation: INSERT_AFTER
        value:
          name: portal.redirects
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
            inline_code: |
              -- Written by meshpatch: runs the script that a flag in the route's metadata names.
              local scripts = {
              ["default"] = function(...)
              function envoy_on_request(handle) end
              end,
              ["route/1"] = function(...)
              function envoy_on_request(handle)
                if handle:headers():get(":path") == "/reports/today" then
                  handle:respond({[":status"] = "302", location = "/reports/latest"}, "")
                end
              end
              end,
              }
              local flag, unflagged = "portal.redirects", "default"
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
---
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata:
  name: portal-routes
  namespace: istio-system
spec:
  workloadSelector:
    labels:
      istio: ingressgateway
  configPatches:
    # The status page needs no user.
    - applyTo: HTTP_ROUTE
      match:
        context: GATEWAY
        routeConfiguration:
          vhost:
            route:
              name: status
      patch:
        operation: MERGE
        value:
          metadata:
            filter_metadata:
              envoy.filters.http.lua:
                portal.identity: "off"

    # An old link still works.
    - applyTo: HTTP_ROUTE
      match:
        context: GATEWAY
        routeConfiguration:
          vhost:
            route:
              name: reports
      patch:
        operation: MERGE
        value:
          metadata:
            filter_metadata:
              envoy.filters.http.lua:
                portal.redirects: route/1
---
apiVersion: v1
kind: Service
metadata:
  name: istio-ingressgateway
  namespace: istio-system
  labels:
    app: istio-ingressgateway
    istio: ingressgateway
  annotations:
    cloud.google.com/neg: '{"ingress": true}'
    cloud.google.com/backend-config: '{"ports":{"http2":"iap-backendconfig"}}'
spec:
  type: ClusterIP
  selector:
    app: istio-ingressgateway
    istio: ingressgateway
  ports:
    - name: status-port
      port: 15021
      targetPort: 15021
    - name: http2 # the load balancer ends TLS
      port: 80
      targetPort: 8080
---
apiVersion: networking.istio.io/v1beta1
kind: Gateway
metadata:
  name: portal
  namespace: istio-system
spec:
  selector:
    istio: ingressgateway
  servers:
    - hosts: [portal.example.com]
      port:
        name: http
        number: 80
        protocol: HTTP
---
apiVersion: cloud.google.com/v1
kind: BackendConfig
metadata:
  name: iap-backendconfig
  namespace: istio-system
  annotations:
    meshpatch.dev/generated-by: EnableIAP/demo
    meshpatch.dev/pipeline: demo
spec:
  iap:
    enabled: true
  healthCheck:
    type: HTTP
    port: 15021
    requestPath: /healthz/ready
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: istiod
  namespace: istio-system
  labels:
    app: istiod
    istio: pilot
    istio.io/rev: default
spec:
  selector:
    matchLabels:
      istio: pilot
  template:
    metadata:
      labels:
        app: istiod
        istio: pilot
        istio.io/rev: default
    spec:
      containers:
        - name: discovery
          image: docker.io/istio/pilot:1.14.6
          args: [discovery]
---
apiVersion: v1
kind: Service
metadata:
  name: istiod
  namespace: istio-system
  labels:
    app: istiod
    istio: pilot
    istio.io/rev: default
spec:
  selector:
    istio: pilot
  ports:
    - name: https-dns
      port: 15012
---
apiVersion: networking.istio.io/v1beta1
kind: VirtualService
metadata:
  name: portal
  namespace: portal
spec:
  hosts: [portal.example.com]
  gateways: [istio-system/portal]
  http:
    - name: status
      match:
        - uri:
            exact: /status
      route:
        - destination:
            host: status.portal.svc.cluster.local
      headers:
        response:
          set:
            x-frame-options: DENY

    - name: reports
      match:
        - uri:
            prefix: /reports/
      headers:
        request:
          set:
            x-forwarded-prefix: /reports
        response:
          set:
            x-frame-options: DENY
      route:
        - destination:
            host: reports.portal.svc.cluster.local
