resources:
  - ../../kustomize/base
transformers:
  - meshpatch.yaml
