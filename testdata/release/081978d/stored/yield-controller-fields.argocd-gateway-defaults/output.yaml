apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: cart, namespace: shop}
spec:
  parentRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: public, namespace: edge}]
  hostnames: [shop.example.com]
  rules:
  - matches: [{path: {type: PathPrefix, value: /}}]
    backendRefs: [{name: cart, port: 80, group: "", kind: Service, weight: 1}]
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
    syncOptions: [ServerSideApply=true]
