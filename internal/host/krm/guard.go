package krm

import (
	"meshpatch.dev/meshpatch/internal/engine/config"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

const kustomizeID = "kustomize.config.k8s.io/id"

// RemoveGuards takes out the marker that fails a kustomize build in which meshpatch was skipped.
// Only kustomize's copy goes: kpt would delete the user's file.
func RemoveGuards(set *manifest.Set) {
	for _, r := range set.All() {
		if config.IsGuard(r) && r.Annotation(kustomizeID) != "" {
			set.Remove(r)
		}
	}
}
