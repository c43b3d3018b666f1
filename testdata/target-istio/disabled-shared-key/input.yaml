# An entry on every virtual host would also switch off the ext_authz filter of any CUSTOM policy.
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata: {name: billing, namespace: web}
spec:
  configPatches:
    - applyTo: HTTP_FILTER
      match: {context: GATEWAY}
      patch:
        operation: INSERT_BEFORE
        value:
          name: billing
          disabled: true
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthz
            http_service:
              server_uri: {uri: "http://billing", cluster: billing, timeout: 1s}
    - applyTo: HTTP_ROUTE
      match:
        context: GATEWAY
        routeConfiguration: {vhost: {route: {name: paid}}}
      patch:
        operation: MERGE
        value:
          typed_per_filter_config:
            billing:
              "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthzPerRoute
              check_settings: {context_extensions: {plan: paid}}
