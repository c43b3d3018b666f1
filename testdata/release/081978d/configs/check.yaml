# yaml-language-server: $schema=../schemas/check.json
# Reports what would break on the cluster, and changes nothing. Under kpt, list it in validators.
apiVersion: meshpatch.dev/v1alpha1
kind: Check
metadata:
  name: check
  annotations:
    config.kubernetes.io/local-config: "true"
spec:
  # A version or a range. Leave it out to take that of the istiod in the package.
  istio: "1.22"

  # Fail on warnings too.
  strict: false

  # Codes to leave out. For one resource, use its annotation meshpatch.dev/ignore.
  ignore: []
