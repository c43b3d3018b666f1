resources:
  - repository.yaml
  - istiod.yaml
  - gateway.yaml
