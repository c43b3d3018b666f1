apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: admins, namespace: web}
spec:
  targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: public}]
  rules:
    - from: [{source: {serviceAccounts: [web/admin]}}]
      to: [{operation: {paths: [/admin/*], notPaths: ["/admin/{*}/keys"]}}]
---
apiVersion: networking.istio.io/v1beta1
kind: Gateway
metadata: {name: public, namespace: web}
spec:
  servers:
    - hosts: [shop.example.com]
      port: {name: https, number: 443, protocol: HTTPS}
      tls: {mode: OPTIONAL_MUTUAL, credentialName: shop}
---
# The name of a newer field is only text here, and redirect.scheme is older than the target.
apiVersion: networking.istio.io/v1beta1
kind: VirtualService
metadata: {name: shop, namespace: web}
spec:
  hosts: [shop.example.com]
  http:
    - headers: {request: {set: {mirrors: directResponse}}}
      redirect: {scheme: https}
---
apiVersion: telemetry.istio.io/v1alpha1
kind: Telemetry
metadata: {name: tags, namespace: web}
spec:
  tracing:
    - customTags:
        user: {formatter: {value: "%REQ(x-user)%"}}
