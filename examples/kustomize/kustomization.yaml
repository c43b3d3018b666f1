resources:
  - base
  - guard.yaml
transformers:
  - meshpatch.yaml
validators:
  - guard.yaml
