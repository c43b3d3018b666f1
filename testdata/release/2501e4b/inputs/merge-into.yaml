apiVersion: v1
kind: ConfigMap
metadata:
  name: settings-extra
  annotations:
    meshpatch.dev/merge-into: settings
data:
  lang: en
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
  namespace: apps
data:
  theme: dark
