resources:
  - ../../kustomize/base
