# A Telemetry's selector is meant for pods of another namespace.
# https://github.com/istio/istio/issues/53481
apiVersion: v1
kind: Namespace
metadata: {name: default, labels: {}}
---
apiVersion: telemetry.istio.io/v1
kind: Telemetry
metadata: {name: traces, namespace: default}
spec:
  selector: {matchLabels: {app: cart}}
  tracing: [{randomSamplingPercentage: 100}]
