apiVersion: v1
kind: List
items:
- apiVersion: networking.istio.io/v1alpha3
  kind: VirtualService
  metadata:
    name: dashboard
  spec:
    hosts: ["*"]
    http:
    - route:
      - destination: {host: dashboard}
    exportTo:
    - .
- apiVersion: v1
  kind: ConfigMap
  metadata: {name: settings}
  data: {theme: dark}
