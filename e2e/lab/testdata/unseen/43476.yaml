# A DENY policy with a method selects ambient pods, and not their waypoint.
# https://github.com/istio/istio/issues/43476
apiVersion: v1
kind: Namespace
metadata: {name: stock, labels: {istio.io/dataplane-mode: ambient, istio.io/use-waypoint: waypoint}}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: waypoint, namespace: stock}
spec:
  gatewayClassName: istio-waypoint
  listeners: [{name: mesh, port: 15008, protocol: HBONE}]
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
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: no-reads, namespace: stock}
spec:
  selector: {matchLabels: {app: items}}
  action: DENY
  rules: [{from: [{source: {principals: [cluster.local/ns/shop/sa/default]}}], to: [{operation: {methods: [GET]}}]}]
