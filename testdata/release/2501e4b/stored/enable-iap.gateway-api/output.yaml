apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata:
  name: edge
  namespace: edge
  annotations:
    networking.istio.io/service-type: ClusterIP
    argocd.argoproj.io/sync-wave: "1"
spec:
  gatewayClassName: istio
  listeners:
    - {name: web.public, port: 80, protocol: HTTP}
    - {name: internal, port: 8081, protocol: HTTP}
  infrastructure:
    annotations:
      networking.istio.io/service-type: ClusterIP
      cloud.google.com/backend-config: '{"ports":{"web-public":"iap-backendconfig"}}'
      cloud.google.com/neg: '{"ingress":true}'
---
apiVersion: cloud.google.com/v1
kind: BackendConfig
metadata:
  name: iap-backendconfig
  namespace: edge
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
  namespace: edge
  annotations:
    meshpatch.dev/generated-by: EnableIAP/iap
spec:
  targetRefs:
    - group: gateway.networking.k8s.io
      kind: Gateway
      name: edge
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
  namespace: edge
  annotations:
    meshpatch.dev/generated-by: EnableIAP/iap
spec:
  targetRefs:
    - group: gateway.networking.k8s.io
      kind: Gateway
      name: edge
  action: DENY
  rules:
    - from:
        - source:
            notRequestPrincipals:
              - https://cloud.google.com/iap/*
      to:
        - operation:
            ports:
              - "80"
    - to:
        - operation:
            ports:
              - "80"
      when:
        - key: request.auth.audiences
          notValues:
            - /projects/1234/global/backendServices/5678
