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
    path: examples/helm
    plugin:
      name: meshpatch
      parameters:
        - name: values-files
          array: [values-staging.yaml]
