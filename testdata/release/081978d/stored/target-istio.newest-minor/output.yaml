apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata: {name: istio-1, namespace: istio-system}
spec:
  workloadSelector: {labels: {istio: ingressgateway}}
  configPatches:
  - applyTo: FILTER_CHAIN
    match:
      context: GATEWAY
      listener: {filterChain: {transportSocket: envoy.transport_sockets.tls}}
    patch: {operation: MERGE, value: {transport_socket_connect_timeout: 5s}}
---
apiVersion: security.istio.io/v1
kind: RequestAuthentication
metadata: {name: jwt, namespace: app}
spec:
  jwtRules:
  - {issuer: https://issuer.example.com, presence: REQUIRED}
---
apiVersion: install.istio.io/v1alpha1
kind: IstioOperator
metadata: {name: mesh, namespace: istio-system}
spec: {profile: default}
---
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata:
  name: ledger-cluster
  namespace: shop
spec:
  workloadSelector:
    labels:
      app: door
  configPatches:
  - applyTo: CLUSTER
    patch:
      operation: ADD
      value:
        name: ledger
        type: STRICT_DNS
        connect_timeout: 1s
        transport_socket:
          name: envoy.transport_sockets.tls
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.UpstreamTlsContext
        load_assignment:
          cluster_name: ledger
          endpoints:
          - lb_endpoints:
            - endpoint:
                address:
                  socket_address: {address: ledger.example.test, port_value: 443}
