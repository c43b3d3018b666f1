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
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata: {name: staff, namespace: istio-system}
spec:
  workloadSelector:
    labels: {istio: ingressgateway}
  configPatches:
  - applyTo: VIRTUAL_HOST
    match:
      context: GATEWAY
      routeConfiguration:
        vhost: {name: 'shop.example.com:80'}
    patch:
      operation: MERGE
      value:
        metadata:
          filter_metadata:
            staff: {staff_only: true}
---
apiVersion: extensions.istio.io/v1alpha1
kind: TrafficExtension
metadata:
  name: staff
  namespace: istio-system
  annotations:
    meshpatch.dev/replaces: istio-system/staff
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
        if h:virtualHost():metadata():get("staff_only") and h:headers():get("x-staff-key") ~= "k" then
          h:respond({[":status"] = "403"}, "staff only")
        end
      end
