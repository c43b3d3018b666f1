apiVersion: v1
kind: ConfigMap
metadata: {name: istio, namespace: istio-system}
data:
  mesh: |
    rootNamespace: istio-system
    extensionProviders:
    - name: login
      envoyExtAuthzHttp:
        service: sso.auth.svc.cluster.local
        port: 4180
        timeout: 0.5s
        includeRequestHeadersInCheck:
        - cookie
        headersToUpstreamOnAllow:
        - x-user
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
  - name: public
    match:
    - uri: {prefix: /static/}
    route:
    - destination:
        host: web.shop.svc.cluster.local
        port: {number: 80}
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
apiVersion: extensions.istio.io/v1alpha1
kind: TrafficExtension
metadata:
  name: login-unversion
  namespace: istio-system
  annotations:
    meshpatch.dev/replaces: istio-system/login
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
        local rest = h:headers():get(":path"):match("^/static/v1(/.*)")
        if rest then h:headers():replace(":path", rest) end
      end
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata:
  name: login-ext-authz
  namespace: istio-system
  annotations:
    meshpatch.dev/replaces: istio-system/login
spec:
  selector:
    matchLabels:
      istio: ingressgateway
  action: CUSTOM
  provider:
    name: login
  rules:
  - to:
    - operation:
        notHosts:
        - shop.example.com
        - shop.example.com:*
    - operation:
        hosts:
        - shop.example.com
        - shop.example.com:*
        notPaths:
        - /static/*
