apiVersion: meshpatch.dev/v1alpha1
kind: TargetIstio
metadata:
  name: target
spec:
  version: 1.31
