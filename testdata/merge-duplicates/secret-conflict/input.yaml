apiVersion: v1
kind: Secret
metadata:
  name: oauth
data:
  client_id: b25l
  client_secret: dHdv
  scope: YWxs
---
apiVersion: v1
kind: Secret
metadata:
  name: oauth
data:
  client_id: dGhyZWU=
stringData:
  client_secret: four
  scope: all
