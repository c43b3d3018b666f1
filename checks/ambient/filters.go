package ambient

import (
	"cmp"
	"slices"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/policy"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/mesh/workload"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// checkEnvoyFilters gives one finding for each EnvoyFilter, at its auth filter if it has one.
func (c checker) checkEnvoyFilters(filters *envoyfilter.Set) {
	for _, f := range filters.Filters {
		l, lost := c.lossOf(f.Attachment)
		forSidecars := lists.Filter(f.Patches, func(p *envoyfilter.Patch) bool {
			return p.Minors != 0 && (p.HasContext(envoyfilter.SidecarInbound) || p.HasContext(envoyfilter.SidecarOutbound))
		})
		if !lost || len(forSidecars) == 0 || !c.Mesh.InInput(f.Resource) {
			continue
		}
		certain := func(p *envoyfilter.Patch) bool { return l.certain || !p.HasContext(envoyfilter.Gateway) }
		if i := slices.IndexFunc(forSidecars, (*envoyfilter.Patch).AddsAuth); i >= 0 {
			p := forSidecars[i]
			c.report(authLost, fn.At(f.Resource, p.Node), loss{l.pods, certain(p)}, "the auth filter %s does not run", cmp.Or(node.Text(p.Value(), "name"), "of this patch"))
		} else {
			c.report(configLost, fn.At(f.Resource, forSidecars[0].Node), loss{l.pods, slices.ContainsFunc(forSidecars, certain)}, "this EnvoyFilter's patches do not apply")
		}
	}
}

func (c checker) checkExtensions() {
	for _, r := range c.Mesh.Editable(c.Mesh.Select(mesh.WasmPlugin, mesh.TrafficExtension)) {
		rule, a := configLost, policy.AttachmentOf(c.Mesh, r)
		if (&envoyfilter.HTTPFilter{Policy: r}).Authorizes() {
			rule = authLost
		}
		if l, lost := c.lossOf(a); lost && !c.copiedToWaypoints(r, l) {
			c.report(rule, fn.At(r, nil), l, "this extension does not run")
		}
		c.checkTargets(rule, a)
		c.checkWaypointMatch(rule, a)
	}
}

// checkWaypointMatch follows buildWaypointHTTPFilters in istiod, which asks for extensions as a server and without a port.
func (c checker) checkWaypointMatch(rule *fn.Rule, a *policy.Attachment) {
	spec := node.Get(a.Resource.Root(), "spec")
	if len(a.Targets) == 0 || slices.Contains(envoyfilter.ExtensionPorts(spec, envoyfilter.SidecarInbound), 0) {
		return
	}
	for _, w := range a.Picked() {
		if w.Proxy == workload.Waypoint {
			c.Report(rule, fn.At(a.Resource, node.Items(spec, "match")[0]), "the waypoint %s does not run this extension, since a match with ports or the mode CLIENT never holds there; remove it", w)
			return
		}
	}
}

// copiedToWaypoints reports whether the waypoint of each of the pods' Services has a resource that says the same.
func (c checker) copiedToWaypoints(r *manifest.Resource, l loss) bool {
	return len(l.pods) > 0 && lists.All(l.pods, func(w *mesh.Workload) bool {
		services := c.Mesh.ServicesOf(w)
		return len(services) > 0 && lists.All(services, func(s *manifest.Resource) bool { return c.hasCopy(r, s) })
	})
}

func (c checker) hasCopy(r, s *manifest.Resource) bool {
	waypoint := c.Mesh.WaypointOf(s)
	return waypoint != nil && slices.ContainsFunc(policy.Reaching(c.Mesh, mesh.KindOf(r), waypoint), func(other policy.Attached) bool {
		return policy.SaySame(r, other.Resource) && c.coversService(other.Resource, s)
	})
}

// coversService is for a resource that reaches the Service's waypoint, perhaps only for another Service.
func (c checker) coversService(r, s *manifest.Resource) bool {
	return slices.ContainsFunc(policy.AttachmentOf(c.Mesh, r).Targets, func(ref policy.TargetRef) bool {
		return ref.Kind == mesh.GatewayClass || ref.Kind == mesh.KubernetesGateway || ref.Name == s.Name() && r.Namespace() == s.Namespace()
	})
}
