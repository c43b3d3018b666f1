apiVersion: meshpatch.dev/v1alpha1
kind: SetResponseHeaders
metadata:
  name: test
spec:
  set:
    x-frame-options: DENY
  targets:
  - name: a
