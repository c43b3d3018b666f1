#!/usr/bin/env bash
# Run in CI, and commit rendered/ or push it as an OCI artifact. Usage: render.sh KUSTOMIZATION CONFIG
set -euo pipefail
mkdir -p rendered
# Only a whole result replaces the old one: an empty file would prune everything.
trap 'rm -f rendered/next' EXIT
kustomize build "$1" | meshpatch run -c "$2" > rendered/next
mv rendered/next rendered/manifests.yaml
echo 'resources: [manifests.yaml]' > rendered/kustomization.yaml
