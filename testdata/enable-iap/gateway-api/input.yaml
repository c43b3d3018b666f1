apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata:
  name: edge
  namespace: edge
  annotations:
    networking.istio.io/service-type: ClusterIP
    argocd.argoproj.io/sync-wave: "1"
spec:
  gatewayClassName: istio
  listeners:
    - {name: web.public, port: 80, protocol: HTTP}
    - {name: internal, port: 8081, protocol: HTTP}
