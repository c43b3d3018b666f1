apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata:
  name: login
  namespace: shop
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
            subFilter:
              name: envoy.filters.http.router
    patch:
      operation: INSERT_BEFORE
      value:
        name: shop.login
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthz
          http_service:
            server_uri:
              uri: http://login.auth.svc.cluster.local
              cluster: outbound|80||login.auth.svc.cluster.local
              timeout: 5s
            authorization_response:
              allowed_upstream_headers:
                patterns: [{exact: x-user}]
