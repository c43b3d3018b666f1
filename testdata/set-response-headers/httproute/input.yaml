apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: shop
  namespace: web
spec:
  parentRefs:
  - name: public
  hostnames: [shop.example.com]
  rules:
  - matches:
    - path: {type: PathPrefix, value: /old}
    filters:
    - type: RequestRedirect
      requestRedirect: {statusCode: 301, hostname: example.com}
  - filters:
    - type: ResponseHeaderModifier
      responseHeaderModifier:
        set:
        - name: Vary
          value: Cookie
        - name: x-powered-by
          value: php
        add:
        - name: X-Frame-Options
          value: SAMEORIGIN
    backendRefs:
    - name: shop
      port: 80
      filters:
      - type: ResponseHeaderModifier
        responseHeaderModifier:
          remove: [x-frame-options]
