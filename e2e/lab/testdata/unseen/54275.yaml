# A gateway's requests skip the waypoint and its DENY policy.
# https://github.com/istio/istio/issues/54275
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
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: items, namespace: stock}
spec:
  hosts: [items.example.com]
  gateways: [istio-system/edge]
  http: [{route: [{destination: {host: items}}]}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: no-admin, namespace: stock}
spec:
  targetRefs: [{group: '', kind: Service, name: items}]
  action: DENY
  rules: [{to: [{operation: {ports: ['80'], paths: [/admin*]}}]}]
