# The gateway's Service, as an Istio chart renders it.
apiVersion: v1
kind: Service
metadata:
  name: istio-ingressgateway
  namespace: istio-system
  labels:
    app: istio-ingressgateway
    istio: ingressgateway
spec:
  type: NodePort
  selector:
    app: istio-ingressgateway
    istio: ingressgateway
  ports:
    - name: status-port
      port: 15021
      nodePort: 31223
    - name: http2
      port: 80
      targetPort: 8080
      nodePort: 31380
    - name: https
      port: 443
      targetPort: 8443
      nodePort: 31390
