apiVersion: install.istio.io/v1alpha1
kind: IstioOperator
spec:
  profile: default
---
apiVersion: cloud.google.com/v1
kind: BackendConfig
metadata:
  name: iap-backendconfig
  namespace: istio-system
spec:
  iap:
    enabled: true
