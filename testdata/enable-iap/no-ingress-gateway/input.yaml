# Selects the same pods, and has a port named http2 too.
apiVersion: v1
kind: Service
metadata:
  name: knative-local-gateway
  namespace: istio-system
spec:
  selector:
    istio: ingressgateway
  ports:
    - {name: http2, port: 80, targetPort: 8081}
