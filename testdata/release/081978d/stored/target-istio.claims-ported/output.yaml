---
apiVersion: security.istio.io/v1beta1
kind: RequestAuthentication
metadata: {name: login, namespace: shop}
spec:
  jwtRules: [{issuer: 'https://id.example.com', jwksUri: 'https://id.example.com/keys'}]
---
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata: {name: claims, namespace: shop}
spec:
  workloadSelector: {labels: {app: cart}}
  configPatches:
  - applyTo: HTTP_FILTER
    match:
      context: SIDECAR_INBOUND
      listener:
        filterChain:
          filter:
            name: envoy.filters.network.http_connection_manager
            subFilter: {name: envoy.filters.http.router}
    patch:
      operation: INSERT_BEFORE
      value:
        name: shop.lua
        typed_config:
          '@type': type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
          default_source_code:
            inline_string: |
              function envoy_on_request(h)
                local jwt = h:streamInfo():dynamicMetadata():get("envoy.filters.http.jwt_authn")
                if jwt then
                  h:headers():replace("x-user", jwt[jwt.payload and jwt.payload.iss == "https://id.example.com" and "payload" or "https://id.example.com"].sub)
                end
              end
