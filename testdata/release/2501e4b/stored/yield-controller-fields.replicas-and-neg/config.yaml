apiVersion: meshpatch.dev/v1alpha1
kind: YieldControllerFields
metadata:
  name: replicas-and-neg
