apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - istio.yaml
  - kubeflow-iap.yaml
transformers:
  - merge.yaml
