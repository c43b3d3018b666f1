apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata:
  name: public
  namespace: edge
spec:
  gatewayClassName: istio
  listeners:
  - name: http
    port: 80
    protocol: HTTP
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata:
  name: no-admin
  namespace: edge
spec:
  selector:
    matchLabels:
      istio.io/gateway-name: public
  action: DENY
  rules:
  - to:
    - operation:
        ports: ["80"]
        paths: [/admin*]
