apiVersion: sailoperator.io/v1
kind: Istio
metadata: {name: default}
spec:
  version: v1.31.2
  namespace: istio-system
  values:
    env:
      PILOT_AUTO_SEND_UNHEALTHY_ENDPOINTS: "false"
---
apiVersion: sailoperator.io/v1
kind: IstioCNI
metadata: {name: default}
spec:
  version: v1.31-latest
  namespace: istio-cni
