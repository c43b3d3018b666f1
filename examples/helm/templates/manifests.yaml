apiVersion: v1
kind: Service
metadata:
  name: istio-ingressgateway
  namespace: istio-system
  labels:
    istio: ingressgateway
  annotations:
    cloud.google.com/neg: '{"ingress": true}'
spec:
  selector:
    istio: ingressgateway
  ports:
    - {name: status-port, port: 15021}
    - {name: http2, port: 80, targetPort: 8080}
---
apiVersion: networking.istio.io/v1beta1
kind: VirtualService
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
spec:
  hosts: [{{ .Values.host | quote }}]
  gateways: [istio-system/public]
  http:
    - route:
        - destination: {host: shop}
