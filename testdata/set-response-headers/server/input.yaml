apiVersion: v1
kind: Service
metadata:
  name: istio-ingressgateway
  namespace: istio-system
spec:
  type: LoadBalancer
  selector: {istio: ingressgateway}
  ports:
  - {name: http2, port: 80, targetPort: 8080}
---
apiVersion: networking.istio.io/v1beta1
kind: VirtualService
metadata:
  name: plain
  namespace: web
spec:
  hosts: [plain]
  http:
  - route:
    - destination: {host: plain}
