apiVersion: meshpatch.dev/v1alpha1
kind: SetResponseHeaders
metadata:
  name: test
spec:
  gateways: [all]
  set:
    x-frame-options: DENY
    x-ratio: 100%
  setIfAbsent:
    content-security-policy: default-src 'self'
  remove: [x-powered-by]
