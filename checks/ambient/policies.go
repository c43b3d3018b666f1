package ambient

import (
	"cmp"
	"slices"

	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// checkPolicies follows convertAuthorizationPolicy in istiod, which writes what ztunnel enforces.
func (c checker) checkPolicies() {
	for _, r := range c.Mesh.Editable(c.Mesh.Select(mesh.AuthorizationPolicy, mesh.RequestAuthentication)) {
		a, spec := c.Mesh.AttachmentOf(r), node.Get(r.Root(), "spec")
		if mesh.IsDryRun(r) {
			continue
		}
		action, certain := cmp.Or(node.Text(spec, "action"), "ALLOW"), len(a.Selector) == 0
		if action != "AUDIT" {
			c.checkTargets(authLost, a)
		}
		l, lost := c.lossOf(a)
		if !lost {
			continue
		}
		switch field := firstHTTPField(spec); {
		case field != nil && action == "ALLOW":
			c.report(trafficDenied, fn.At(r, field), l, certain, "this rule allows nothing, because ztunnel cannot test %s", field.Value)
		case field != nil && action == "DENY":
			c.report(trafficDenied, fn.At(r, field), l, certain, "this rule denies connections whatever their requests, because ztunnel cannot test %s", field.Value)
		case mesh.KindOf(r) == mesh.AuthorizationPolicy && (action == "ALLOW" || action == "DENY"):
			c.checkCallers(r, action, l)
		case c.copiedToWaypoints(r, l):
			if action != "AUDIT" {
				c.checkIngress(authLost, r, l)
			}
		case action == "CUSTOM":
			c.report(authLost, fn.At(r, node.Get(spec, "action")), l, certain, "the provider %s is not asked", node.Text(spec, "provider", "name"))
		case action == "AUDIT":
			c.report(configLost, fn.At(r, node.Get(spec, "action")), l, certain, "no request is audited")
		case len(node.Items(spec, "jwtRules")) > 0:
			c.report(authLost, fn.At(r, node.Key(spec, "jwtRules")), l, certain, "tokens are not verified")
		}
	}
}

// firstHTTPField returns the name of the first field or condition that only an HTTP proxy can test.
func firstHTTPField(spec *node.Node) *node.Node {
	for _, rule := range node.Items(spec, "rules") {
		for _, item := range slices.Concat(node.Items(rule, "from"), node.Items(rule, "to")) {
			fields := cmp.Or(node.Get(item, "source"), node.Get(item, "operation"))
			for name := range node.Fields(fields) {
				if slices.Contains(istio.WaypointOnlyFields, name) && len(node.Items(fields, name)) > 0 {
					return node.Key(fields, name)
				}
			}
		}
		for _, condition := range node.Items(rule, "when") {
			if key := node.Get(condition, "key"); key != nil && !slices.Contains(istio.ZtunnelConditions, key.Value) {
				return key
			}
		}
	}
	return nil
}

// checkTargets is for a resource that names a Service, which only that Service's waypoint acts on.
func (c checker) checkTargets(rule *fn.Rule, a *mesh.Attachment) {
	for _, ref := range a.Targets {
		if ref.Kind != mesh.ServiceKind {
			continue
		}
		for _, service := range c.Mesh.Named(mesh.ServiceKind, a.Namespace, ref.Name) {
			if c.needsWaypoint(service) && c.Mesh.Namespace(service.Namespace()).Known {
				c.Report(rule, fn.At(a.Resource, node.Key(node.Get(a.Resource.Root(), "spec"), "targetRefs")),
					"nothing enforces this, because %s has no waypoint", service)
			}
		}
	}
}

// needsWaypoint reports whether a Service is judged as ambient, and names no waypoint.
func (c checker) needsWaypoint(service *manifest.Resource) bool {
	ambient := c.isAmbient(service.Namespace())
	if selector := node.TextMap(service.Root(), "spec", "selector"); len(selector) > 0 && mesh.KindOf(service) == mesh.ServiceKind && !c.everywhere {
		if pods := c.Mesh.WorkloadsSelectedBy(service.Namespace(), selector); len(pods) > 0 {
			ambient = slices.ContainsFunc(pods, c.lacksSidecar)
		}
	}
	return ambient && !c.Mesh.NamesWaypoint(service.Namespace(), service.Labels())
}
