package routing

import (
	"fmt"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/edit/header"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/route"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// OverwrittenHeaderEdit is a set of response headers that someone wrote into routes that KServe or Knative generates.
// Other controllers are left out: they may have written the headers themselves.
type OverwrittenHeaderEdit struct {
	Place   fn.Place
	Owner   *route.Owner
	Changes []header.Change
	// Addresses is where the gateway serves the routes. It is empty if no gateway filter can take over.
	Addresses route.Addresses

	routes []*node.Node
}

// OverwrittenHeaderEdits returns those in the input, and those of the cluster snapshot that the input does not repeat.
func OverwrittenHeaderEdits(pass *fn.Pass) []*OverwrittenHeaderEdit {
	owners := route.NewOwners(pass.Mesh, pass.Live)
	var edits []*OverwrittenHeaderEdit
	reported := map[route.Key]bool{}
	for _, set := range []*manifest.Set{pass.Set, pass.Live} {
		for _, r := range route.Select(set, route.Kinds...) {
			if owner := owners.Of(r); owner != nil && owner.IsServing() && !reported[route.KeyOf(r)] {
				found := editsOf(pass, r, owner)
				reported[route.KeyOf(r)] = len(found) > 0
				edits = append(edits, found...)
			}
		}
	}
	return edits
}

// editsOf groups the routes that have the same headers.
func editsOf(pass *fn.Pass, r *manifest.Resource, owner *route.Owner) []*OverwrittenHeaderEdit {
	var edits []*OverwrittenHeaderEdit
	byChanges := map[string]*OverwrittenHeaderEdit{}
	for _, rule := range route.Rules(r) {
		blocks, fault := header.ReadRoute(rule, r.Kind() == route.HTTPRoute, header.Response)
		if fault != nil {
			fault.Report(pass, r)
			continue
		}
		entries := blocks.Entries()
		if len(entries) == 0 {
			continue
		}
		changes := lists.Unique(lists.Map(entries, header.Entry.Change))
		key := fmt.Sprintf("%#v", changes)
		if byChanges[key] == nil {
			byChanges[key] = &OverwrittenHeaderEdit{Place: fn.At(r, entries[0].Name), Owner: owner, Changes: changes}
			edits = append(edits, byChanges[key])
		}
		byChanges[key].routes = append(byChanges[key].routes, rule)
	}
	for _, edit := range edits {
		edit.Addresses, _ = route.AddressesOf(r, edit.routes)
	}
	return edits
}
