#!/bin/sh
# Run in CI, and commit rendered/. Usage: render.sh SOURCE CONFIG
set -eu
mkdir -p rendered
# Only a whole, checked result replaces the old one: an empty file would prune everything.
trap 'rm -f rendered/next' EXIT
meshpatch run -c "$2" -f "$1" > rendered/next
meshpatch check -f - < rendered/next
mv rendered/next rendered/manifests.yaml
