apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: istio-ingressgateway
  namespace: istio-system
spec:
  interval: 1h
  chart:
    spec:
      chart: gateway
      version: 1.31.0
      sourceRef: {kind: HelmRepository, name: istio}
  dependsOn: [{name: istiod}]
  values:
    service:
      # GKE's Ingress is in front.
      type: ClusterIP
      annotations:
        cloud.google.com/neg: '{"ingress": true}'
