# The second copy, under a stand-in name so that kustomize loads it.
apiVersion: v1
kind: Service
metadata:
  name: istio-ingressgateway-iap
  annotations:
    meshpatch.dev/merge-into: istio-ingressgateway
    cloud.google.com/backend-config: '{"ports": {"http2": "iap-backendconfig"}}'
spec:
  ports:
    - name: http2
      port: 80
      protocol: TCP
      targetPort: 80
---
apiVersion: cloud.google.com/v1
kind: BackendConfig
metadata:
  name: iap-backendconfig
  namespace: istio-system
spec:
  iap:
    enabled: true
  healthCheck:
    type: HTTP
    port: 31223
    requestPath: /healthz/ready
