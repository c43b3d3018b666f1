apiVersion: meshpatch.dev/v1alpha1
kind: TargetIstio
metadata:
  name: target
spec:
  version: 1.21
  from: 1.14
