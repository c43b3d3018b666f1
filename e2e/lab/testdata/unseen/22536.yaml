# A rate-limit filter has old filter names and an untyped config.
# https://github.com/istio/istio/issues/22536
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata: {name: limit, namespace: istio-system}
spec:
  workloadSelector: {labels: {istio: ingressgateway}}
  configPatches:
  - applyTo: HTTP_FILTER
    match: {context: GATEWAY, listener: {filterChain: {filter: {name: envoy.http_connection_manager, subFilter: {name: envoy.router}}}}}
    patch:
      operation: INSERT_BEFORE
      value:
        name: envoy.rate_limit
        config: {domain: shop, rate_limit_service: {grpc_service: {envoy_grpc: {cluster_name: rate_limit_cluster}}}}
