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
---
apiVersion: networking.istio.io/v1beta1
kind: VirtualService
metadata:
  name: b
  namespace: web
spec:
  hosts: [b.example.com]
  gateways: [public]
  http:
  - delegate: {name: child}
    headers:
      request:
        set:
          x-tenant: b
---
apiVersion: networking.istio.io/v1beta1
kind: VirtualService
metadata:
  name: child
  namespace: web
spec:
  http:
  - name: own
    match:
    - uri: {prefix: /own}
    headers:
      request:
        set:
          x-own: "yes"
      response:
        set:
          x-frame-options: DENY
    route:
    - destination: {host: shop}
  - name: inherits
    route:
    - destination: {host: shop}
      headers:
        response:
          set:
            x-frame-options: DENY
