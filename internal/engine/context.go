package engine

import (
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/source/tree"
	"meshpatch.dev/meshpatch/internal/source/unit"
)

// controlPlaneWords are in the files of a unit that installs istiod, which gives the version and the mesh config.
var controlPlaneWords = []string{"app: istiod", "/pilot:", "install.istio.io/v1alpha1", "name: istiod\n"}

// contextFor returns the unchanged units that may bear on the changed ones. Rendering all would take as long as checking all.
func (t *Tree) contextFor() []*unit.Unit {
	if !slices.ContainsFunc(t.Units, func(u *unit.Unit) bool { return u.Unchanged }) {
		return nil
	}
	var words []string
	clusters := map[string]bool{}
	// A function may ask for any gateway or route, where a check of routes and policies needs only the control plane.
	if t.Mode == tree.Edit {
		return slices.DeleteFunc(slices.Clone(t.Units), func(u *unit.Unit) bool { return !u.Unchanged || u.Apart })
	}
	for _, u := range t.Units {
		if u.Unchanged {
			continue
		}
		for _, r := range u.Set.All() {
			switch group := r.Identity().Group(); {
			case mesh.KindOf(r) == mesh.EnvoyFilter || r.Kind() == "Gateway" || r.Mentions(fn.GeneratedBy) && r.Annotation(fn.GeneratedBy) != "":
				words, clusters[u.Cluster] = []string{"istio", "gateway.networking.k8s.io", "kind: Service\n"}, true
			case strings.HasSuffix(group, ".istio.io") || group == mesh.KubernetesGateway.Group || r.Kind() == "Service" && r.Mentions("gateway"):
				if clusters[u.Cluster] = true; words == nil {
					words = controlPlaneWords
				}
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(t.Units), func(u *unit.Unit) bool {
		return !u.Unchanged || u.Apart || !clusters[u.Cluster] || !t.Mentions(u, words...)
	})
}
