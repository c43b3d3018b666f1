apiVersion: meshpatch.dev/v1alpha1
kind: SetResponseHeaders
metadata:
  name: test
spec:
  add:
    cache-control: private
