package replaceenvoyfilters

import (
	"fmt"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/policy"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

const (
	metadataExchange = "istio.metadata_exchange"
	faultFilter      = "envoy.filters.http.fault"
	corsFilter       = "envoy.filters.http.cors"
	grpcWebFilter    = "envoy.filters.http.grpc_web"
)

// filterKey is the same for a filter before and after the replacements, and for a patch's filter and its replacement.
type filterKey struct {
	patch     *node.Node
	extension *manifest.Resource
	name      string
}

// trial is the mesh as it would be with some plans carried out.
type trial struct {
	*job
	after      *envoyfilter.Set
	byPatch    map[*node.Node]*plan
	byResource map[*manifest.Resource]*plan
}

// compareChains carries the plans out on trial, and notes how each proxy's chain would differ.
func (j *job) compareChains(plans []*plan) {
	plans = slices.DeleteFunc(slices.Clone(plans), func(p *plan) bool { return p.filter == nil })
	j.rankExtensions(plans)
	t := &trial{job: j, byPatch: map[*node.Node]*plan{}, byResource: map[*manifest.Resource]*plan{}}
	for _, p := range plans {
		clear(p.inChain)
		t.byPatch[p.patch.Node] = p
		for _, at := range p.placements {
			at.waypointOf = nil
			root := p.resource(fmt.Sprintf("meshpatch-trial-%d", len(t.byResource)), at)
			// The EnvoyFilter may have its namespace from its unit, which the trial is not in.
			if at.namespace != "" {
				node.Set(node.Get(root, "metadata"), "namespace", node.String(at.namespace))
			}
			t.byResource[j.cluster.Add(root, nil)] = p
		}
	}
	t.after = envoyfilter.Read(j.readMesh(), j.minors)
	leaving := leavingWith(plans)
	for _, f := range t.after.Filters {
		f.Patches = slices.DeleteFunc(f.Patches, func(p *envoyfilter.Patch) bool { return leaving[p.Node] })
	}
	for _, proxy := range lists.Unique(lists.FlatMap(plans, func(p *plan) []envoyfilter.Proxy { return p.proxies })) {
		t.compare(proxy)
	}
	for r := range t.byResource {
		j.cluster.Remove(r)
	}
}

func isCustom(f *envoyfilter.HTTPFilter) bool {
	return f.Policy != nil && policy.ActionOf(f.Policy) == policy.Custom
}

func (t *trial) keyOf(f *envoyfilter.HTTPFilter) filterKey {
	_, isExtension := f.Rank()
	switch {
	case f.Patch != nil:
		return filterKey{patch: f.Patch.Node}
	case t.byResource[f.Policy] != nil:
		return filterKey{patch: t.byResource[f.Policy].patch.Node}
	case isExtension:
		return filterKey{extension: f.Policy}
	}
	return filterKey{name: f.Name}
}

// acting leaves out the RBAC filter of CUSTOM policies, which only tells their ext_authz filter whether to run.
func acting(chain envoyfilter.Chain) []*envoyfilter.HTTPFilter {
	return slices.DeleteFunc(slices.Clone(chain.Filters), func(f *envoyfilter.HTTPFilter) bool { return f.Name == envoy.RBACFilter && isCustom(f) })
}

func (t *trial) compare(proxy envoyfilter.Proxy) {
	before, after := acting(t.chainOf(proxy)), acting(t.after.ChainOf(proxy))
	was, will := map[filterKey]int{}, map[filterKey]int{}
	for i, f := range before {
		was[t.keyOf(f)] = i + 1
	}
	for i, f := range after {
		key := t.keyOf(f)
		if p := t.byPatch[key.patch]; p != nil && (was[key] == 0 || will[key] != 0) {
			p.refuse(nil, "%s would also run on %s of %s, where the patch does not", p.purpose.api, sideName(proxy), describe(proxy.Workload))
		}
		will[key] = i + 1
	}
	staying := func(chain []*envoyfilter.HTTPFilter) []filterKey {
		return lists.Filter(lists.Map(chain, t.keyOf), func(key filterKey) bool { return t.byPatch[key.patch] == nil })
	}
	othersMove := !slices.Equal(staying(before), staying(after))
	for i, f := range before {
		key := t.keyOf(f)
		switch p := t.byPatch[key.patch]; {
		case p == nil:
		case will[key] == 0 && p.purpose == extAuthz && slices.ContainsFunc(after, isCustom):
			p.refuse(nil, "%s has another ext_authz filter, and Istio denies every request to a workload with two CUSTOM providers", describe(proxy.Workload))
		case will[key] == 0 || after[will[key]-1].Present < f.Present:
			p.refuse(nil, "%s would not run on %s of %s, where the patch does", p.purpose.api, sideName(proxy), describe(proxy.Workload))
		case othersMove:
			p.refuse(nil, "other filters of %s would change their places, or come or go", describe(proxy.Workload))
		default:
			t.compareOrder(p, proxy, before, i, after, will)
		}
	}
}

func sideName(proxy envoyfilter.Proxy) string {
	return map[envoyfilter.Context]string{
		envoyfilter.Gateway: "the requests", envoyfilter.SidecarInbound: "the inbound requests", envoyfilter.SidecarOutbound: "the outbound requests",
	}[proxy.Context]
}

// compareOrder looks at each filter that the plan's filter would pass, or whose order with it is not settled.
func (t *trial) compareOrder(p *plan, proxy envoyfilter.Proxy, before []*envoyfilter.HTTPFilter, at int, after []*envoyfilter.HTTPFilter, will map[filterKey]int) {
	mine := will[filterKey{patch: p.patch.Node}]
	for i, other := range before {
		key := t.keyOf(other)
		theirs, moving := will[key], t.byPatch[key.patch]
		if i == at || theirs == 0 {
			continue
		}
		myRank, _ := after[mine-1].Rank()
		theirRank, isExtension := after[theirs-1].Rank()
		var change string
		switch {
		case i < at && mine < theirs:
			change = "it would run before %s, and runs after it today"
		// Of two filters that both move, the one that overtakes answers for it.
		case i > at && mine > theirs && moving == nil:
			change = "it would run after %s, and runs before it today"
		case leftToCreationTime(p.patch, other.Patch):
			change = "its order with %s depends today on which EnvoyFilter was created first"
		case p.isExtension() && isExtension && myRank == theirRank:
			change = "its order with %s would depend on which was created first"
		default:
			continue
		}
		if moving != nil {
			other = moving.filter
		}
		if name, shows := p.orderShows(other, proxy); shows {
			p.noteOrder(name, other, fmt.Sprintf("on %s "+change, describe(proxy.Workload), describeFilter(other)))
		}
	}
}

// noteOrder sets apart what is worse than another order: auth would judge one host or path, and the backend get another.
func (p *plan) noteOrder(name difference, other *envoyfilter.HTTPFilter, text string) {
	if p.exempts && other.RewritesTarget().Possible() {
		p.refuse(nil, "%s, which may rewrite the host or path by which a policy exempts a request", text)
	}
	if p.filter.Authorizes() && other.RewritesTarget() == match.Yes || other.Authorizes() && p.filter.RewritesTarget() == match.Yes {
		name = authRewrite
		text += ", and one of the two rewrites the host, path or method that the other judges"
	}
	p.inChain.add(name, describeFilter(other), text)
}

func leftToCreationTime(a, b *envoyfilter.Patch) bool {
	if b == nil || a.Before(b) || b.Before(a) {
		return false
	}
	return a.Slot() == b.Slot() || a.CanonicalAnchor() == b.Inserts() || b.CanonicalAnchor() == a.Inserts()
}

// orderShows reports whether a request can tell which of the two filters runs first.
func (p *plan) orderShows(other *envoyfilter.HTTPFilter, proxy envoyfilter.Proxy) (difference, bool) {
	name := filterOrder
	if p.filter.Authorizes() || other.Authorizes() {
		name = authOrder
	}
	own := other.Patch == nil && other.Policy == nil
	switch {
	case other.Patch != nil && other.Patch.Port() != 0 && p.port != 0 && other.Patch.Port() != p.port:
		return name, false
	case own && other.Name == metadataExchange:
		return name, strings.Contains(strings.ToLower(node.JSON(p.filter.Node)), "x-envoy-peer-metadata")
	case other.OnlyObserves():
		return name, false
	case own && other.Name == corsFilter:
		return corsOrder, p.routesUse(proxy, corsFilter, "corsPolicy", "cors")
	case own && other.Name == faultFilter:
		return name, p.routesUse(proxy, faultFilter, "fault")
	case own && other.Name == grpcWebFilter:
		return name, p.speaksGRPCWeb(proxy)
	case own && other.Name == envoy.IstioAuthn:
		// It only copies what the JWT filter and mTLS found into metadata.
		return name, strings.Contains(node.JSON(p.filter.Node), envoy.IstioAuthn)
	}
	return name, name == authOrder || !takeTurns(p.filter, other)
}

// takeTurns reports whether one script only sees requests and the other only responses.
func takeTurns(a, b *envoyfilter.HTTPFilter) bool {
	first, second := a.LuaScript(), b.LuaScript()
	if first == nil || second == nil || len(b.Merges) > 0 || envoy.Get(b.Config, "source_codes") != nil {
		return false
	}
	_, firstHides := first.Unembeddable()
	_, secondHides := second.Unembeddable()
	firstRequest, firstResponse := first.Hooks()
	secondRequest, secondResponse := second.Hooks()
	meet := firstRequest && secondRequest || firstResponse && secondResponse
	return !firstHides && !secondHides && !meet && !hasPerRouteScripts(b)
}

func hasPerRouteScripts(f *envoyfilter.HTTPFilter) bool {
	return f.Patch != nil && len(envoyfilter.PerRouteConfigs(f.Patch.Set.Patches(), f.Name)) > 0
}

func describeFilter(f *envoyfilter.HTTPFilter) string {
	switch _, isExtension := f.Rank(); {
	case f.Patch != nil:
		return fmt.Sprintf("the filter %s of %s", f.Name, f.Patch.Resource)
	case isExtension:
		return f.Policy.String()
	case f.Policy != nil && mesh.KindOf(f.Policy) == mesh.RequestAuthentication:
		return "the JWT check of " + f.Policy.String()
	case f.Policy != nil:
		return "the check of " + f.Policy.String()
	}
	return "Istio's filter " + f.Name
}
