package plan

import (
	"slices"

	"sigs.k8s.io/kustomize/api/types"

	"meshpatch.dev/meshpatch/internal/source/deploy"
	"meshpatch.dev/meshpatch/internal/source/unit"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// This file follows an edit of a Flux Kustomization, or of its variables, to the unit that it deploys.

// maxVariableDepth is how many Flux Kustomizations may hand a value on.
const maxVariableDepth = 3

// inputsOf returns the files of a unit and of those that declare it or give its variables.
func inputsOf(u *unit.Unit, depth int) []string {
	paths := slices.Clone(u.Inputs)
	for _, from := range append([]unit.Object{{Unit: u.DeclaredIn}}, u.VariablesFrom...) {
		if from.Unit != nil && depth > 0 {
			paths = append(paths, inputsOf(from.Unit, depth-1)...)
		}
	}
	return paths
}

func readsAny(u *unit.Unit, contents map[string][]byte, depth int) bool {
	return slices.ContainsFunc(inputsOf(u, depth), func(path string) bool { return contents[path] != nil })
}

// redeclared returns a copy of a unit with the variables, patches and images that it gets once some files have new contents.
func (p *Planner) redeclared(u *unit.Unit, contents map[string][]byte, depth int) *unit.Unit {
	own := *u
	if depth == 0 || !isDeployedByFlux(u) {
		return &own
	}
	if u.Variables != nil {
		all := slices.Clone(u.VariablesFrom)
		for i, from := range all {
			all[i].Resource = p.reread(from, contents, depth-1)
		}
		own.Variables = deploy.Variables(all)
	}
	deployer := p.reread(unit.Object{Resource: u.Deployer, Unit: u.DeclaredIn}, contents, depth-1)
	own.Spec.Overrides = withNewValues(u.Spec.Overrides, u.Deployer.Peek("spec"), deployer.Peek("spec"))
	return &own
}

// reread returns an object as it is once some files have new contents.
func (p *Planner) reread(object unit.Object, contents map[string][]byte, depth int) *manifest.Resource {
	var text []byte
	switch u := object.Unit; {
	case object.Resource == nil:
	case u == nil || !u.NeedsRender():
		path, _ := p.Tree.Repository.Disk.Resolve(object.Resource.Path()) // Stdin is no file.
		text = contents[path]
	case readsAny(u, contents, depth):
		text, _ = p.Tree.Renderer.Afresh(p.redeclared(u, contents, depth), contents) // Then it stays as it is.
	}
	for _, r := range parseAll(text) {
		if r.Identity() == object.Resource.Identity() {
			return r
		}
	}
	return object.Resource
}

// withNewValues gives the patches and images that were made of one spec the values of another.
func withNewValues(k types.Kustomization, before, after *node.Node) types.Kustomization {
	k.Patches, k.Images = slices.Clone(k.Patches), slices.Clone(k.Images)
	follow := func(value *string, list string, i int, key string) {
		if old := node.Get(itemAt(node.Get(before, list), i), key); old != nil && old.Value == *value {
			*value = node.Text(itemAt(node.Get(after, list), i), key)
		}
	}
	for i := range k.Patches {
		follow(&k.Patches[i].Patch, "patches", i, "patch")
	}
	for i := range k.Images {
		follow(&k.Images[i].Name, "images", i, "name")
		follow(&k.Images[i].NewName, "images", i, "newName")
		follow(&k.Images[i].NewTag, "images", i, "newTag")
	}
	return k
}
