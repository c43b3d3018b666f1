apiVersion: networking.istio.io/v1
kind: Gateway
metadata: {name: public, namespace: istio-ingress}
spec:
  selector: {istio: ingress}
  servers:
  - port: {number: 80, name: http, protocol: HTTP}
    hosts: ["*.example.com"]
    tls: {httpsRedirect: true}
  - port: {number: 443, name: https, protocol: HTTPS}
    hosts: ["*.example.com"]
    tls: {mode: SIMPLE, credentialName: wildcard}
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: shop, namespace: shop}
spec:
  hosts: [shop.example.com]
  gateways: [istio-ingress/public]
  http:
  - route:
    - destination: {host: shop}
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: cart-internal, namespace: shop}
spec:
  hosts: [cart]
  http:
  - route:
    - destination: {host: cart}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: public, namespace: edge}
spec:
  gatewayClassName: istio
  listeners:
  - {name: http, port: 80, protocol: HTTP, allowedRoutes: {namespaces: {from: All}}}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: shop, namespace: shop}
spec:
  parentRefs: [{name: public, namespace: edge}]
  hostnames: [shop.example.com]
  rules:
  - backendRefs: [{name: shop, port: 80}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata:
  name: waypoint
  namespace: shop
  labels: {istio.io/waypoint-for: service}
spec:
  gatewayClassName: istio-waypoint
  listeners:
  - {name: mesh, port: 15008, protocol: HBONE}
---
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata:
  name: meshpatch-response-headers-test-public
  namespace: edge
  annotations:
    meshpatch.dev/generated-by: SetResponseHeaders/test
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
        name: meshpatch.response-headers.test
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.http.header_mutation.v3.HeaderMutation
          mutations:
            response_mutations:
            - append:
                header:
                  key: x-frame-options
                  value: DENY
                append_action: OVERWRITE_IF_EXISTS_OR_ADD
            - append:
                header:
                  key: x-ratio
                  value: 100%%
                append_action: OVERWRITE_IF_EXISTS_OR_ADD
            - append:
                header:
                  key: content-security-policy
                  value: default-src 'self'
                append_action: ADD_IF_ABSENT
            - remove: x-powered-by
---
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata:
  name: meshpatch-response-headers-test-istio-ingress-public
  namespace: istio-system
  annotations:
    meshpatch.dev/generated-by: SetResponseHeaders/test
spec:
  workloadSelector:
    labels:
      istio: ingress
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
        name: meshpatch.response-headers.test
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.http.header_mutation.v3.HeaderMutation
          mutations:
            response_mutations:
            - append:
                header:
                  key: x-frame-options
                  value: DENY
                append_action: OVERWRITE_IF_EXISTS_OR_ADD
            - append:
                header:
                  key: x-ratio
                  value: 100%%
                append_action: OVERWRITE_IF_EXISTS_OR_ADD
            - append:
                header:
                  key: content-security-policy
                  value: default-src 'self'
                append_action: ADD_IF_ABSENT
            - remove: x-powered-by
