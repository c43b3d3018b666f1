apiVersion: meshpatch.dev/v1alpha1
kind: Pipeline
metadata: {name: access}
spec:
  steps:
  - {kind: SetRequestHeaders, spec: {gateways: [istio-system/istio-ingressgateway], remove: [x-user], version: '1.31'}}
