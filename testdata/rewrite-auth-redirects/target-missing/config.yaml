apiVersion: meshpatch.dev/v1alpha1
kind: RewriteAuthRedirects
metadata:
  name: test
spec:
  targets:
  - {kind: InferenceService, name: iris}
