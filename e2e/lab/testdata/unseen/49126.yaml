# A Telemetry switches logs off and names no provider, while accessLogFile turns them on.
# https://github.com/istio/istio/issues/49126
apiVersion: telemetry.istio.io/v1
kind: Telemetry
metadata: {name: quiet, namespace: shop}
spec:
  accessLogging: [{disabled: true}]
