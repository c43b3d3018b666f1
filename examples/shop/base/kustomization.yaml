resources:
  - gateway.yaml
  - login.yaml
  - shop.yaml
