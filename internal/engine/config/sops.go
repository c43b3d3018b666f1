package config

import (
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// sealed is a resource that SOPS has encrypted, as it was read. Its MAC covers the plain values too.
type sealed struct {
	resource *manifest.Resource
	place    fn.Place
	root     *node.Node
}

func sealedIn(set *manifest.Set) []sealed {
	var all []sealed
	for _, r := range set.All() {
		if r.Peek("sops", "mac") != nil {
			all = append(all, sealed{r, fn.At(r, nil), node.Clone(r.Root())})
		}
	}
	return all
}

// refuseEdits reports each of them that was changed or removed.
func refuseEdits(all []sealed, set *manifest.Set) fn.Findings {
	if len(all) == 0 {
		return nil
	}
	var findings fn.Findings
	present := map[*manifest.Resource]bool{}
	for _, r := range set.All() {
		present[r] = true
	}
	for _, s := range all {
		if !present[s.resource] || !node.Equal(s.root, s.resource.Root()) {
			findings = append(findings, fn.Refusal(s.place,
				"SOPS could no longer decrypt it after the change; decrypt the file, run meshpatch and encrypt it again"))
		}
	}
	return findings
}
