# List this directory under "components:" in the kustomization that installs Argo CD.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

configMapGenerator:
  - name: meshpatch-plugin
    files: [plugin.yaml]

patches:
  - path: repo-server.yaml
    target: {kind: Deployment, name: argocd-repo-server}

# The sidecar runs the repo-server's own image, and so has the same kustomize, Helm and git.
replacements:
  - source:
      kind: Deployment
      name: argocd-repo-server
      fieldPath: spec.template.spec.containers.[name=argocd-repo-server].image
    targets:
      - select: {kind: Deployment, name: argocd-repo-server}
        fieldPaths:
          - spec.template.spec.containers.[name=meshpatch].image
