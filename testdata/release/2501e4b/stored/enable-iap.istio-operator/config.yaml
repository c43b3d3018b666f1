apiVersion: meshpatch.dev/v1alpha1
kind: EnableIAP
metadata:
  name: iap
spec:
  ports: [http2]
  generate: true
  neg: true
  audience: /projects/1234/global/backendServices/5678
