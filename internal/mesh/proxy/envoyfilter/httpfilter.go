package envoyfilter

import (
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// HTTPFilter is one filter of an HTTP connection manager.
type HTTPFilter struct {
	Name string
	// Family is the canonical name of its type, or "" if that is unknown.
	Family string
	// Patch adds the filter. It is nil for one of Istio's own, and Policy is then the resource that calls for it, if one does.
	Patch  *Patch
	Policy *manifest.Resource
	// Node has the name and the typed_config, whose fields are in Config.
	Node, Config *node.Node
	// Present is, in a Chain, Yes or Unknown: the filter may be on some listeners only, or depend on what the input lacks.
	Present match.Answer
	// Merges is, in a Chain, the patches that merge into the filter.
	Merges []*Patch
	// RenamedBy is, in Chains, the MERGE that may give the filter another name. It is then listed under both.
	RenamedBy *Patch

	// needsPolicy is true, where an anchor is judged, for a filter that is there only with a policy that the input lacks.
	needsPolicy bool
	// alone is true for Istio's filter of policies that all have one action. It adds an RBAC filter for each, and a Chain shows them as one.
	alone bool
}

// Disabled reports whether the filter is off unless a route switches it on.
func (f *HTTPFilter) Disabled() bool { return node.IsTrue(f.Node, "disabled") }

// HTTPFilters returns the HTTP filters in the patch's value, at any depth.
func (p *Patch) HTTPFilters() []*HTTPFilter {
	var filters []*HTTPFilter
	p.Walk(func(o *envoy.Object) {
		if o.Message == envoy.HTTPFilter || o.Parent == nil && p.ApplyTo() == "EXTENSION_CONFIG" {
			filters = append(filters, p.ReadHTTPFilter(o.Node))
		}
	})
	return filters
}

// ReadHTTPFilter reads a filter that the patch's value holds.
func (p *Patch) ReadHTTPFilter(n *node.Node) *HTTPFilter {
	packed := envoy.ConfigIn(n)
	f := &HTTPFilter{Name: node.Text(n, "name"), Family: envoy.Family(packed.Name), Patch: p, Node: n, Config: packed.Body}
	// Old Envoys find a filter that has no type by its name.
	if canonical := envoy.Canonical(envoy.HTTPFilter, f.Name); packed.Name == "" && envoy.ConfigOf(canonical) != "" {
		f.Family, f.Config = canonical, envoy.Get(n, "config")
	}
	return f
}
