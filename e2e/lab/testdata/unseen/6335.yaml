# A route names a subset, and there is no DestinationRule.
# https://github.com/istio/istio/issues/6335
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: inner, namespace: shop}
spec:
  hosts: [cart]
  http: [{route: [{destination: {host: cart, subset: v1}}]}]
