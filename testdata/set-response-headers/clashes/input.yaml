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
          X-Frame-Options: SAMEORIGIN
          X-Powered-By: php
        add:
          x-frame-options: ALLOW
          Vary: Accept
        remove: [X-FRAME-OPTIONS, etag]
    route:
    - destination: {host: shop}
  - name: removed-then-added
    headers:
      response:
        remove: [vary]
    route:
    - destination: {host: shop}
  - name: lone-destination
    route:
    - destination: {host: shop}
      headers:
        response:
          set:
            x-frame-options: SAMEORIGIN
            vary: Cookie
  - name: weighted
    route:
    - destination: {host: shop}
      weight: 90
      headers:
        request:
          set: {x-track: stable}
        response:
          add: {x-powered-by: php}
    - destination: {host: shop-next}
      weight: 10
      headers:
        response:
          add: {vary: Origin}
