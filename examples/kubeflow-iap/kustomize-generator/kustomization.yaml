apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
# meshpatch reads the files, so they are not listed under resources.
generators:
  - merge.yaml
