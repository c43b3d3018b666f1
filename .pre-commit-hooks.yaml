# Neither hook takes file names: a changed patch or template means nothing without the units that use it.
- id: meshpatch-check
  name: meshpatch check
  description: Find what would break in kustomizations, Helm charts and Istio manifests. Add --istio to args, or --since=HEAD for only the findings that are new.
  entry: meshpatch check
  args: [-f, .]
  language: golang
  files: (?i)(\.(ya?ml|json|tpl|tgz|env|lua)|(^|/)Kustomization)$
  pass_filenames: false
- id: meshpatch-run
  name: meshpatch run
  description: Patch Istio manifests at their source, in a base, a patch or a template. Name the config and the tree in args, with -c and -f.
  entry: meshpatch run -w
  args: [-c, meshpatch.yaml, -f, .]
  language: golang
  files: (?i)(\.(ya?ml|json|tpl|tgz|env|lua)|(^|/)Kustomization)$
  pass_filenames: false
