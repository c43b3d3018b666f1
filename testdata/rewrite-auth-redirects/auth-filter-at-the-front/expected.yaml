apiVersion: v1
kind: Service
metadata:
  name: istio-ingressgateway
  namespace: istio-system
spec:
  type: LoadBalancer
  selector: {istio: ingressgateway}
  ports:
  - {name: http2, port: 80, targetPort: 8080}
---
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata:
  name: login
  namespace: istio-system
spec:
  workloadSelector:
    labels: {istio: ingressgateway}
  configPatches:
  - applyTo: HTTP_FILTER
    match:
      context: GATEWAY
    patch:
      operation: INSERT_BEFORE
      value:
        name: envoy.filters.http.ext_authz
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthz
          http_service:
            server_uri: {uri: "http://login.auth", cluster: "outbound|80||login.auth.svc.cluster.local", timeout: 5s}
---
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata:
  name: meshpatch-auth-redirects-test
  namespace: istio-system
  annotations:
    meshpatch.dev/generated-by: RewriteAuthRedirects/test
spec:
  workloadSelector:
    labels:
      istio: ingressgateway
  priority: 1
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
        name: meshpatch.auth-redirects.test
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
          inline_code: |
            local filter_name = "meshpatch.auth-redirects.test"

            local scopes = {
              { host = "api.example.com", path = "/v1/" },
            }

            local function host_matches(pattern, host)
              if pattern:sub(1, 1) ~= "*" then
                return host == pattern
              end
              return pattern == "*" or host:sub(1 - #pattern) == pattern:sub(2)
            end

            local function in_scope(headers)
              local host = (headers:get(":authority") or ""):lower():gsub(":%d*$", ""):gsub("%.$", "")
              local path = (headers:get(":path") or ""):match("^[^?#]*") .. "/"
              for _, scope in ipairs(scopes) do
                if host_matches(scope.host, host) and path:sub(1, #scope.path) == scope.path then
                  return true
                end
              end
              return false
            end

            local function is_api_client(headers)
              return headers:get("authorization") ~= nil or headers:get("x-api-key") ~= nil
            end

            local function deny(headers)
              headers:replace(":status", "403")
            end

            local redirects = { ["301"] = true, ["302"] = true, ["303"] = true, ["307"] = true, ["308"] = true }

            function envoy_on_request(handle)
              local headers = handle:headers()
              if is_api_client(headers) and in_scope(headers) then
                handle:streamInfo():dynamicMetadata():set(filter_name, "api_client", "true")
              end
            end

            -- A redirect for an admitted request comes from a route or the application, and stays.
            function envoy_on_response(handle)
              local request = handle:streamInfo():dynamicMetadata():get(filter_name)
              if request == nil or request.api_client == nil or request.admitted ~= nil then
                return
              end
              local headers = handle:headers()
              if redirects[headers:get(":status")] then
                headers:remove("location")
                headers:remove("set-cookie")
                deny(headers)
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
        name: meshpatch.auth-admitted.test
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
          inline_code: |
            local filter_name = "meshpatch.auth-redirects.test"

            -- Only a request that every auth filter let through gets here.
            function envoy_on_request(handle)
              handle:streamInfo():dynamicMetadata():set(filter_name, "admitted", "true")
            end
