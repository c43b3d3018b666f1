apiVersion: meshpatch.dev/v1alpha1
kind: SetResponseHeaders
metadata:
  name: test
spec:
  set:
    x-frame-options: DENY
  add:
    vary: Origin
  remove: [x-powered-by]
