apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata:
  name: features
  namespace: shop
spec:
  targetRefs: [{kind: Gateway, name: shop}]
  configPatches:
    - applyTo: VIRTUAL_HOST
      match: {routeConfiguration: {vhost: {domainName: shop.example}}}
      patch:
        operation: MERGE
        value:
          include_request_attempt_count: true
    - applyTo: HTTP_FILTER
      match: {context: GATEWAY}
      patch:
        operation: ADD
        value:
          name: last
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
            inline_code: |
              function envoy_on_request(handle) handle:logInfo("last") end
    - applyTo: HTTP_FILTER
      match: {context: GATEWAY}
      patch:
        operation: ADD
        filterClass: AUTHZ
        value:
          name: class
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
            inline_code: |
              function envoy_on_request(handle) handle:logInfo("class") end
    - applyTo: LISTENER_FILTER
      match: {listener: {listenerFilter: envoy.filters.listener.tls_inspector}}
      patch:
        operation: REMOVE
---
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata:
  name: typos
  namespace: web
spec:
  workloadSelector:
    labels: {app: typos}
  configPatches:
    - applyTo: HTTP_FILTER
      match: {contxt: GATEWAY}
      patch:
        operation: INSERT_BEFORE
        value:
          name: a
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
            inline_code: |
              function envoy_on_request(handle) handle:logInfo("a") end
    - applyTo: HTTP_FILTER
      match: {context: GATEWAY}
      patch:
        operation: INSERT_BEFOR
        value:
          name: a
    - applyTo: CLUSTER
      match: {listener: {portNumber: 80}}
      patch:
        operation: MERGE
        value:
          connect_timeout: 1s
---
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata:
  name: first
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
          name: first
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
            inline_code: |
              function envoy_on_request(handle) handle:logInfo("first") end
---
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata:
  name: mesh-wide
  namespace: istio-system
spec:
  workloadSelector:
    labels: {app: edge}
  priority: 10
  configPatches:
    - applyTo: HTTP_FILTER
      match: {context: GATEWAY}
      patch:
        operation: INSERT_BEFORE
        value:
          name: mesh
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
            inline_code: |
              function envoy_on_request(handle) handle:logInfo("mesh") end
---
apiVersion: extensions.istio.io/v1alpha1
kind: WasmPlugin
metadata: {name: audit, namespace: web}
