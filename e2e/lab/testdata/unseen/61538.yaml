# A waypoint's Telemetry does not reach the Services of other namespaces.
# https://github.com/istio/istio/issues/61538
apiVersion: v1
kind: Namespace
metadata: {name: infra, labels: {}}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: waypoint, namespace: infra}
spec:
  gatewayClassName: istio-waypoint
  listeners: [{name: mesh, port: 15008, protocol: HBONE, allowedRoutes: {namespaces: {from: All}}}]
---
apiVersion: v1
kind: Namespace
metadata: {name: stock, labels: {istio.io/dataplane-mode: ambient, istio.io/use-waypoint: waypoint, istio.io/use-waypoint-namespace: infra}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: items, namespace: stock}
spec:
  selector: {matchLabels: {app: items}}
  template:
    metadata: {labels: {app: items}}
    spec: {containers: [{name: app, image: registry.example.com/app:1, ports: [{containerPort: 8080}]}]}
---
apiVersion: v1
kind: Service
metadata: {name: items, namespace: stock}
spec:
  selector: {app: items}
  ports: [{name: http, port: 80, targetPort: 8080}]
---
apiVersion: telemetry.istio.io/v1
kind: Telemetry
metadata: {name: errors, namespace: infra}
spec:
  targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: waypoint}]
  accessLogging: [{providers: [{name: envoy}], filter: {expression: response.code >= 400}}]
