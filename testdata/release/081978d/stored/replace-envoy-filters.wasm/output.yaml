---
apiVersion: v1
kind: Namespace
metadata: {name: shop, labels: {istio-injection: enabled}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: web}]}
---
apiVersion: v1
kind: Service
metadata: {name: web, namespace: shop}
spec: {selector: {app: web}, ports: [{name: http, port: 80, targetPort: 8080}, {name: http-admin, port: 81, targetPort: 8081}]}
---
apiVersion: extensions.istio.io/v1alpha1
kind: TrafficExtension
metadata:
  name: stamp
  namespace: shop
  annotations:
    meshpatch.dev/replaces: shop/stamp
spec:
  selector:
    matchLabels:
      app: web
  match:
  - mode: SERVER
  priority: 0
  wasm:
    url: https://modules.example.com/stamp.wasm
    sha256: abababababababababababababababababababababababababababababababab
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
