apiVersion: meshpatch.dev/v1alpha1
kind: RewriteAuthRedirects
metadata:
  name: test
spec:
  status: 403
  clientHeaders: [Authorization, x-api-key]
  hosts: [api.example.com]
  pathPrefix: /v1
