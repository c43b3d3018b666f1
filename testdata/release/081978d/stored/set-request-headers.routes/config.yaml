apiVersion: meshpatch.dev/v1alpha1
kind: SetRequestHeaders
metadata:
  name: test
spec:
  remove: [x-user]
  set:
    x-edge: public
