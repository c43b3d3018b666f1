package values

import (
	"meshpatch.dev/meshpatch/functions/targetistio/internal/rewrite"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// The checks here are for values that fit Envoy's API, and that Envoy rejects all the same.

func checkFilter(p rewrite.Patch, o *envoy.Object) {
	if node.Text(o.Node, "name") == "" && (o.Parent != nil || !p.Merges()) {
		p.Report(rewrite.ValueMalformed, o.Node, "Envoy rejects a filter without a name")
	}
	packed := envoy.ConfigIn(o.Node)
	if family := envoy.Family(packed.Name); family != "" && packed.Name == envoy.RouteConfigOf(family) && packed.Name != envoy.ConfigOf(family) {
		p.Report(rewrite.ValueMalformed, packed.URL, "this is the type of a per-route entry; the filter takes %s", envoy.ConfigOf(family))
	}
}
