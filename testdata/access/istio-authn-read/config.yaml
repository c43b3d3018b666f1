apiVersion: meshpatch.dev/v1alpha1
kind: Pipeline
metadata: {name: access}
spec:
  steps:
  - {kind: TargetIstio, spec: {from: '1.19', version: '1.31'}}
