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
      request:
        set:
          x-tenant: a
      response:
        set:
          x-frame-options: DENY
