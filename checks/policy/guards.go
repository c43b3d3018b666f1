package policy

import (
	"cmp"
	"slices"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/policy"
	"meshpatch.dev/meshpatch/internal/mesh/route"
	"meshpatch.dev/meshpatch/internal/mesh/workload"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

// guard is what decides about the requests to one proxy. A waypoint has a further one for each service that a policy names.
type guard struct {
	*mesh.Workload
	// seen is false for a stand-in for pods that the input lacks.
	seen bool
	// policies holds those that reach the proxy for certain, and possible also those that may. Neither has dry runs.
	policies, possible []*policy.Authorization
	// tokens holds the rules of the RequestAuthentications that may reach it.
	tokens []policy.JWTRule
}

// withAction lists the policies of one action that reach the proxy for certain.
func (g *guard) withAction(action policy.Action) []*policy.Authorization {
	return lists.Filter(g.policies, func(p *policy.Authorization) bool { return p.Action == action })
}

// guardRule is a rule of one of a guard's policies.
type guardRule struct {
	policy.Rule
	of *policy.Authorization
	// sure is true if the policy reaches the proxy for certain.
	sure bool
}

func (g *guard) rules() []guardRule {
	var all []guardRule
	sure := lists.Set(g.policies)
	for _, p := range g.possible {
		for _, rule := range p.Rules {
			all = append(all, guardRule{rule, p, sure[p]})
		}
	}
	return all
}

// mayAllow reports whether one of the ALLOW rules may match some kind of request.
func mayAllow(rules []guardRule, matches func(policy.Rule) match.Answer) bool {
	return slices.ContainsFunc(rules, func(rule guardRule) bool { return rule.of.Action == policy.Allow && matches(rule.Rule).Possible() })
}

func (g *guard) String() string {
	if g.seen {
		return g.Workload.String()
	}
	return "the pods " + cmp.Or(g.Labels.String(), "of the namespace")
}

type guardKey struct {
	w       *mesh.Workload
	service string
}

// readGuards goes from each policy to its proxies, so that a workload without policies costs nothing. It returns the enforced policies.
func (c *checker) readGuards() (policies []*policy.Authorization) {
	c.guardsOf, c.own = map[*manifest.Resource][]*guard{}, map[*mesh.Workload]*guard{}
	byKey, parsed := map[guardKey]*guard{}, map[*manifest.Resource]*policy.Authorization{}
	add := func(g *guard, r *manifest.Resource, reaches match.Answer) {
		if p := parsed[r]; p == nil {
			g.tokens = append(g.tokens, policy.JWTRules(r)...)
		} else if !p.DryRun {
			g.possible = append(g.possible, p)
			if reaches == match.Yes {
				g.policies, c.guardsOf[r] = append(g.policies, p), append(c.guardsOf[r], g)
			}
		}
	}
	var unplaced []*policy.Attachment
	for _, r := range c.Mesh.Select(mesh.AuthorizationPolicy, mesh.RequestAuthentication) {
		if mesh.KindOf(r) == mesh.AuthorizationPolicy {
			parsed[r] = policy.ReadAuthorization(r)
			if !parsed[r].DryRun {
				policies = append(policies, parsed[r])
			}
		}
		a, placed := policy.AttachmentOf(c.Mesh, r), false
		for _, w := range a.Candidates() {
			reaches := a.Reaches(assumeSidecar(w))
			placed = placed || reaches == match.Yes || len(a.Targets) == 0 && w.SelectedBy(a.Selector) == match.Yes
			for _, service := range servicesAt(a, w, reaches) {
				key := guardKey{w, service}
				if byKey[key] == nil {
					byKey[key] = &guard{Workload: assumeSidecar(w), seen: true}
					c.guards = append(c.guards, byKey[key])
				}
				add(byKey[key], r, reaches)
			}
		}
		if !placed {
			unplaced = append(unplaced, a)
		}
	}
	for key, g := range byKey {
		if shared := byKey[guardKey{key.w, ""}]; key.service == "" {
			c.own[key.w] = g
		} else if shared != nil {
			g.policies, g.possible = append(g.policies, shared.policies...), append(g.possible, shared.possible...)
			g.tokens = append(g.tokens, shared.tokens...)
		}
	}
	for _, w := range c.standIns(unplaced) {
		g := &guard{Workload: w}
		c.guards = append(c.guards, g)
		for _, kind := range []mesh.Kind{mesh.AuthorizationPolicy, mesh.RequestAuthentication} {
			for _, p := range policy.Reaching(c.Mesh, kind, w) {
				add(g, p.Resource, p.Reaches)
			}
		}
	}
	return policies
}

// assumeSidecar is for pods whose namespace is not in the input. Without a sidecar their policies would do nothing at all.
func assumeSidecar(w *mesh.Workload) *mesh.Workload {
	if w.Proxy == workload.UnknownProxy {
		return mesh.WithSidecar(w)
	}
	return w
}

// servicesAt names the services of a waypoint that a policy is for, or gives "" alone for all that a proxy serves.
func servicesAt(a *policy.Attachment, w *mesh.Workload, reaches match.Answer) []string {
	switch {
	case !reaches.Possible():
		return nil
	case w.Proxy != workload.Waypoint || len(a.Targets) == 0 || !lists.All(a.Targets, policy.TargetRef.IsService):
		return []string{""}
	}
	return lists.Map(a.Targets, func(ref policy.TargetRef) string { return a.Namespace + " " + ref.String() })
}

// standIns gives one workload for each way in which the policies pick pods that the input lacks.
func (c *checker) standIns(unplaced []*policy.Attachment) []*mesh.Workload {
	var all []*mesh.Workload
	known := map[string]bool{}
	for _, a := range unplaced {
		w := a.StandIn(workload.Sidecar)
		if len(a.Targets) == 1 && a.Targets[0].Kind == mesh.KubernetesGateway {
			w.Namespace, w.Proxy, w.Labels = a.Namespace, workload.Gateway, match.Labels{workload.GatewayNameLabel: a.Targets[0].Name}
		} else if len(a.Targets) > 0 {
			continue
		}
		key := w.Namespace + " " + w.Labels.String()
		if known[key] {
			continue
		}
		if len(w.Labels) > 0 && len(c.model.Routes.SureServers(w)) > 0 {
			w.Proxy = workload.Gateway
		}
		known[key], all = true, append(all, w)
	}
	return all
}

// routesOf returns the HTTP routes of a gateway.
func (c *checker) routesOf(g *guard) []route.Binding {
	return lists.FlatMap(c.model.Routes.SureServers(g.Workload), c.model.Routes.On)
}
