apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata:
  name: public
  namespace: shop
spec:
  gatewayClassName: istio
  listeners:
  - {name: http, port: 80, protocol: HTTP}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: shop
  namespace: shop
spec:
  parentRefs: [{name: public}]
  hostnames: [shop.example.com]
  rules:
  - backendRefs: [{name: shop, port: 80}]
---
apiVersion: v1
kind: Service
metadata:
  name: shop
  namespace: shop
spec:
  selector: {app: shop}
  ports: [{name: http, port: 80}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata:
  name: no-admin
  namespace: shop
spec:
  targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: public}]
  action: DENY
  rules:
  - to: [{operation: {paths: [/admin]}}]
---
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata:
  name: meshpatch-response-headers-security-public
  namespace: shop
  annotations:
    meshpatch.dev/generated-by: SetResponseHeaders/security
spec:
  workloadSelector:
    labels:
      gateway.networking.k8s.io/gateway-name: public
  configPatches:
  - applyTo: HTTP_FILTER
    match:
      context: GATEWAY
      listener:
        filterChain:
          filter:
            name: envoy.filters.network.http_connection_manager
    patch:
      operation: INSERT_BEFORE
      value:
        name: meshpatch.response-headers.security
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.http.header_mutation.v3.HeaderMutation
          mutations:
            response_mutations:
            - append:
                header:
                  key: strict-transport-security
                  value: max-age=31536000
                append_action: OVERWRITE_IF_EXISTS_OR_ADD
            - append:
                header:
                  key: x-content-type-options
                  value: nosniff
                append_action: OVERWRITE_IF_EXISTS_OR_ADD
            - append:
                header:
                  key: content-security-policy
                  value: default-src 'self'; object-src 'none'; base-uri 'self'; frame-ancestors 'self'
                append_action: ADD_IF_ABSENT
            - append:
                header:
                  key: referrer-policy
                  value: strict-origin-when-cross-origin
                append_action: ADD_IF_ABSENT
            - append:
                header:
                  key: x-frame-options
                  value: SAMEORIGIN
                append_action: ADD_IF_ABSENT
            - remove: x-powered-by
