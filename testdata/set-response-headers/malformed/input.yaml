apiVersion: networking.istio.io/v1beta1
kind: VirtualService
metadata:
  name: a
  namespace: web
spec:
  hosts: [a]
  http:
  - headers:
      response:
        set: [x-frame-options]
---
apiVersion: networking.istio.io/v1beta1
kind: VirtualService
metadata:
  name: b
  namespace: web
spec:
  hosts: [b]
  http:
    route: []
---
apiVersion: networking.istio.io/v1beta1
kind: VirtualService
metadata:
  name: c
  namespace: web
spec:
  hosts: [c]
  http: [main]
