apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: edge
  namespace: flux-system
spec:
  sourceRef: {kind: GitRepository, name: flux-system}
  path: ./examples/flux/rendered
  interval: 10m
  prune: true
