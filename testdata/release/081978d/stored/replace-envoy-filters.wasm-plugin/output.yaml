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
kind: WasmPlugin
metadata:
  name: stamp
  namespace: istio-system
  annotations:
    meshpatch.dev/replaces: istio-system/stamp
spec:
  selector:
    matchLabels:
      istio: ingressgateway
  match:
  - mode: CLIENT
  phase: AUTHN
  priority: 0
  url: file:///etc/wasm/stamp.wasm
  pluginName: stamp
  pluginConfig:
    header: x-stamp
    "on": "true"
    sizes:
    - 1
    - 2.5
    deep:
      flag: false
  failStrategy: FAIL_OPEN
  vmConfig:
    env:
    - name: MODE
      value: fast
    - name: POD_NAME
      valueFrom: HOST
