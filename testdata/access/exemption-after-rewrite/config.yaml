apiVersion: meshpatch.dev/v1alpha1
kind: Pipeline
metadata: {name: access}
spec:
  steps:
  - {kind: ReplaceEnvoyFilters, spec: {version: '1.31', accept: [auth-order]}}
