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
    - type: ResponseHeaderModifier
      responseHeaderModifier:
        set:
        - name: x-frame-options
          value: DENY
        add:
        - name: vary
          value: Origin
        remove:
        - x-powered-by
  - filters:
    - type: ResponseHeaderModifier
      responseHeaderModifier:
        set:
        - name: Vary
          value: Cookie, Origin
        - name: x-frame-options
          value: DENY
        remove:
        - x-powered-by
    backendRefs:
    - name: shop
      port: 80
