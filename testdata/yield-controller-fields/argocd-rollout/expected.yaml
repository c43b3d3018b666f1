apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata: {name: cart, namespace: shop}
spec:
  workloadRef: {apiVersion: apps/v1, kind: Deployment, name: cart}
  strategy:
    canary:
      stableService: cart
      canaryService: cart-next
      trafficRouting: {istio: {virtualService: {name: cart, routes: [main]}}}
      steps: [{setWeight: 20}, {pause: {}}]
---
apiVersion: networking.istio.io/v1beta1
kind: VirtualService
metadata: {name: cart, namespace: shop}
spec:
  hosts: [shop.example.com]
  gateways: [istio-system/edge]
  http:
  - name: main
    route:
    - {destination: {host: cart}, weight: 100}
    - {destination: {host: cart-next}, weight: 0}
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: shop, namespace: argocd}
spec:
  project: default
  source: {repoURL: https://git.example.com/ops.git, path: shop}
  destination: {server: https://kubernetes.default.svc, namespace: shop}
  syncPolicy:
    automated: {selfHeal: true}
    syncOptions:
    - ApplyOutOfSyncOnly=true
  ignoreDifferences:
  - group: networking.istio.io
    kind: VirtualService
    name: cart
    namespace: shop
    jqPathExpressions:
    - .spec.http[]? | select(.name == "main") | .route[]?.weight
