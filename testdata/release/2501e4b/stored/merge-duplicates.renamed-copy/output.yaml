---
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
  namespace: apps
data:
  theme: dark
  lang: en
