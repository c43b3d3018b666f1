apiVersion: meshpatch.dev/v1alpha1
kind: RewriteAuthRedirects
metadata:
  name: login
spec:
  version: "1.28"
  targets:
  - kind: VirtualService
