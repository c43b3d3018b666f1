apiVersion: meshpatch.dev/v1alpha1
kind: SetResponseHeaders
metadata:
  name: test
spec:
  set:
    x-frame-options: DENY
    x-ratio: 100%
    x-code: 0123
  remove: [x-powered-by]
