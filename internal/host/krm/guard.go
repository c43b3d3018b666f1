package krm

import "meshpatch.dev/meshpatch/internal/yaml/manifest"

const (
	guardAnnotation = "meshpatch.dev/guard"
	kustomizeID     = "kustomize.config.k8s.io/id"
)

// IsGuard reports whether a resource is the marker.
func IsGuard(r *manifest.Resource) bool {
	return r.Mentions(guardAnnotation) && r.Annotation(guardAnnotation) != ""
}

// RemoveGuards takes out the marker that fails a kustomize build in which meshpatch was skipped.
// Only kustomize's copy goes: kpt would delete the user's file.
func RemoveGuards(set *manifest.Set) {
	for _, r := range set.All() {
		if IsGuard(r) && r.Annotation(kustomizeID) != "" {
			set.Remove(r)
		}
	}
}
