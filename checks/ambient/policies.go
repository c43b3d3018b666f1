package ambient

import (
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/policy"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// checkPolicies follows convertAuthorizationPolicy in istiod, which writes what ztunnel enforces.
func (c checker) checkPolicies() {
	for _, r := range c.Mesh.Editable(c.Mesh.Select(mesh.AuthorizationPolicy)) {
		if p := policy.ReadAuthorization(r); !p.DryRun {
			c.checkAuthorization(p, policy.AttachmentOf(c.Mesh, r))
		}
	}
	for _, r := range c.Mesh.Editable(c.Mesh.Select(mesh.RequestAuthentication)) {
		a := policy.AttachmentOf(c.Mesh, r)
		c.checkTargets(authLost, a)
		if l, lost := c.lossOf(a); lost && !c.copiedToWaypoints(r, l) && len(policy.JWTRules(r)) > 0 {
			c.report(authLost, fn.At(r, node.Key(node.Get(r.Root(), "spec"), "jwtRules")), l, "tokens are not verified")
		}
	}
}

func (c checker) checkAuthorization(p *policy.Authorization, a *policy.Attachment) {
	if p.Action != policy.Audit {
		c.checkTargets(authLost, a)
	}
	l, lost := c.lossOf(a)
	if !lost {
		return
	}
	r := p.Resource
	action := fn.At(r, node.Get(r.Root(), "spec", "action"))
	switch {
	case p.Action == policy.Allow || p.Action == policy.Deny:
		if c.checkOnZtunnel(p, l) {
			c.checkCallers(p, l)
		}
	case c.copiedToWaypoints(r, l):
	case p.Action == policy.Custom:
		c.report(authLost, action, l, "the provider %s is not asked", node.Text(p.Provider))
	case p.Action == policy.Audit:
		c.report(configLost, action, l, "no request is audited")
	}
}

// checkOnZtunnel reports the first rule that lets more through, and the first that lets less. It returns false if it found either.
func (c checker) checkOnZtunnel(p *policy.Authorization, l loss) bool {
	reported := map[*fn.Rule]bool{}
	for _, item := range p.Rules {
		lost, dead := item.OnZtunnel(p.Action)
		if lost == nil {
			continue
		}
		rule, harm := trafficDenied, "denies connections whatever their requests"
		switch {
		case dead && p.Action == policy.Allow:
			harm = "allows nothing"
		case dead:
			rule, harm = authLost, "denies nothing"
		case p.Action == policy.Allow:
			rule, harm = authLost, "allows callers of every trust domain"
		}
		if !reported[rule] && (rule != authLost || !c.copiedToWaypoints(p.Resource, l)) {
			reported[rule] = true
			c.report(rule, fn.At(p.Resource, lost.Name), l, "this rule %s, because ztunnel cannot test %s", harm, lost.Name.Value)
		}
	}
	return len(reported) == 0
}
