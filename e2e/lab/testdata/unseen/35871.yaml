# A selector holds a wildcard.
# https://github.com/istio/istio/issues/35871
apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata: {name: metrics, namespace: shop}
spec:
  selector: {matchLabels: {host: '*.shop.svc.cluster.local'}}
  portLevelMtls: {9090: {mode: PERMISSIVE}}
