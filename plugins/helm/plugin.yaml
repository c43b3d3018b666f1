# A post-renderer for Helm 4. It runs the meshpatch on PATH, and --post-renderer-args go to "meshpatch run".
apiVersion: v1
type: postrenderer/v1
name: meshpatch
version: 0.1.0
runtime: subprocess
runtimeConfig:
  platformCommand:
    - command: meshpatch
      args: [run]
