package replaceenvoyfilters

import (
	"maps"
	"slices"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/mesh/route"
	"meshpatch.dev/meshpatch/internal/mesh/workload"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// readMatch refuses a patch that matches by anything but its context, its port and its anchor.
func (p *plan) readMatch() {
	for key := range node.Fields(p.patch.Spec) {
		if !slices.Contains([]string{"workloadSelector", "configPatches", "priority", "targetRefs"}, key) {
			p.refuse(node.Key(p.patch.Spec, key), "Istio does not read spec.%s, so the patch may not reach the pods that it was meant for", key)
		}
	}
	p.only(p.patch.Node, "apply_to", "match", "patch")
	p.only(node.Get(p.patch.Spec, "workloadSelector"), "labels")
	p.only(p.patch.Match(), "context", "proxy", "listener")
	p.only(p.patch.Match("proxy"), "proxy_version", "metadata")
	p.only(p.patch.Match("listener"), "port_number", "filter_chain")
	p.only(p.patch.Match("listener", "filter_chain"), "filter")
	p.only(p.patch.Match("listener", "filter_chain", "filter"), "name", "sub_filter")
	p.only(p.patch.Match("listener", "filter_chain", "filter", "sub_filter"), "name")
	if name := p.patch.Match("listener", "filter_chain", "filter", "name"); name != nil && name.Value != envoy.ConnectionManager {
		p.refuse(name, "the patch matches the network filter %s, and not %s; run TargetIstio first", name.Value, envoy.ConnectionManager)
	}
	if port := p.patch.Match("listener", "port_number"); port != nil {
		var isNumber bool
		if p.port, isNumber = node.Number(port); !isNumber || p.port < 0 || p.port > 65535 {
			p.refuse(port, "%s is not a port number", port.Value)
		}
	}
}

// place finds the proxies that the patch reaches, and how its replacement can pick the same ones.
func (p *plan) place() {
	a := p.patch.Attachment
	p.placements = []placement{{namespace: a.Namespace, selector: a.Selector}}
	if len(a.Targets) > 0 {
		p.placements[0].targets = node.Get(p.patch.Spec, "targetRefs")
	}
	var picked, sidecarless []*mesh.Workload
	for _, w := range a.Picked() {
		switch {
		case w.Ambient == match.Yes:
			sidecarless = append(sidecarless, w)
		case w.Proxy == workload.UnknownProxy:
			picked = append(picked, mesh.WithSidecar(w))
		default:
			picked = append(picked, w)
		}
	}
	p.reach(picked)
	switch onGateways := p.patch.Context() == envoyfilter.Gateway; {
	case len(p.reached) == 0 && len(sidecarless) > 0 && !onGateways:
		p.moveToWaypoint(sidecarless)
	case len(a.Targets) > 0:
	case onGateways && len(p.reached) > 0 && (len(a.Selector) == 0 || len(p.reached) < len(p.proxies)):
		p.narrowToGateways()
	case len(a.Selector) == 0 && onGateways:
		p.refuse(nil, "it has no selector and no gateway is in the input, so %s would reach sidecars too; add the gateway, or give --live", p.purpose.api)
	case len(a.Selector) == 0 || len(picked) == 0:
		p.reachUnseen(len(picked) == 0 && len(a.Selector) > 0)
	}
	if len(p.reached) == 0 {
		p.refuse(nil, "it applies to no proxy in the input, so a replacement cannot be compared with it; add its workload with -f or --live, or correct its match")
	}
	for _, w := range p.workloads() {
		if w.Proxy == workload.Waypoint {
			p.differs(atWaypoint, "on the waypoint %s it would no longer also see the HBONE tunnel's CONNECT requests", w)
			p.noPortAtWaypoint()
		}
	}
}

func (p *plan) reach(workloads []*mesh.Workload) {
	for _, w := range workloads {
		for _, proxy := range envoyfilter.ProxiesOf(w, p.minors) {
			if p.proxies = append(p.proxies, proxy); p.patch.Reaches(proxy).Possible() {
				p.reached = append(p.reached, proxy)
			}
		}
	}
}

// reachUnseen adds stand-ins for the pods that the input lacks.
func (p *plan) reachUnseen(bySelector bool) {
	a, context := p.patch.Attachment, p.patch.Context()
	if context != envoyfilter.Gateway {
		p.reach([]*mesh.Workload{a.StandIn(workload.Sidecar)})
	}
	if context == envoyfilter.Gateway || !bySelector && a.InRoot == match.Yes {
		p.reach([]*mesh.Workload{a.StandIn(workload.Gateway)})
	}
	// Only the mode SERVER, and no mode at all, mean the same as a context whatever proxy the pods run.
	if bySelector && (p.mode() == "CLIENT" || p.purpose == extAuthz) {
		p.differs(unseenWorkloads, "no pods with the labels %s are in the input, and %s reaches both gateways and sidecars that have them", a.Selector, p.purpose.api)
	}
}

// narrowToGateways is for the context GATEWAY, which none of Istio's APIs can tell from a sidecar's outbound side.
func (p *plan) narrowToGateways() {
	gateways, a := p.workloads(), p.patch.Attachment
	p.placements = nil
	for _, w := range gateways {
		selector := match.Labels{}
		maps.Copy(selector, p.selectorOf(w))
		if len(selector) == 0 {
			p.refuse(nil, "the input does not show which labels pick only the gateway %s", w)
		}
		maps.Copy(selector, a.Selector)
		at := placement{namespace: w.Namespace, selector: selector}
		if len(gateways) > 1 {
			at.suffix = w.Name
		}
		p.placements = append(p.placements, at)
	}
	for _, g := range route.UnseenGateways(p.view) {
		if max(a.InRoot, match.SameNamespace(a.Namespace, g.Resource.Namespace())).Possible() && g.Pods().SelectedBy(a.Selector).Possible() {
			p.refuse(nil, "the pods of the Gateway %s are not in the input, and would lose it; add them to the input or to --live", g.Title())
		}
	}
	p.differs(inputGatewaysOnly, "only the gateways in the input would keep it: any other would lose it, and a new one would not get it")
}

func (p *plan) selectorOf(w *mesh.Workload) match.Labels {
	if selector := node.TextMap(w.Resource.Root(), "spec", "selector", "matchLabels"); len(selector) > 0 {
		return selector
	}
	if g := p.gatewayOf(w); g != nil {
		return g.Selector
	}
	return nil
}

// moveToWaypoint is for pods in ambient mode. The plan is judged on the sidecar that they lack, and then attached to their Services.
func (p *plan) moveToWaypoint(pods []*mesh.Workload) {
	at := &p.placements[0]
	for _, w := range pods {
		services := p.view.ServicesOf(w)
		if len(services) == 0 || w.Namespace != at.namespace {
			p.refuse(nil, "%s is in ambient mode, and has no Service in the EnvoyFilter's namespace to attach a replacement to", w)
		}
		for _, s := range services {
			p.attachTo(s, w, pods)
		}
		p.reach([]*mesh.Workload{mesh.WithSidecar(w)})
	}
	if p.patch.Context() == envoyfilter.SidecarOutbound || p.filter == nil {
		p.refuse(nil, "its pods are in ambient mode, and only a filter on inbound requests can move to their waypoint")
	}
	p.noPortAtWaypoint()
	p.differs(atWaypoint, "%s is in ambient mode, where the patch does nothing; the replacement would run on its waypoint, "+
		"which ingress gateways skip unless the Service has the label %s", pods[0], mesh.IngressLabel)
}

func (p *plan) attachTo(s *manifest.Resource, w *mesh.Workload, pods []*mesh.Workload) {
	at, waypoint := &p.placements[0], p.view.WaypointOf(s)
	if use := p.view.WaypointUseOf(s.Namespace(), s.Labels()); use.Obstacle != "" {
		p.refuse(nil, "%s is in ambient mode, and a replacement would never run, because %s", w, use.Obstacle)
		return
	}
	if waypoint == nil {
		p.refuse(nil, "%s is in ambient mode, and %s uses no waypoint that is in the input", w, s)
		return
	}
	p.needs(istio.PolicyTargetRefs, "attaching to a Service")
	if p.purpose == extAuthz {
		p.refuseSecondProvider(waypoint)
	}
	for _, other := range p.view.WorkloadsSelectedBy(w.Namespace, route.SelectorOf(s)) {
		if !slices.Contains(pods, other) {
			p.refuse(nil, "%s also leads to %s, which the patch is not for", s, other)
		}
	}
	at.waypointOf = lists.AppendNew(at.waypointOf, s.Name())
}

// noPortAtWaypoint follows buildWaypointHTTPFilters in istiod, which looks extensions up without a port.
func (p *plan) noPortAtWaypoint() {
	if p.port != 0 {
		p.refuse(p.patch.Match("listener", "port_number"), "on a waypoint, a replacement that is limited to a port would never run")
	}
}
