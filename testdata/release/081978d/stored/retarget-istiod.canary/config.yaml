apiVersion: meshpatch.dev/v1alpha1
kind: RetargetIstiod
metadata:
  name: canary
spec:
  from: 1-16
  istiod: {revision: 1-30}
