apiVersion: networking.istio.io/v1
kind: VirtualService
metadata:
  name: shop
  namespace: shop
spec:
  hosts: [shop.example.com]
  gateways: [istio-system/public]
  http:
  - name: public
    match:
    - uri: {prefix: /static/}
    - uri: {exact: /healthz}
    route:
    - destination: {host: web.shop.svc.cluster.local, port: {number: 80}}
  - name: app
    route:
    - destination: {host: web.shop.svc.cluster.local, port: {number: 80}}
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata:
  name: login
  namespace: auth
spec:
  hosts: [login.example.com]
  gateways: [istio-system/public]
  http:
  - route:
    - destination: {host: dex.auth.svc.cluster.local, port: {number: 5556}}
---
apiVersion: v1
kind: Service
metadata:
  name: oauth2-proxy
  namespace: auth
spec:
  selector: {app: oauth2-proxy}
  ports:
  - {name: http, port: 4180}
