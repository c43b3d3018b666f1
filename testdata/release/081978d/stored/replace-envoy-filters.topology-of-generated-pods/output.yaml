---
apiVersion: install.istio.io/v1alpha1
kind: IstioOperator
metadata: {name: mesh, namespace: istio-system, annotations: {meshpatch.dev/replaces: istio-system/hops}}
spec:
  profile: default
  components:
    ingressGateways:
    - name: istio-ingressgateway
      enabled: true
      k8s:
        podAnnotations:
          proxy.istio.io/config: |
            gatewayTopology:
              numTrustedProxies: 1
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata:
  name: api
  namespace: shop
  annotations:
    proxy.istio.io/config: |
      gatewayTopology:
        numTrustedProxies: 3
    meshpatch.dev/replaces: shop/hops
spec:
  gatewayClassName: istio
  listeners: [{name: http, port: 80, protocol: HTTP}]
