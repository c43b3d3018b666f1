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
apiVersion: extensions.istio.io/v1alpha1
kind: TrafficExtension
metadata:
  name: steps-token
  namespace: istio-system
  annotations:
    meshpatch.dev/replaces: istio-system/steps
spec:
  selector:
    matchLabels:
      istio: ingressgateway
  match:
  - mode: CLIENT
  phase: AUTHN
  priority: 0
  lua:
    inlineCode: |
      function envoy_on_request(h)
        local token = h:headers():get("x-token")
        if token then h:headers():replace("authorization", "Bearer " .. token) end
      end
---
apiVersion: extensions.istio.io/v1alpha1
kind: TrafficExtension
metadata:
  name: steps-bots
  namespace: istio-system
  annotations:
    meshpatch.dev/replaces: istio-system/steps
spec:
  selector:
    matchLabels:
      istio: ingressgateway
  match:
  - mode: CLIENT
  phase: AUTHZ
  priority: 0
  lua:
    inlineCode: |
      function envoy_on_request(h)
        if h:headers():get("user-agent") == "crawler" then h:headers():replace("x-bot", "yes") end
      end
---
apiVersion: extensions.istio.io/v1alpha1
kind: TrafficExtension
metadata:
  name: steps-first
  namespace: istio-system
  annotations:
    meshpatch.dev/replaces: istio-system/steps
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
        h:headers():replace("x-trace", "first")
      end
---
apiVersion: extensions.istio.io/v1alpha1
kind: TrafficExtension
metadata:
  name: steps-second
  namespace: istio-system
  annotations:
    meshpatch.dev/replaces: istio-system/steps
spec:
  selector:
    matchLabels:
      istio: ingressgateway
  match:
  - mode: CLIENT
  priority: -10
  lua:
    inlineCode: |
      function envoy_on_request(h)
        h:headers():replace("x-trace", h:headers():get("x-trace") .. " second")
      end
