apiVersion: networking.istio.io/v1beta1
kind: VirtualService
metadata:
  name: clashes
  namespace: web
spec:
  hosts: [shop.example.com]
  http:
  - name: other-case-and-action
    headers:
      response:
        set:
          X-Frame-Options: DENY
        add:
          Vary: Accept, Origin
        remove: [etag, x-powered-by]
    route:
    - destination: {host: shop}
  - name: removed-then-added
    headers:
      response:
        set:
          x-frame-options: DENY
          vary: Origin
        remove: [x-powered-by]
    route:
    - destination: {host: shop}
  - name: lone-destination
    route:
    - destination: {host: shop}
      headers:
        response:
          set:
            vary: Cookie
          add:
            vary: Origin
    headers:
      response:
        set:
          x-frame-options: DENY
        remove:
        - x-powered-by
  - name: weighted
    route:
    - destination: {host: shop}
      weight: 90
      headers:
        request:
          set: {x-track: stable}
    - destination: {host: shop-next}
      weight: 10
    headers:
      response:
        set:
          x-frame-options: DENY
        add:
          vary: Origin
        remove:
        - x-powered-by
