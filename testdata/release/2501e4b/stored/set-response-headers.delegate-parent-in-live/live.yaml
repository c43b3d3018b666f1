apiVersion: networking.istio.io/v1beta1
kind: VirtualService
metadata:
  name: a
  namespace: web
spec:
  hosts: [a.example.com]
  gateways: [public]
  http:
  - delegate: {name: child}
    headers:
      request:
        set:
          x-tenant: a
