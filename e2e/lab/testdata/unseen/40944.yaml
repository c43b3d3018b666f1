# A CUSTOM policy names a provider that the mesh config lacks.
# https://github.com/istio/istio/issues/40944
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: login, namespace: shop}
spec:
  selector: {matchLabels: {app: cart}}
  action: CUSTOM
  provider: {name: login}
  rules: [{to: [{operation: {paths: [/headers]}}]}]
