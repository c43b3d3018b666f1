apiVersion: meshpatch.dev/v1alpha1
kind: Repository
spec:
  exclude: [docs]
  clusters:
  - name: prod
    istio: 1.22-1.24
    units:
    - {path: prod, namespace: shop}
