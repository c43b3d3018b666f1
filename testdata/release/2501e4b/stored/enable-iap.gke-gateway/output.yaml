apiVersion: v1
kind: Service
metadata:
  name: istio-ingressgateway
  namespace: istio-system
spec:
  type: ClusterIP
  selector:
    istio: ingressgateway
  ports:
    - {name: status-port, port: 15021, targetPort: 15021}
    - {name: http2, port: 80, targetPort: 8080}
    - {name: https, port: 443, targetPort: 8443}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata:
  name: external
  namespace: istio-system
spec:
  gatewayClassName: gke-l7-global-external-managed
  listeners:
    - {name: http, port: 80, protocol: HTTP}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: to-istio
  namespace: istio-system
spec:
  parentRefs:
    - name: external
  rules:
    - backendRefs:
        - {name: istio-ingressgateway, port: 80}
---
apiVersion: networking.gke.io/v1
kind: GCPBackendPolicy
metadata:
  name: istio-ingressgateway-iap
  namespace: istio-system
  annotations:
    meshpatch.dev/generated-by: EnableIAP/iap
spec:
  default:
    iap:
      enabled: true
      clientID: 1234-abc.apps.googleusercontent.com
      oauth2ClientSecret:
        name: iap-client
  targetRef:
    group: ""
    kind: Service
    name: istio-ingressgateway
---
apiVersion: networking.gke.io/v1
kind: HealthCheckPolicy
metadata:
  name: istio-ingressgateway-iap
  namespace: istio-system
  annotations:
    meshpatch.dev/generated-by: EnableIAP/iap
spec:
  default:
    config:
      type: HTTP
      httpHealthCheck:
        portSpecification: USE_FIXED_PORT
        port: 15021
        requestPath: /healthz/ready
  targetRef:
    group: ""
    kind: Service
    name: istio-ingressgateway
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
