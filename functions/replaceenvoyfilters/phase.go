package replaceenvoyfilters

import (
	"math"

	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// priorityStep leaves room for extensions that are added by hand.
const priorityStep = 10

func (p *plan) isExtension() bool {
	return p.kind == mesh.TrafficExtension || p.kind == mesh.WasmPlugin
}

// rankExtensions gives each extension the phase and priority that come nearest to its patch's place. compareChains judges the result.
func (j *job) rankExtensions(plans []*plan) {
	byPatch := map[*envoyfilter.Patch]*plan{}
	var proxies []envoyfilter.Proxy
	for _, p := range plans {
		if p.isExtension() {
			byPatch[p.patch], proxies = p, append(proxies, p.reached...)
			p.choosePhase()
			p.choosePriority()
		}
	}
	// Each sweep settles at least one more extension, unless two chains disagree.
	for range len(byPatch) {
		lowered := false
		for _, proxy := range proxies {
			lowered = lowerPriorities(j.chainOf(proxy).Filters, byPatch) || lowered
		}
		if !lowered {
			return
		}
	}
}

// choosePhase takes the phase that the anchor stands for, so that the filter also keeps its place among policies that are added later.
func (p *plan) choosePhase() {
	earliest, latest, meant := envoyfilter.BeforeJWT, envoyfilter.LastPhase, envoyfilter.BeforeJWT
	for _, proxy := range p.reached {
		chain := p.chainOf(proxy).Filters
		at := p.indexIn(chain)
		for i, f := range chain {
			r, isExtension := f.Rank()
			below, above := r.Phase, r.Phase
			switch {
			case isExtension:
			case f.Patch != nil:
				continue
			case f.Name == envoy.JWTFilter:
				below, above = envoyfilter.BeforeJWT, envoyfilter.BeforeRBAC
			case f.Name == envoy.RBACFilter && !isCustom(f):
				below, above = envoyfilter.BeforeRBAC, envoyfilter.AfterRBAC
			case i < at && f.Name == faultFilter:
				meant = envoyfilter.LastPhase
				continue
			case i < at && f.Name == "envoy.filters.http.grpc_stats", i > at && f.Name == p.patch.CanonicalAnchor() && !isCustom(f) && f.Name != metadataExchange:
				meant = max(meant, envoyfilter.AfterRBAC)
				continue
			default:
				continue
			}
			if i < at {
				earliest = max(earliest, above)
			} else {
				latest = min(latest, below)
			}
		}
	}
	if p.patch.CanonicalAnchor() == envoy.RBACFilter {
		meant = max(meant, envoyfilter.BeforeRBAC)
	}
	p.phase = min(max(meant, earliest), latest)
}

// choosePriority starts above the extensions that follow the filter today.
func (p *plan) choosePriority() {
	p.priority = 0
	for _, proxy := range p.reached {
		chain := p.chainOf(proxy).Filters
		for _, f := range chain[p.indexIn(chain):] {
			if r, isExtension := f.Rank(); isExtension && r.Phase == p.phase {
				p.priority = max(p.priority, min(r.Priority+priorityStep*priorityStep, math.MaxInt32))
			}
		}
	}
}

func lowerPriorities(chain []*envoyfilter.HTTPFilter, byPatch map[*envoyfilter.Patch]*plan) (lowered bool) {
	last := map[envoyfilter.Phase]int{}
	for _, f := range chain {
		r, isExtension := f.Rank()
		if p := byPatch[f.Patch]; p != nil {
			if above, has := last[p.phase]; has && p.priority >= above && above-priorityStep > math.MinInt32 {
				p.priority, lowered = above-priorityStep, true
			}
			r, isExtension = envoyfilter.Rank{Phase: p.phase, Priority: p.priority}, true
		}
		if isExtension {
			last[r.Phase] = r.Priority
		}
	}
	return lowered
}

// placeInChain gives the fields that say where an extension runs.
func (p *plan) placeInChain() []node.Pair {
	var ports, traffic *node.Node
	if p.port != 0 {
		ports = node.List(node.Map(node.Entry("number", node.Int(p.port))))
	}
	if ports != nil || p.mode() != "" {
		traffic = node.List(node.Map(node.Entry("mode", text(p.mode())), node.Entry("ports", ports)))
	}
	return []node.Pair{node.Entry("match", traffic), node.Entry("phase", text(p.phase.String())), node.Entry("priority", node.Int(p.priority))}
}
