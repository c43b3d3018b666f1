# A gateway of each API, with a route, policy or filter for each kind of response.
apiVersion: v1
kind: ConfigMap
metadata: {name: istio, namespace: istio-system}
data:
  mesh: |
    extensionProviders:
    - name: login
      envoyExtAuthzHttp: {service: login.auth.svc.cluster.local, port: 4180, headersToUpstreamOnAllow: [x-user]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: classic, namespace: edge}
spec:
  selector: {matchLabels: {istio: ingress}}
  template:
    metadata: {labels: {istio: ingress}}
    spec: {containers: [{name: istio-proxy, image: auto, args: [proxy, router]}]}
---
apiVersion: networking.istio.io/v1beta1
kind: Gateway
metadata: {name: classic, namespace: shop}
spec:
  selector: {istio: ingress}
  servers:
  - port: {number: 80, name: http, protocol: HTTP}
    hosts: [shop.example.com]
  - port: {number: 80, name: http-redirect, protocol: HTTP}
    hosts: [secure.example.com]
    tls: {httpsRedirect: true}
  - port: {number: 443, name: https, protocol: HTTPS}
    hosts: [shop.example.com]
    tls: {mode: SIMPLE, credentialName: shop}
---
apiVersion: networking.istio.io/v1beta1
kind: VirtualService
metadata: {name: shop, namespace: shop}
spec:
  hosts: [shop.example.com]
  gateways: [classic]
  http:
  - match: [{uri: {prefix: /app}, headers: {x-user: {exact: root}}}]
    route: [{destination: {host: console}}]
  - match: [{uri: {prefix: /app}}]
    route: [{destination: {host: shop}}]
  - match: [{uri: {prefix: /old}}]
    redirect: {uri: /app, redirectCode: 302}
  - match: [{uri: {prefix: /direct}}]
    directResponse: {status: 500}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: api, namespace: shop}
spec:
  gatewayClassName: istio
  listeners:
  - {name: http, port: 80, protocol: HTTP}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: shop, namespace: shop}
spec:
  parentRefs: [{name: api}]
  hostnames: [shop.example.com]
  rules:
  - matches: [{path: {value: /app}, headers: [{name: x-user, value: root}]}]
    backendRefs: [{name: console, port: 80}]
  - matches: [{path: {value: /app}}]
    backendRefs: [{name: shop, port: 80}]
  - matches: [{path: {value: /old}}]
    filters: [{type: RequestRedirect, requestRedirect: {hostname: new.example.com, statusCode: 302}}]
  # istiod makes a direct response of a rule without backends.
  - matches: [{path: {value: /direct}}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: secure, namespace: shop}
spec:
  parentRefs: [{name: api, sectionName: http}]
  hostnames: [secure.example.com]
  rules:
  - filters: [{type: RequestRedirect, requestRedirect: {scheme: https, statusCode: 301}}]
---
apiVersion: security.istio.io/v1beta1
kind: AuthorizationPolicy
metadata: {name: login, namespace: istio-system}
spec:
  action: CUSTOM
  provider: {name: login}
  rules: [{to: [{operation: {paths: [/app/account]}}]}]
---
apiVersion: security.istio.io/v1beta1
kind: RequestAuthentication
metadata: {name: tokens, namespace: istio-system}
spec:
  jwtRules:
  - issuer: https://id.example.com
    jwksUri: https://id.example.com/keys
    outputClaimToHeaders: [{header: x-subject, claim: sub}]
---
apiVersion: security.istio.io/v1beta1
kind: AuthorizationPolicy
metadata: {name: admin, namespace: istio-system}
spec:
  action: DENY
  rules:
  - to: [{operation: {paths: [/app/admin]}}]
    when: [{key: 'request.headers[x-user]', notValues: [root]}]
---
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata: {name: own-filters, namespace: istio-system}
spec:
  priority: 1000
  configPatches:
  - applyTo: HTTP_FILTER
    match: {context: GATEWAY}
    patch:
      operation: INSERT_FIRST
      value:
        name: own.login
        typed_config:
          '@type': type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
          inline_code: |
            function envoy_on_request(handle)
              local path = handle:headers():get(":path")
              if path == "/app/own" then handle:headers():add("x-user", "carol") end
              if path == "/app/refused" then handle:respond({[":status"] = "401"}, "") end
            end
  - applyTo: HTTP_FILTER
    match:
      context: GATEWAY
      listener: {filterChain: {filter: {name: envoy.filters.network.http_connection_manager, subFilter: {name: envoy.filters.http.router}}}}
    patch:
      operation: INSERT_BEFORE
      value:
        name: envoy.filters.http.ratelimit
        typed_config:
          '@type': type.googleapis.com/envoy.extensions.filters.http.ratelimit.v3.RateLimit
          domain: shop
          timeout: 10s
          rate_limit_service:
            transport_api_version: V3
            grpc_service: {envoy_grpc: {cluster_name: 'outbound|8081||limits.shop.svc.cluster.local', authority: limits}}
  - applyTo: VIRTUAL_HOST
    match: {context: GATEWAY}
    patch:
      operation: MERGE
      value:
        rate_limits: [{actions: [{request_headers: {header_name: x-plan, descriptor_key: plan}}]}]
