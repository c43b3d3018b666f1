package fn

import (
	"cmp"
	"slices"

	"meshpatch.dev/meshpatch/internal/mesh"
)

// MeshDescriber is a Function whose config says something about the mesh, such as its Istio version.
// That holds for the other steps of its Pipeline too.
type MeshDescriber interface {
	Given() mesh.Given
}

// givenTo returns what holds for one step: what its own config says, or else the next step that says it, or else the last one before.
func givenTo(steps []Step, at int) mesh.Given {
	earlier := slices.Clone(steps[:at])
	slices.Reverse(earlier)
	var given mesh.Given
	for _, step := range slices.Concat(steps[at:], earlier) {
		if describer, ok := step.Config.(MeshDescriber); ok {
			said := describer.Given()
			given.Version, given.RootNamespace = cmp.Or(given.Version, said.Version), cmp.Or(given.RootNamespace, said.RootNamespace)
		}
	}
	return given
}
