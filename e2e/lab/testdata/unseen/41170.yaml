# A log filter is an item of its own, apart from its provider.
# https://github.com/istio/istio/issues/41170
apiVersion: telemetry.istio.io/v1
kind: Telemetry
metadata: {name: errors, namespace: shop}
spec:
  accessLogging:
  - providers: [{name: envoy}]
  - filter: {expression: response.code >= 400}
