package replaceenvoyfilters

import (
	"slices"

	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// keepDependents refuses each plan whose patch depends on one that stays, or is depended on by one.
func keepDependents(plans []*plan) {
	leaving := leavingWith(plans)
	for _, p := range plans {
		for _, other := range p.neighbours(p.reached) {
			if !leaving[other.Node] && p.filter != nil {
				p.checkAnchors(other)
			}
		}
		for _, companion := range p.companions {
			p.checkSharing(companion, leaving)
		}
		if p.purpose == accessLog {
			p.checkOnlyTelemetry(plans)
		}
	}
}

// leavingWith gives the nodes of the patches that the plans remove.
func leavingWith(plans []*plan) map[*node.Node]bool {
	leaving := map[*node.Node]bool{}
	for _, p := range plans {
		for _, patch := range append(p.companions, p.patch) {
			leaving[patch.Node] = true
		}
	}
	return leaving
}

func (p *plan) checkAnchors(staying *envoyfilter.Patch) {
	if staying.ApplyTo() != "HTTP_FILTER" {
		return
	}
	switch theirs, own := staying.CanonicalAnchor(), p.patch.CanonicalAnchor(); {
	case theirs == envoy.Canonical(envoy.HTTPFilter, p.patch.Inserts()):
		p.refuse(nil, "a patch that stays in %s is anchored on it, and would be skipped without it", staying.Resource)
	case own != "" && own == envoy.Canonical(envoy.HTTPFilter, node.Text(staying.Value(), "name")) && !staying.Merges():
		p.refuse(p.patch.Anchor(), "it is anchored on the filter %s, which stays in %s", own, staying.Resource)
	case theirs == "" && staying.Merges():
		p.refuse(nil, "a patch in %s merges into every HTTP filter", staying.Resource)
	case p.purpose == extAuthz && (theirs == envoy.ExtAuthzFilter || theirs == envoy.RBACFilter):
		p.refuse(nil, "a CUSTOM policy adds a filter %s at the front of the chain, and the patch that stays in %s would then apply to that one", theirs, staying.Resource)
	}
}

// checkSharing refuses to remove a companion that a staying patch may use too, on whatever workload.
func (p *plan) checkSharing(companion *envoyfilter.Patch, leaving map[*node.Node]bool) {
	name := node.Text(companion.Value(), "name")
	for _, other := range p.filters.Patches() {
		if leaving[other.Node] || !p.mayShareWorkload(companion, other) {
			continue
		}
		var uses bool
		switch companion.ApplyTo() {
		case "CLUSTER":
			uses = mentions(node.JSON(other.Node), name)
		case "EXTENSION_CONFIG":
			uses = other.Inserts() == name
		default:
			uses = p.obeys(other, companion)
		}
		if uses {
			p.refuse(nil, "it shares a patch of %s with one that stays in %s", companion.Resource, other.Resource)
		}
	}
}

// obeys reports whether a filter that one patch adds may read the per-route configs of another.
func (p *plan) obeys(adding, configuring *envoyfilter.Patch) bool {
	return slices.ContainsFunc(adding.HTTPFilters(), func(f *envoyfilter.HTTPFilter) bool {
		return slices.ContainsFunc(configuring.RouteConfigs(), func(c *envoyfilter.PerRouteConfig) bool { return p.isKeyOf(f.Name, f.Family, c.Key) })
	})
}

func (p *plan) mayShareWorkload(a, b *envoyfilter.Patch) bool {
	if !a.Workloads.Meets(b.Workloads) {
		return false
	}
	picked := b.Attachment.Picked()
	return len(picked) == 0 || len(b.Attachment.Selector) == 0 || slices.ContainsFunc(picked, func(w *mesh.Workload) bool {
		return a.Attachment.Reaches(w).Possible()
	})
}
