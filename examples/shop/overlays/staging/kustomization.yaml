resources:
  - ../../base
patches:
  - patch: |
      apiVersion: networking.istio.io/v1beta1
      kind: VirtualService
      metadata:
        name: shop
        namespace: shop
      spec:
        hosts: [staging.example.com]
