apiVersion: configsync.gke.io/v1beta1
kind: RootSync
metadata:
  name: edge
  namespace: config-management-system
spec:
  sourceFormat: unstructured
  sourceType: git
  git:
    repo: https://git.example.com/platform.git
    branch: main
    # Or examples/configsync/exec, to have Config Sync run meshpatch itself.
    dir: examples/configsync/rendered
    auth: none
