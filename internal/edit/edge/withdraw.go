package edge

import (
	"slices"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// Withdraw refuses to take away a generated HTTP filter that another EnvoyFilter names, as an anchor or a per-route key.
// istiod skips a patch whose anchor is missing, so an auth filter inserted there would be gone too.
func Withdraw(pass *fn.Pass, w fn.Withdrawal) {
	gone := lists.Set(lists.FlatMap(w.Before, insertedBy))
	// The cluster's generated filters are about to be replaced or pruned.
	filters := slices.DeleteFunc(pass.Mesh.Mentioning(filterPrefix, mesh.EnvoyFilter), func(r *manifest.Resource) bool {
		return !pass.Mesh.InInput(r) && r.Annotation(fn.GeneratedBy) != ""
	})
	for _, r := range filters {
		for _, name := range insertedBy(r.Root()) {
			delete(gone, name)
		}
	}
	// Ours name no filter but their own, which may now be an early header mutation.
	for _, r := range slices.DeleteFunc(filters, isEdgeFilter) {
		node.Walk(node.Get(r.Root(), "spec"), func(n *node.Node) {
			if gone[n.Value] {
				pass.Report(fn.StillUsed, fn.At(r, n), "this would stop applying, since the filter %s is no longer generated; name another filter, or generate it again", n.Value)
			}
		})
	}
}

func insertedBy(root *node.Node) []string {
	names := lists.Map(node.Items(root, "spec", "configPatches"), func(item *node.Node) string { return (&envoyfilter.Patch{Node: item}).Inserts() })
	return lists.Filter(names, func(name string) bool { return name != "" })
}
