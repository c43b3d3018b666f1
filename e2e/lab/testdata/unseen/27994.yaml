# A mesh-wide PeerAuthentication has portLevelMtls.
# https://github.com/istio/istio/issues/27994
apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata: {name: default, namespace: istio-system}
spec:
  mtls: {mode: STRICT}
  portLevelMtls: {9090: {mode: DISABLE}}
