apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: shop
  namespace: argocd
spec:
  project: default
  destination:
    name: in-cluster
    namespace: shop
  source:
    repoURL: https://git.example.com/platform.git
    targetRevision: main
    path: examples/argocd/overlay
    plugin:
      name: meshpatch
