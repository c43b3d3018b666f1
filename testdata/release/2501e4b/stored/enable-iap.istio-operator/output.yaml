apiVersion: install.istio.io/v1alpha1
kind: IstioOperator
spec:
  components:
    ingressGateways:
      - name: istio-eastwestgateway
        enabled: true
        label:
          istio: eastwestgateway
          app: istio-eastwestgateway
      - name: istio-ingressgateway
        enabled: true
        k8s:
          service:
            type: ClusterIP
          serviceAnnotations:
            cloud.google.com/backend-config: '{"ports": {"https": "armor", "http2": "iap-backendconfig"}}'
            cloud.google.com/neg: '{"ingress":true}'
  values:
    gateways:
      istio-ingressgateway:
        serviceAnnotations:
          cloud.google.com/backend-config: '{"ports": {"https": "armor"}}'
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
    port: 15021
    requestPath: /healthz/ready
---
apiVersion: security.istio.io/v1beta1
kind: RequestAuthentication
metadata:
  name: iap-token-iap
  namespace: istio-system
  annotations:
    meshpatch.dev/generated-by: EnableIAP/iap
spec:
  selector:
    matchLabels:
      app: istio-ingressgateway
      istio: ingressgateway
  jwtRules:
    - issuer: https://cloud.google.com/iap
      jwksUri: https://www.gstatic.com/iap/verify/public_key-jwk
      audiences:
        - /projects/1234/global/backendServices/5678
      fromHeaders:
        - name: x-goog-iap-jwt-assertion
      forwardOriginalToken: true
---
apiVersion: security.istio.io/v1beta1
kind: AuthorizationPolicy
metadata:
  name: iap-token-iap
  namespace: istio-system
  annotations:
    meshpatch.dev/generated-by: EnableIAP/iap
spec:
  selector:
    matchLabels:
      app: istio-ingressgateway
      istio: ingressgateway
  action: DENY
  rules:
    - from:
        - source:
            notRequestPrincipals:
              - https://cloud.google.com/iap/*
      to:
        - operation:
            ports:
              - "8080"
    - to:
        - operation:
            ports:
              - "8080"
      when:
        - key: request.auth.audiences
          notValues:
            - /projects/1234/global/backendServices/5678
