apiVersion: meshpatch.dev/v1alpha1
kind: MergeDuplicates
metadata:
  name: kubeflow-iap
  annotations:
    config.kubernetes.io/function: |
      exec:
        path: meshpatch
spec:
  defaultNamespace: istio-system
  onConflict: first
  files:
    - ../kpt/istio.yaml
    - ../kpt/kubeflow-iap.yaml
