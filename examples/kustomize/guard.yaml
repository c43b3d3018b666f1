# Fails the build if kustomize skipped meshpatch, as it silently does without --enable-exec.
# List this file under both "resources:" and "validators:". meshpatch removes the resource;
# if it is still there, the validator applies a patch to it that cannot succeed.
apiVersion: builtin
kind: PatchTransformer
metadata:
  name: meshpatch-guard
  annotations:
    config.kubernetes.io/local-config: "true"
    meshpatch.dev/guard: "true"
target:
  annotationSelector: meshpatch.dev/guard
patch: |
  - op: remove
    path: "/meshpatch did not run: use kustomize build --enable-alpha-plugins --enable-exec"
