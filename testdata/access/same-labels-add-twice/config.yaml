apiVersion: meshpatch.dev/v1alpha1
kind: Pipeline
metadata: {name: access}
spec:
  steps:
  - {kind: SetResponseHeaders, spec: {gateways: [all], add: {x-edge: 'yes'}, version: '1.31'}}
