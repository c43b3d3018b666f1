apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata: {name: newer-defaults, namespace: web}
spec:
  configPatches:
    - applyTo: HTTP_FILTER
      match: {context: GATEWAY}
      patch:
        operation: INSERT_BEFORE
        value:
          name: plugin
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.wasm.v3.Wasm
            config:
              vm_config:
                code: {local: {filename: /plugins/check.wasm}}
                runtime: envoy.wasm.runtime.v8
    - applyTo: HTTP_FILTER
      match: {context: GATEWAY}
      patch:
        operation: INSERT_BEFORE
        value:
          name: login
          typedConfig:
            "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthz
            httpService:
              serverUri: {uri: "http://auth", cluster: auth, timeout: 1s}
            denyAtDisable:
              defaultValue: true
              runtime_key: meshpatch.unset
    # What this merges into has its runtime already.
    - applyTo: HTTP_FILTER
      match:
        context: GATEWAY
        listener: {filterChain: {filter: {name: envoy.filters.network.http_connection_manager, subFilter: {name: plugin}}}}
      patch:
        operation: MERGE
        value:
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.wasm.v3.Wasm
            config:
              vm_config: {vm_id: shared}
    - applyTo: VIRTUAL_HOST
      match: {context: GATEWAY}
      patch:
        operation: MERGE
        value:
          routes:
            - match: {prefix: /quarter}
              route:
                weighted_clusters:
                  clusters: [{name: old, weight: 3}, {name: new, weight: 1}]
                  total_weight: 4
            - match: {prefix: /percent}
              route:
                weighted_clusters:
                  clusters: [{name: old, weight: 75}, {name: new, weight: 25}]
