# Two PeerAuthentications select one workload, and only one counts.
# https://github.com/istio/istio/issues/48036
apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata: {name: default, namespace: shop}
spec:
  mtls: {mode: STRICT}
---
apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata: {name: one, namespace: shop}
spec:
  selector: {matchLabels: {app: cart}}
  portLevelMtls: {9000: {mode: PERMISSIVE}}
---
apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata: {name: two, namespace: shop}
spec:
  selector: {matchLabels: {app: cart}}
  portLevelMtls: {8000: {mode: PERMISSIVE}}
