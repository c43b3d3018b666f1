package envoyfilter

import (
	"slices"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// Context is a value of match.context: the traffic that a proxy's listeners and routes are for.
type Context string

// The contexts of EnvoyFilter.PatchContext.
const (
	Gateway         Context = "GATEWAY"
	SidecarInbound  Context = "SIDECAR_INBOUND"
	SidecarOutbound Context = "SIDECAR_OUTBOUND"
	Waypoint        Context = "WAYPOINT"
)

// NamespaceMetadata is the key of a proxy's metadata that holds its pod's namespace.
const NamespaceMetadata = "NAMESPACE"

// Proxy is one side of a workload's proxy, on one minor.
type Proxy struct {
	Workload *mesh.Workload
	Context  Context
	Minor    istio.Minor
}

// Applied is a patch that istiod may give a proxy.
type Applied struct {
	*Patch
	// Reaches is Yes or Unknown. It says nothing of the listeners, routes or clusters that the patch goes on to match.
	Reaches match.Answer
}

// HasContext reports whether the patch's match takes in the context.
func (p *Patch) HasContext(context Context) bool {
	return slices.Contains([]Context{"", "ANY", context}, p.Context())
}

// Reaches tells whether istiod gives the patch to the proxy, by namespace, selector, targetRefs, context and proxyVersion.
func (p *Patch) Reaches(proxy Proxy) match.Answer {
	if !p.ProxyVersion.Minors.Has(proxy.Minor) || !p.HasContext(proxy.Context) {
		return match.No
	}
	answer := p.Attachment.ReachesOn(proxy.Workload, proxy.Minor)
	if p.ProxyVersion.Partial || p.ProxyVersion.Err != nil {
		answer = min(answer, match.Unknown)
	}
	for key, value := range node.Fields(p.Match("proxy", "metadata")) {
		if key == NamespaceMetadata {
			answer = min(answer, match.SameNamespace(node.Text(value), proxy.Workload.Namespace))
		} else {
			answer = min(answer, match.Unknown)
		}
	}
	return answer
}

// PatchesOf returns the patches that may reach a proxy, in the order that istiod applies them.
func (s *Set) PatchesOf(proxy Proxy) []Applied {
	var applied []Applied
	for _, f := range s.filtersFor(proxy) {
		for _, p := range f.Patches {
			if answer := p.Reaches(proxy); answer.Possible() {
				applied = append(applied, Applied{p, answer})
			}
		}
	}
	return applied
}

// PatchesOnAnyMinor returns the patches that may reach one side of a workload's proxy on some minor of the set, each once.
func (s *Set) PatchesOnAnyMinor(w *mesh.Workload, context Context) []*Patch {
	applied := lists.FlatMap(s.Minors.List(), func(minor istio.Minor) []Applied { return s.PatchesOf(Proxy{w, context, minor}) })
	return lists.Unique(lists.Map(applied, func(a Applied) *Patch { return a.Patch }))
}
