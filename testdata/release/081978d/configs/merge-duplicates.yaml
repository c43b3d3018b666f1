# yaml-language-server: $schema=../schemas/merge-duplicates.json
# Folds the copies of each resource into the first. Every field is optional.
apiVersion: meshpatch.dev/v1alpha1
kind: MergeDuplicates
metadata:
  name: merge-duplicates
  annotations:
    config.kubernetes.io/local-config: "true"
spec:
  # When copies disagree on a field: error lists every conflict and fails.
  # first and last keep that copy's value, and report each value they drop.
  onConflict: error
  # Where your applier puts resources that name no namespace. It takes the place of -n.
  defaultNamespace: istio-system
  # Under kustomize's generators, the files to read:
  # files:
  #   - istio.yaml
  #   - kubeflow-iap.yaml
