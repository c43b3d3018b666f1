apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata: {name: admin, namespace: shop}
spec:
  workloadSelector: {labels: {app: web}}
  configPatches:
  - applyTo: CLUSTER
    match:
      context: SIDECAR_OUTBOUND
    patch:
      operation: MERGE
      value:
        per_connection_buffer_limit_bytes: 32768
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
  name: admin
  namespace: shop
  annotations:
    meshpatch.dev/replaces: shop/admin
spec:
  selector:
    matchLabels:
      app: web
  match:
  - mode: SERVER
    ports:
    - number: 8081
  priority: 0
  lua:
    inlineCode: |
      function envoy_on_request(h)
        if h:headers():get("x-key") ~= "open" then h:respond({[":status"] = "401"}, "no key") end
      end
---
apiVersion: extensions.istio.io/v1alpha1
kind: TrafficExtension
metadata:
  name: caller
  namespace: shop
  annotations:
    meshpatch.dev/replaces: shop/caller
spec:
  selector:
    matchLabels:
      app: web
  match:
  - mode: CLIENT
  priority: 0
  lua:
    inlineCode: |
      function envoy_on_request(h)
        h:headers():replace("x-caller", "web")
      end
