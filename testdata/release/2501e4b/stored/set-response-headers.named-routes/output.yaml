apiVersion: networking.istio.io/v1beta1
kind: VirtualService
metadata:
  name: shop
  namespace: web
spec:
  hosts: [shop.example.com]
  gateways: [public]
  http:
  - name: old
    match:
    - uri: {prefix: /old}
    redirect: {uri: /new}
    headers:
      response:
        set:
          x-frame-options: DENY
  - name: health
    match:
    - uri: {exact: /healthz}
    directResponse:
      status: 200
    headers:
      response:
        set:
          x-frame-options: DENY
  # Everything else.
  - name: main
    headers:
      request:
        set:
          x-forwarded-prefix: /shop
      response:
        set:
          cache-control: no-store
    route:
    - destination: {host: shop}
