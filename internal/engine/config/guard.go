package config

import "meshpatch.dev/meshpatch/internal/yaml/manifest"

const guardAnnotation = Group + "/guard"

// IsGuard reports whether a resource is the marker that fails a kustomize build in which meshpatch was skipped.
func IsGuard(r *manifest.Resource) bool {
	return r.Annotation(guardAnnotation) != ""
}
