---
apiVersion: security.istio.io/v1
kind: RequestAuthentication
metadata: {name: tokens, namespace: istio-system}
spec:
  selector: {matchLabels: {istio: ingressgateway}}
  jwtRules: [{issuer: "https://id.example.com", jwksUri: "https://id.example.com/keys"}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: no-bots, namespace: istio-system}
spec:
  selector: {matchLabels: {istio: ingressgateway}}
  action: DENY
  rules: [{when: [{key: "request.headers[x-bot]", values: ["yes"]}]}]
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: istio
  namespace: istio-system
data:
  mesh: |-
    rootNamespace: istio-system
    extensionProviders:
    - name: authz
      envoyExtAuthzHttp:
        service: authz.auth.svc.cluster.local
        port: 8000
        timeout: 1.5s
        pathPrefix: /check
        includeRequestHeadersInCheck:
        - Cookie
        - "*-id"
        includeAdditionalHeadersInCheck:
          x-gateway: "true"
        headersToUpstreamOnAllow:
        - x-user
        headersToDownstreamOnDeny:
        - www-authenticate
        headersToDownstreamOnAllow:
        - set-cookie
        statusOnError: "503"
        includeRequestBodyInCheck:
          maxRequestBytes: 16
          allowPartialMessage: true
---
apiVersion: v1
kind: Service
metadata: {name: authz, namespace: auth}
spec: {selector: {app: authz}, ports: [{name: http, port: 8000}, {name: grpc, port: 9000}]}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: istio-ingressgateway
  namespace: istio-system
spec:
  selector:
    matchLabels: {istio: ingressgateway}
  template:
    metadata:
      labels: {istio: ingressgateway, sidecar.istio.io/inject: "true"}
      annotations:
        inject.istio.io/templates: gateway
    spec:
      containers:
      - {name: istio-proxy, image: auto}
---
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
apiVersion: networking.istio.io/v1
kind: Gateway
metadata:
  name: public
  namespace: istio-system
spec:
  selector: {istio: ingressgateway}
  servers:
  - port: {number: 80, name: http, protocol: HTTP}
    hosts: [shop.example.com, login.example.com]
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: shop, namespace: shop}
spec:
  hosts: [shop.example.com]
  gateways: [istio-system/public]
  http: [{route: [{destination: {host: web.shop.svc.cluster.local, port: {number: 80}}}]}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata:
  name: authz
  namespace: istio-system
  annotations:
    meshpatch.dev/replaces: istio-system/authz
spec:
  selector:
    matchLabels:
      istio: ingressgateway
  action: CUSTOM
  provider:
    name: authz
  rules:
  - to:
    - operation:
        ports:
        - "8080"
