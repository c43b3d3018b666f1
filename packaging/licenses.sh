#!/bin/sh
# Copies the licences and notices of the modules that a program links. Usage: licenses.sh DIRECTORY [PACKAGE]
set -eu
modules=$(go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' "${2:-./cmd/meshpatch}")
echo "$modules" | sort -u | while read -r module dir; do
  mkdir -p "$1/$module"
  for file in "$dir"/LICEN[CS]E* "$dir"/COPYING* "$dir"/NOTICE*; do
    [ ! -f "$file" ] || install -m 644 "$file" "$1/$module"
  done
done
