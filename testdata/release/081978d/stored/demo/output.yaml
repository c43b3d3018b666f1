# Written for Istio 1.16. From 1.19 istiod skips the patch without an error.
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata:
  name: login
  namespace: istio-system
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
              subFilter:
                name: envoy.filters.http.router
      patch:
        operation: INSERT_BEFORE
        value:
          name: portal.login
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
            inline_code: |-
              function envoy_on_request(handle)
                if not handle:headers():get("cookie") then
                  handle:respond({[":status"] = "401"}, "Sign in first")
                end
              end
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
          image: docker.io/istio/pilot:1.22.8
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
