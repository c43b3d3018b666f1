apiVersion: v1
kind: ConfigMap
metadata: {name: istio, namespace: istio-system}
data:
  mesh: |
    extensionProviders:
    - envoyExtAuthzHttp:
        port: 4180
        service: sso.auth.svc.cluster.local
      name: sso
    rootNamespace: istio-system
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: istio-ingressgateway, namespace: istio-system}
spec:
  selector:
    matchLabels: {istio: ingressgateway}
  template:
    metadata:
      labels: {istio: ingressgateway, sidecar.istio.io/inject: 'true'}
      annotations: {inject.istio.io/templates: gateway}
    spec:
      containers:
      - {name: istio-proxy, image: auto}
---
apiVersion: v1
kind: Service
metadata: {name: istio-ingressgateway, namespace: istio-system}
spec:
  type: LoadBalancer
  selector: {istio: ingressgateway}
  ports:
  - {name: status-port, port: 15021}
  - {name: http2, port: 80, targetPort: 8080}
---
apiVersion: networking.istio.io/v1
kind: Gateway
metadata: {name: public, namespace: istio-system}
spec:
  selector: {istio: ingressgateway}
  servers:
  - port: {number: 80, name: http-80-shop, protocol: HTTP}
    hosts: [shop.example.com]
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: shop, namespace: shop}
spec:
  hosts: [shop.example.com]
  gateways: [istio-system/public]
  http:
  - route:
    - destination:
        host: web.shop.svc.cluster.local
        port: {number: 80}
---
apiVersion: v1
kind: Service
metadata: {name: sso, namespace: auth}
spec:
  selector: {app: sso}
  ports:
  - {name: http, port: 4180}
  - {name: grpc, port: 9000}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: login, namespace: istio-system}
spec:
  selector:
    matchLabels: {istio: ingressgateway}
  action: CUSTOM
  rules:
  - {}
  provider: {name: sso}
---
apiVersion: extensions.istio.io/v1alpha1
kind: TrafficExtension
metadata:
  name: moved
  namespace: istio-system
  annotations:
    meshpatch.dev/replaces: istio-system/moved
spec:
  selector:
    matchLabels:
      istio: ingressgateway
  match:
  - mode: CLIENT
  priority: 0
  lua:
    inlineCode: |
      function envoy_on_request(h)
        if h:headers():get(":path") == "/moved" then
          h:respond({[":status"] = "307", ["location"] = "/new"}, "")
        end
      end
---
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata:
  name: meshpatch-auth-redirects-access
  namespace: istio-system
  annotations:
    meshpatch.dev/generated-by: RewriteAuthRedirects/access
    meshpatch.dev/pipeline: access
spec:
  workloadSelector:
    labels:
      istio: ingressgateway
  configPatches:
  - applyTo: HTTP_FILTER
    match:
      context: GATEWAY
      listener:
        filterChain:
          filter:
            name: envoy.filters.network.http_connection_manager
    patch:
      operation: INSERT_BEFORE
      value:
        name: meshpatch.auth-redirects.access
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
          inline_code: |
            local filter_name = "meshpatch.auth-redirects.access"
            local status, grpc_status = "401", "16"
            local challenge = "Bearer"
            local sign_in_pages = false

            local scopes = {
              "*",
            }

            -- Indexed once, so that a request costs the same however many scopes there are.
            local paths_of, longest = {}, 0
            for _, scope in ipairs(scopes) do
              local host, path = (scope .. "/"):match("^([^/]*)(.*)")
              paths_of[host] = paths_of[host] or {}
              paths_of[host][path] = true
              longest = math.max(longest, #scope + 1)
            end

            local function covers(host, path)
              local paths = paths_of[host]
              if paths then
                for slash in path:gmatch("()/") do
                  if paths[path:sub(1, slash)] then return true end
                end
              end
              return false
            end

            local function in_scope(headers)
              local host = (headers:get(":authority") or ""):lower():gsub(":%d*$", ""):gsub("%.$", "")
              local path = (((headers:get(":path") or ""):match("^/[^?#]*") or "") .. "/"):sub(1, longest)
              local domain = host:sub(-longest)
              for dot in domain:gmatch("()%.") do
                if covers("*" .. domain:sub(dot), path) then return true end
              end
              return covers(host, path) or covers("*", path)
            end

            local function is_api_client(headers)
              return headers:get("authorization") ~= nil
            end

            local redirects = { ["301"] = true, ["302"] = true, ["303"] = true, ["307"] = true, ["308"] = true }

            local function is_sign_in_page(headers)
              return headers:get(":status") == "403" and (headers:get("content-type") or ""):lower():find("^text/html") ~= nil
            end

            function envoy_on_request(handle)
              local headers = handle:headers()
              if is_api_client(headers) and in_scope(headers) then
                handle:streamInfo():dynamicMetadata():set(filter_name, "api_client", "true")
              end
            end

            -- The scripts further down the chain set "keep" wherever a redirect is not an auth filter's.
            function envoy_on_response(handle)
              local request = handle:streamInfo():dynamicMetadata():get(filter_name)
              if request == nil or request.api_client == nil or request.keep == "true" then
                return
              end
              local headers = handle:headers()
              if redirects[headers:get(":status")] or sign_in_pages and is_sign_in_page(headers) then
                headers:replace(":status", status)
              elseif headers:get("grpc-status") ~= nil and headers:get("location") ~= nil then
                -- Envoy has turned the redirect into status 200 and the gRPC status UNKNOWN.
                headers:replace("grpc-status", grpc_status)
                headers:remove("grpc-message")
              else
                return
              end
              headers:remove("location")
              headers:remove("set-cookie")
              if challenge ~= "" then
                headers:replace("www-authenticate", challenge)
              end
            end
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
        name: meshpatch.auth-admitted.access
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
          inline_code: |
            local filter_name = "meshpatch.auth-redirects.access"

            function envoy_on_request(handle)
              handle:streamInfo():dynamicMetadata():set(filter_name, "keep", "true")
            end
  - applyTo: HTTP_FILTER
    match:
      context: GATEWAY
      listener:
        filterChain:
          filter:
            name: envoy.filters.network.http_connection_manager
            subFilter:
              name: extensions.istio.io/trafficextension/istio-system.moved
    patch:
      operation: INSERT_BEFORE
      value:
        name: meshpatch.auth-keep-1.access
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
          inline_code: |
            local filter_name = "meshpatch.auth-redirects.access"

            function envoy_on_request(handle)
              handle:streamInfo():dynamicMetadata():set(filter_name, "keep", "true")
            end
  - applyTo: HTTP_FILTER
    match:
      context: GATEWAY
      listener:
        filterChain:
          filter:
            name: envoy.filters.network.http_connection_manager
            subFilter:
              name: extensions.istio.io/trafficextension/istio-system.moved
    patch:
      operation: INSERT_AFTER
      value:
        name: meshpatch.auth-resume-1.access
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
          inline_code: |
            local filter_name = "meshpatch.auth-redirects.access"

            function envoy_on_request(handle)
              handle:streamInfo():dynamicMetadata():set(filter_name, "keep", "false")
            end
