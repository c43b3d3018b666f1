apiVersion: meshpatch.dev/v1alpha1
kind: MergeDuplicates
metadata:
  name: gateway-last
spec:
  onConflict: last
  defaultNamespace: istio-system
