package routing

import (
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// grant is one pair of a ReferenceGrant's from and to. The name is "" for every one.
type grant struct{ fromKind, fromNamespace, kind, namespace, name string }

func (c *checker) readGrants() map[grant]bool {
	all := map[grant]bool{}
	for _, r := range c.Mesh.Select(mesh.Kind{Group: gateway.APIGroup, Name: "ReferenceGrant"}) {
		for _, from := range node.Items(r.Root(), "spec", "from") {
			for _, to := range node.Items(r.Root(), "spec", "to") {
				all[grant{node.Text(from, "kind"), node.Text(from, "namespace"), node.Text(to, "kind"), r.Namespace(), node.Text(to, "name")}] = true
			}
		}
	}
	return all
}

// checkGrant is for a reference of the Gateway API to something that the input holds.
func (c *checker) checkGrant(harm string, r *manifest.Resource, at *node.Node, kind, namespace, name string) {
	if namespace == "" || r.Namespace() == "" || namespace == r.Namespace() || c.Mesh.IsPartial() {
		return
	}
	// A grant whose own namespace is unknown may be the one.
	for _, in := range []string{namespace, ""} {
		if c.grants()[grant{r.Kind(), r.Namespace(), kind, in, name}] || c.grants()[grant{r.Kind(), r.Namespace(), kind, in, ""}] {
			return
		}
	}
	c.reportUnresolved(c.Mesh.IsWhole() && !c.Mesh.PodsAreGenerated(namespace), r, at,
		"%s: no ReferenceGrant in %s lets a %s of %s name the %s %s; add one there", harm, namespace, r.Kind(), r.Namespace(), kind, name)
}
