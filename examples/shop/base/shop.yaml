apiVersion: networking.istio.io/v1beta1
kind: VirtualService
metadata:
  name: shop
  namespace: shop
spec:
  hosts: [shop.example.com]
  gateways: [istio-system/shop]
  http:
    - route:
        - destination:
            host: shop.shop.svc.cluster.local
---
apiVersion: v1
kind: Service
metadata:
  name: shop
  namespace: shop
spec:
  selector:
    app: shop
  ports:
    - {name: http, port: 80, targetPort: 9090}
