apiVersion: v1
kind: Service
metadata:
  name: istio-ingressgateway
  namespace: istio-system
  annotations:
    cloud.google.com/neg: '{"ingress": true}'
spec:
  selector:
    istio: ingressgateway
  ports:
    - name: status-port
      port: 15021
    - name: http2
      port: 80
      targetPort: 8080
---
apiVersion: networking.istio.io/v1beta1
kind: Gateway
metadata:
  name: shop
  namespace: istio-system
spec:
  selector:
    istio: ingressgateway
  servers:
    - hosts: ["*.example.com"]
      port: {name: http, number: 80, protocol: HTTP}
