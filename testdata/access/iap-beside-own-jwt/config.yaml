apiVersion: meshpatch.dev/v1alpha1
kind: Pipeline
metadata: {name: access}
spec:
  steps:
  - {kind: EnableIAP, spec: {ports: [80], generate: true, neg: true, audience: [/projects/1234/global/backendServices/5678]}}
