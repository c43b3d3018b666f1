apiVersion: source.toolkit.fluxcd.io/v1
kind: HelmRepository
metadata: {name: istio, namespace: istio-system}
spec: {interval: 1h, url: "https://blob.istio.io/istio-release/charts"}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: istiod, namespace: istio-system}
spec:
  interval: 1h
  chart: {spec: {chart: istiod, version: 1.30.2, sourceRef: {kind: HelmRepository, name: istio}}}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: istio-edge, namespace: edge}
spec:
  interval: 1h
  chart: {spec: {chart: gateway, version: 1.30.x, sourceRef: {kind: HelmRepository, name: istio, namespace: istio-system}}}
