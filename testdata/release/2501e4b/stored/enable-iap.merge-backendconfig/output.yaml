apiVersion: v1
kind: Service
metadata:
  name: istio-ingressgateway
  namespace: istio-system
  annotations:
    cloud.google.com/neg: '{"ingress": true}'
    cloud.google.com/backend-config: '{"ports":{"http2":"iap-backendconfig"}}'
spec:
  type: ClusterIP
  selector:
    istio: ingressgateway
  ports:
    - {name: status-port, port: 15021, targetPort: 15021}
    - {name: http2, port: 80, targetPort: 8080}
    - {name: https, port: 443, targetPort: 8443}
---
apiVersion: cloud.google.com/v1beta1
kind: BackendConfig
metadata:
  name: iap-backendconfig
  namespace: istio-system
spec:
  timeoutSec: 3600 # for websockets
  iap:
    enabled: true
    oauthclientCredentials:
      secretName: our-client
  healthCheck:
    type: HTTP
    port: 15021
    requestPath: /healthz/ready
