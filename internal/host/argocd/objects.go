package argocd

import (
	"errors"

	"meshpatch.dev/meshpatch/internal/engine/config"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// KeepClusterObjects removes what is meant for tools, which Argo CD would try to apply.
// It fails if the set then holds anything but objects, or none.
func KeepClusterObjects(set *manifest.Set) error {
	for _, r := range set.All() {
		id := r.Identity()
		if r.LocalConfig() || id.Group() == config.Group || id.Group() == "kustomize.config.k8s.io" || id.Kind == "Kptfile" {
			set.Remove(r)
		}
	}
	for _, file := range set.Files() {
		if err := refuseStrayDocuments(file); err != nil {
			return err
		}
	}
	if len(set.All()) == 0 {
		return errors.New("the Application has no cluster objects; Argo CD would prune all that it has deployed")
	}
	return nil
}

// refuseStrayDocuments does not drop them: one may be a deployed object with a misspelt key, which would be pruned.
func refuseStrayDocuments(file *manifest.File) error {
	roots, err := manifest.ParseFile(file.Path, file.Original())
	for _, root := range roots {
		if node.Text(root, "apiVersion") == "" || node.Text(root, "kind") == "" {
			return &manifest.Error{Path: file.Path, Line: root.Line, Cause: "this document is not a Kubernetes object; it needs apiVersion and kind"}
		}
	}
	return err
}
