apiVersion: meshpatch.dev/v1alpha1
kind: RetargetIstiod
metadata:
  name: mesh
spec: {}
