resources:
  - routes.yaml
