apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata:
  name: gate
spec:
  rules:
  - from:
    - source: {requestPrincipals: ["*"]}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata:
  name: gate
spec:
  action: ALLOW
  selector:
    matchLabels: {app: dashboard}
  rules:
  - {}
