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
          x-code: "0123"
          x-frame-options: DENY
          x-ratio: 100%%
        remove:
        - x-powered-by
  - name: health
    match:
    - uri: {exact: /healthz}
    directResponse:
      status: 200
    headers:
      response:
        set:
          x-code: "0123"
          x-frame-options: DENY
          x-ratio: 100%%
        remove:
        - x-powered-by
  # Everything else.
  - name: main
    headers:
      request:
        set:
          x-forwarded-prefix: /shop
      response:
        set:
          cache-control: no-store
          x-code: "0123"
          x-frame-options: DENY
          x-ratio: 100%%
        remove:
        - x-powered-by
    route:
    - destination: {host: shop}
---
apiVersion: networking.istio.io/v1beta1
kind: VirtualService
metadata:
  name: db
  namespace: web
spec:
  hosts: [db]
  tcp:
  - route:
    - destination: {host: db}
