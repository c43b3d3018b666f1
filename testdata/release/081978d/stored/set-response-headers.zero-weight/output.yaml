apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: app, namespace: app}
spec:
  parentRefs: [{name: web}]
  rules:
  - backendRefs:
    - name: blue
      port: 80
      weight: 100
      filters:
      - type: ResponseHeaderModifier
        responseHeaderModifier:
          set: [{name: cache-control, value: "max-age=60, private"}]
    - {name: green, port: 80, weight: 0, filters: [{type: ResponseHeaderModifier, responseHeaderModifier: {add: [{name: cache-control, value: private}]}}]}
---
apiVersion: networking.istio.io/v1beta1
kind: VirtualService
metadata: {name: app, namespace: app}
spec:
  hosts: [app]
  http:
  - route:
    - destination: {host: blue}
      weight: 100
      headers: {response: {set: {cache-control: max-age=60}, add: {cache-control: private}}}
    - destination: {host: green}
      weight: 0
      headers:
        response:
          add:
            cache-control: private
