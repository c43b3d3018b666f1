#!/bin/sh
# Copies the licences and notices of the modules that meshpatch links. Usage: licenses.sh DIRECTORY
set -eu
modules=$(go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/meshpatch)
echo "$modules" | sort -u | while read -r module dir; do
  mkdir -p "$1/$module"
  for file in "$dir"/LICEN[CS]E* "$dir"/COPYING* "$dir"/NOTICE*; do
    [ ! -f "$file" ] || install -m 644 "$file" "$1/$module"
  done
done
