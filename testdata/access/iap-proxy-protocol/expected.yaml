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
metadata: {name: istio-ingressgateway, namespace: istio-system, annotations: {cloud.google.com/backend-config: '{"ports":{"80":"iap-backendconfig"}}', cloud.google.com/neg: '{"ingress":true}'}}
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
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata: {name: proxy-protocol, namespace: istio-system}
spec:
  workloadSelector:
    labels: {istio: ingressgateway}
  configPatches:
  - applyTo: LISTENER_FILTER
    patch:
      operation: INSERT_FIRST
      value:
        name: proxy_protocol
        typed_config: {'@type': type.googleapis.com/envoy.extensions.filters.listener.proxy_protocol.v3.ProxyProtocol, allow_requests_without_proxy_protocol: true}
---
apiVersion: cloud.google.com/v1
kind: BackendConfig
metadata:
  name: iap-backendconfig
  namespace: istio-system
  annotations:
    meshpatch.dev/generated-by: EnableIAP/access
    meshpatch.dev/pipeline: access
spec:
  iap:
    enabled: true
  healthCheck:
    type: HTTP
    port: 15021
    requestPath: /healthz/ready
---
apiVersion: security.istio.io/v1beta1
kind: RequestAuthentication
metadata:
  name: iap-token-access
  namespace: istio-system
  annotations:
    meshpatch.dev/generated-by: EnableIAP/access
    meshpatch.dev/pipeline: access
spec:
  selector:
    matchLabels:
      istio: ingressgateway
  jwtRules:
  - issuer: https://cloud.google.com/iap
    jwksUri: https://www.gstatic.com/iap/verify/public_key-jwk
    audiences:
    - /projects/1234/global/backendServices/5678
    fromHeaders:
    - name: x-goog-iap-jwt-assertion
    forwardOriginalToken: true
---
apiVersion: security.istio.io/v1beta1
kind: AuthorizationPolicy
metadata:
  name: iap-token-access
  namespace: istio-system
  annotations:
    meshpatch.dev/generated-by: EnableIAP/access
    meshpatch.dev/pipeline: access
spec:
  selector:
    matchLabels:
      istio: ingressgateway
  action: DENY
  rules:
  - from:
    - source:
        notRequestPrincipals:
        - https://cloud.google.com/iap/*
  - when:
    - key: request.auth.audiences
      notValues:
      - /projects/1234/global/backendServices/5678
