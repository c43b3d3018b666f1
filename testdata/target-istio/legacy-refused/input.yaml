apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata:
  name: old
  namespace: web
spec:
  filters:
    - {filterName: envoy.lua, filterType: HTTP, listenerMatch: {portNamePrefix: http}}
    - {filterName: envoy.lua, filterType: HTTP, listenerMatch: {listenerType: GATEWAY, portNumber: 443}}
    - {filterName: envoy.lua, filterType: HTTP, insertPosition: {index: LAST}}
    - {filterName: envoy.echo, filterType: NETWORK, listenerMatch: {listenerProtocol: TCP}}
---
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata:
  name: unknown
  namespace: web
spec:
  workloadSelector:
    labels: {app: edge}
  configPatches:
    - applyTo: HTTP_FILTER
      match: {context: GATEWAY}
      patch:
        operation: INSERT_BEFORE
        value:
          name: acme.audit
          config: {level: 2}
    - applyTo: HTTP_FILTER
      match: {context: GATEWAY}
      patch:
        operation: INSERT_BEFORE
        value:
          name: acme.trace
    - applyTo: HTTP_FILTER
      match: {context: GATEWAY}
      patch:
        operation: INSERT_BEFORE
        value:
          name: envoy.gzip
          config: {}
    - applyTo: HTTP_FILTER
      match: {context: GATEWAY}
      patch:
        operation: INSERT_BEFORE
        value:
          name: auth
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthz
            grpc_service: {envoy_grpc: {cluster_name: auth}}
            transport_api_version: V2
    - applyTo: HTTP_FILTER
      match: {context: GATEWAY}
      patch:
        operation: INSERT_BEFORE
        value:
          name: classify
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.wasm.v3.Wasm
            config:
              vm_config:
                code: {local: {inline_string: envoy.wasm.attributegen}}
    - applyTo: HTTP_ROUTE
      match: {context: GATEWAY}
      patch:
        operation: MERGE
        value:
          match: {regex: "/(?!admin).*"}
---
apiVersion: rbac.istio.io/v1alpha1
kind: ServiceRole
metadata: {name: viewer, namespace: web}
---
apiVersion: networking.istio.io/v1alpha3
kind: VirtualService
metadata: {name: shop, namespace: web}
spec:
  http:
    - appendHeaders: {X-Team: a}
      headers: {request: {add: {x-team: b}}}
