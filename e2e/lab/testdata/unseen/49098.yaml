# portLevelMtls names the Service's port, and not the pod's.
# https://github.com/istio/istio/issues/49098
apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata: {name: cart, namespace: shop}
spec:
  selector: {matchLabels: {app: cart}}
  portLevelMtls: {80: {mode: STRICT}}
