# An ALLOW policy's hosts miss a Host header with a port.
# https://github.com/istio/istio/issues/44080
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: allow, namespace: istio-system}
spec:
  selector: {matchLabels: {istio: ingressgateway}}
  rules: [{to: [{operation: {hosts: ['*.example.com']}}]}]
