apiVersion: install.istio.io/v1alpha2
kind: IstioControlPlane
spec:
  values:
    gateways:
      istio-ingressgateway:
        type: NodePort
        serviceAnnotations:
          cloud.google.com/backend-config: '{"ports":{"http2":"iap-backendconfig"}}'
          cloud.google.com/neg: '{"ingress":true}'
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
  healthCheck:
    type: HTTP
    port: 15020
    requestPath: /healthz/ready
