package trace

import (
	"strings"

	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// inflated points at the entry of helmCharts that a resource comes from, or at the list if its names do not tell which.
// Without helmCharts it names the kustomization.
func (k *kustomized) inflated(r *manifest.Resource) manifest.Origin {
	origin := manifest.Origin{Path: k.files.Name(k.root.File)}
	if r == nil {
		return origin
	}
	signs, longest := r.Name()+node.JSON(node.Get(r.Root(), "metadata", "labels")), -1
	for _, each := range k.root.Closure() {
		t := k.open(each.File)
		for _, document := range t.documents {
			entries := node.Items(document.Root(), "helmCharts")
			at := func(n *node.Node) manifest.Origin {
				return k.origin(sourceNode{fragment: &fragment{text: t, document: document}}, n.Line)
			}
			switch {
			case longest >= 0 || len(entries) == 0:
			case len(entries) == 1:
				origin, longest = at(entries[0]), 0
			default:
				origin, longest = at(node.Key(document.Root(), "helmCharts")), 0
			}
			for _, entry := range entries {
				for _, name := range []string{node.Text(entry, "releaseName"), node.Text(entry, "name")} {
					if len(name) > max(longest, 0) && strings.Contains(signs, name) {
						origin, longest = at(entry), len(name)
					}
				}
			}
		}
	}
	return origin
}
