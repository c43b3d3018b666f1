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
  name: lab
  namespace: web
  ownerReferences:
  - {apiVersion: kubeflow.org/v1, kind: Notebook, name: lab, uid: "1", controller: true}
spec:
  hosts: ["*"]
  gateways: [public]
  http:
  - match:
    - uri: {prefix: /notebook/web/lab/}
    route:
    - destination: {host: lab}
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
