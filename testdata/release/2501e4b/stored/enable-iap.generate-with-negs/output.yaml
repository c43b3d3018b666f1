apiVersion: v1
kind: Service
metadata:
  name: istio-ingressgateway
  namespace: istio-system
  annotations:
    cloud.google.com/neg: '{"exposed_ports": {"443": {}}, "ingress": true}'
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
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: public
  namespace: istio-system
spec:
  defaultBackend:
    service:
      name: istio-ingressgateway
      port:
        number: 80
---
apiVersion: cloud.google.com/v1
kind: BackendConfig
metadata:
  name: iap-backendconfig
  namespace: istio-system
  annotations:
    meshpatch.dev/generated-by: EnableIAP/iap
spec:
  iap:
    enabled: true
    oauthclientCredentials:
      secretName: iap-client
  healthCheck:
    type: HTTP
    port: 15021
    requestPath: /healthz/ready
