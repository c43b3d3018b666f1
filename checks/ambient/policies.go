package ambient

import (
	"slices"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/policy"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// checkPolicies follows convertAuthorizationPolicy in istiod, which writes what ztunnel enforces.
func (c checker) checkPolicies() {
	for _, r := range c.Mesh.Editable(c.Mesh.Select(mesh.AuthorizationPolicy)) {
		if p := policy.ReadAuthorization(r); !p.DryRun {
			c.checkAuthorization(p, c.Mesh.AttachmentOf(r))
		}
	}
	for _, r := range c.Mesh.Editable(c.Mesh.Select(mesh.RequestAuthentication)) {
		a := c.Mesh.AttachmentOf(r)
		c.checkTargets(authLost, a)
		if l, lost := c.lossOf(a); lost && c.copiedToWaypoints(r, l) {
			c.checkIngress(authLost, r, l)
		} else if lost && len(policy.JWTRules(r)) > 0 {
			c.report(authLost, fn.At(r, node.Key(node.Get(r.Root(), "spec"), "jwtRules")), l, len(a.Selector) == 0, "tokens are not verified")
		}
	}
}

func (c checker) checkAuthorization(p *policy.Authorization, a *mesh.Attachment) {
	if p.Action != policy.Audit {
		c.checkTargets(authLost, a)
	}
	l, lost := c.lossOf(a)
	if !lost {
		return
	}
	r, certain, conditions := p.Resource, len(a.Selector) == 0, p.Conditions()
	action := fn.At(r, node.Get(r.Root(), "spec", "action"))
	switch i := slices.IndexFunc(conditions, policy.Condition.NeedsProxy); {
	case i >= 0 && p.Action == policy.Allow:
		c.report(trafficDenied, fn.At(r, conditions[i].Name), l, certain, "this rule allows nothing, because ztunnel cannot test %s", conditions[i].Name.Value)
	case i >= 0 && p.Action == policy.Deny:
		c.report(trafficDenied, fn.At(r, conditions[i].Name), l, certain,
			"this rule denies connections whatever their requests, because ztunnel cannot test %s", conditions[i].Name.Value)
	case p.Action == policy.Allow || p.Action == policy.Deny:
		c.checkCallers(p, l)
	case c.copiedToWaypoints(r, l):
		if p.Action != policy.Audit {
			c.checkIngress(authLost, r, l)
		}
	case p.Action == policy.Custom:
		c.report(authLost, action, l, certain, "the provider %s is not asked", node.Text(p.Provider))
	case p.Action == policy.Audit:
		c.report(configLost, action, l, certain, "no request is audited")
	}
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
