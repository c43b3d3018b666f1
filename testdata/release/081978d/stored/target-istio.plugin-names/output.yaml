apiVersion: extensions.istio.io/v1alpha1
kind: WasmPlugin
metadata: {name: oidc, namespace: istio-system}
spec:
  selector: {matchLabels: {istio: ingressgateway}}
  url: oci://registry.example.com/oidc:1
  phase: AUTHN
---
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata: {name: deny, namespace: istio-system}
spec:
  workloadSelector: {labels: {istio: ingressgateway}}
  configPatches:
  - applyTo: HTTP_FILTER
    match:
      context: GATEWAY
      listener:
        filterChain:
          filter:
            name: envoy.filters.network.http_connection_manager
            subFilter: {name: "extenstions.istio.io/wasmplugin/istio-system.oidc"}
    patch:
      operation: INSERT_AFTER
      value:
        name: deny-all
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.http.rbac.v3.RBAC
          rules: {}
  - applyTo: HTTP_FILTER
    match:
      context: GATEWAY
      listener:
        filterChain:
          filter:
            name: envoy.filters.network.http_connection_manager
            subFilter:
              name: "extensions.istio.io/wasmplugin/istio-system.oidc"
    patch:
      operation: INSERT_AFTER
      value:
        name: deny-all
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.http.rbac.v3.RBAC
          rules: {}
  - applyTo: HTTP_FILTER
    match:
      context: GATEWAY
      listener:
        filterChain:
          filter:
            name: envoy.filters.network.http_connection_manager
            subFilter:
              name: "extensions.istio.io/trafficextension/istio-system.oidc~istio-translated-wasmplugin"
    patch:
      operation: INSERT_AFTER
      value:
        name: deny-all
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.http.rbac.v3.RBAC
          rules: {}
  - applyTo: HTTP_ROUTE
    match: {context: GATEWAY, routeConfiguration: {vhost: {route: {name: health}}}}
    patch:
      operation: MERGE
      value:
        typed_per_filter_config:
          extenstions.istio.io/wasmplugin/istio-system.oidc:
            "@type": type.googleapis.com/envoy.config.route.v3.FilterConfig
            disabled: true
          extensions.istio.io/wasmplugin/istio-system.oidc:
            "@type": type.googleapis.com/envoy.config.route.v3.FilterConfig
            disabled: true
          extensions.istio.io/trafficextension/istio-system.oidc~istio-translated-wasmplugin:
            "@type": type.googleapis.com/envoy.config.route.v3.FilterConfig
            disabled: true
