# Neither hook takes file names: rules look across files, so the changed ones alone would mislead them.
- id: meshpatch-check
  name: meshpatch check
  description: Find what would break in Istio manifests. Name the rendered manifests in args, with -f.
  entry: meshpatch check
  args: [-f, .]
  language: golang
  files: (?i)\.(ya?ml|json)$
  pass_filenames: false
- id: meshpatch-run
  name: meshpatch run
  description: Patch Istio manifests in place. Name the config and the manifests in args, with -c and -f.
  entry: meshpatch run -w
  args: [-c, meshpatch.yaml, -f, .]
  language: golang
  files: (?i)\.(ya?ml|json)$
  pass_filenames: false
