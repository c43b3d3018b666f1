apiVersion: meshpatch.dev/v1alpha1
kind: RetargetIstiod
metadata:
  name: canary-some-namespaces
spec:
  from: default
  istiod: {revision: 1-30}
  namespaces: [shop, istio-system]
