apiVersion: meshpatch.dev/v1alpha1
kind: RewriteAuthRedirects
metadata:
  name: test
spec:
  gateways: [all]
