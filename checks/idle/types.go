package idle

import (
	"cmp"
	"fmt"
	"slices"

	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var typeMismatched = rules.Add(fn.Rule{
	Code: "merge-type-mismatch", Severity: fn.Error,
	Summary:  "A MERGE has a config of another type than the filter that it matches.",
	Effect:   "istiod cannot merge the two. Recent versions give up patching that proxy's listeners, so other EnvoyFilters are lost too.",
	Advice:   "Name the filter in the match, and give the value that filter's own `@type`. To add a filter, use `INSERT_BEFORE`.",
	Symptoms: []string{`descriptor mismatch`, `listeners patch caused panic`},
})

// typeOf names the message in a filter's typed_config as istiod sees it, which does not look into a TypedStruct.
func typeOf(filter *node.Node) string {
	name := envoy.TypeName(node.Text(envoy.Get(filter, "typed_config"), "@type"))
	return cmp.Or(envoy.Successor(name), name)
}

// checkMergedType returns false if a MERGE into a filter cannot be carried out.
func (c *checker) checkMergedType(p *envoyfilter.Patch) bool {
	own := typeOf(p.Value())
	if own == "" || p.ApplyTo() != "HTTP_FILTER" && p.ApplyTo() != "NETWORK_FILTER" {
		return true
	}
	at, failing := node.Get(envoy.Get(p.Value(), "typed_config"), "@type"), istio.Set(0)
	if p.CanonicalAnchor() == "" {
		why := c.whyEveryFilterDiffers(p)
		if why != "" {
			c.report(typeMismatched, p.Filter, at, "%s", why).On(p.Minors &^ istio.V2TypesAdmitted.Set)
		}
		return why == ""
	}
	var why string
	for _, a := range c.chains().Anchorings(p) {
		if types := typesOfAnchor(p, a); len(types) > 0 && !slices.Contains(types, own) {
			failing |= a.Minors
			why = fmt.Sprintf("%s has a config of the type %s, so istiod cannot merge %s into it", p.CanonicalAnchor(), types[0], own)
		}
	}
	if failing != 0 {
		c.report(typeMismatched, p.Filter, at, "%s", why).On(failing)
	}
	return failing != p.Minors
}

// typesOfAnchor returns nothing if one of the types that the filter may have is unknown.
func typesOfAnchor(p *envoyfilter.Patch, a envoyfilter.Anchoring) []string {
	var types []string
	name := p.CanonicalAnchor()
	if name == envoy.ConnectionManager || name == envoy.TCPProxy || envoyfilter.IstioMayAdd(name) {
		types = append(types, envoy.ConfigOf(name))
	}
	for _, other := range a.Suppliers() {
		switch {
		case other.ApplyTo() != p.ApplyTo():
			return nil
		case !other.Merges():
			types = append(types, typeOf(other.Value()))
		}
	}
	if slices.Contains(types, "") {
		return nil
	}
	return types
}

// whyEveryFilterDiffers is for a MERGE that names no filter. Older versions read the value as each filter's own type.
func (c *checker) whyEveryFilterDiffers(p *envoyfilter.Patch) string {
	if p.Minors.Within(istio.V2TypesAdmitted.Set) || !c.versionKnown {
		return ""
	}
	if p.ApplyTo() == "HTTP_FILTER" {
		return "without a subFilter this MERGE goes into every HTTP filter, and istiod fails on the first of another type; name the filter"
	}
	narrowed := p.Match("listener", "port_number") != nil || p.Match("listener", "name") != nil || p.Match("listener", "filter_chain") != nil
	if r := c.reachOf(p); narrowed || p.HasContext(envoyfilter.Gateway) && len(r.In(envoyfilter.SidecarInbound)) == 0 || !givesTo(p, false) {
		return ""
	}
	return "without a filter's name this MERGE goes into every network filter of a sidecar, and istiod fails on the first of another type; name the filter"
}
