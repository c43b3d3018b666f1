apiVersion: meshpatch.dev/v1alpha1
kind: EnableIAP
metadata:
  name: iap
spec:
  generate: true
  oauthSecret: iap-client
  oauthClientID: 1234-abc.apps.googleusercontent.com
  audience: /projects/1234/global/backendServices/5678
