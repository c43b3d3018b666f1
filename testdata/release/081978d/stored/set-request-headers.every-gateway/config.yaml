apiVersion: meshpatch.dev/v1alpha1
kind: SetRequestHeaders
metadata:
  name: test
spec:
  gateways: [all]
  remove: [x-user]
  set:
    x-edge: public
