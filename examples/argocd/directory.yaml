apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: demo
  namespace: argocd
spec:
  project: default
  destination:
    name: in-cluster
    namespace: portal
  source:
    repoURL: https://git.example.com/platform.git
    targetRevision: main
    # Argo CD picks the plugin because this directory holds a meshpatch.yaml.
    path: examples/demo
