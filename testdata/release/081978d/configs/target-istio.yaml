# yaml-language-server: $schema=../schemas/target-istio.json
# Rewrites EnvoyFilters for an Istio version, or fails and says why it cannot.
apiVersion: meshpatch.dev/v1alpha1
kind: TargetIstio
metadata:
  name: target
  annotations:
    config.kubernetes.io/local-config: "true"
spec:
  # One version, or a range such as 1.14-1.22 for a mesh that runs several. Leave it out to mean the istiod in the input.
  version: "1.22"
  # The version on which the input works. It is inferred, and asked for where the readings differ.
  # from: "1.14"
  # Where mesh-wide EnvoyFilters live, if that is not istio-system and the input holds no istiod.
  # rootNamespace: istio-config
