apiVersion: config.kubernetes.io/v1
kind: ResourceList
functionConfig: {apiVersion: v1, kind: ConfigMap, metadata: {name: merge}, data: {function: merge-duplicates}}
items:
- {apiVersion: v1, kind: Namespace, metadata: {name: web}}
- apiVersion: builtin
  kind: PatchTransformer
  metadata:
    name: meshpatch-guard
    annotations: {meshpatch.dev/guard: "true", kustomize.config.k8s.io/id: "kind: PatchTransformer"}
