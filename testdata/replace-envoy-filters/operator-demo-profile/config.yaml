apiVersion: meshpatch.dev/v1alpha1
kind: ReplaceEnvoyFilters
metadata: {name: test}
spec: {version: "1.28"}
