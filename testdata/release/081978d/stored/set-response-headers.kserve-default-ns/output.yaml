apiVersion: v1
kind: Service
metadata: {name: istio-ingressgateway, namespace: istio-system, labels: {istio: ingressgateway}}
spec:
  selector: {istio: ingressgateway}
  ports: [{name: http2, port: 80, targetPort: 8080}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: inferenceservice-config, namespace: kserve}
data:
  ingress: '{"ingressGateway": "knative-serving/knative-ingress-gateway"}'
  deploy: '{"defaultDeploymentMode": "Serverless"}'
---
apiVersion: v1
kind: ConfigMap
metadata: {name: config-domain, namespace: knative-serving}
data: {example.com: ""}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: config-network, namespace: knative-serving}
data: {domain-template: '{{.Name}}-{{.Namespace}}.{{.Domain}}'}
---
apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata: {name: iris, namespace: default}
spec: {predictor: {model: {modelFormat: {name: sklearn}}}}
---
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata:
  name: meshpatch-response-headers-test
  namespace: istio-system
  annotations:
    meshpatch.dev/generated-by: SetResponseHeaders/test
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
        name: meshpatch.response-headers.test
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
          inline_code: |
            local filter_name = "meshpatch.response-headers.test"

            local scopes = {
              "iris-predictor-default.example.com",
              "iris.example.com",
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

            local function edit(headers)
              headers:replace("a", "b")
            end

            function envoy_on_request(handle)
              if in_scope(handle:headers()) then
                handle:streamInfo():dynamicMetadata():set(filter_name, "in_scope", "true")
              end
            end

            function envoy_on_response(handle)
              if handle:streamInfo():dynamicMetadata():get(filter_name) ~= nil then
                edit(handle:headers())
              end
            end
