apiVersion: meshpatch.dev/v1alpha1
kind: YieldControllerFields
metadata:
  name: failure-policy-fail
spec:
  istioFailurePolicy: fail
