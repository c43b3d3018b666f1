# yaml-language-server: $schema=../schemas/replace-envoy-filters.json
apiVersion: meshpatch.dev/v1alpha1
kind: ReplaceEnvoyFilters
metadata:
  name: replace
  annotations:
    config.kubernetes.io/local-config: "true"
spec:
  # One version or a range. Omitted means that of the istiod in the input. Lua filters need 1.30.
  version: "1.31"

  # Omitted means every EnvoyFilter.
  # targets:
  # - {name: login, namespace: istio-system}

  # A filter whose replacement would behave differently stays, and its finding names the difference.
  # accept: [cors-order]
