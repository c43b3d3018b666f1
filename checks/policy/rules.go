package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/policy"
	"meshpatch.dev/meshpatch/internal/mesh/workload"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var unmatchable = rules.Add(fn.Rule{
	Code: "policy-rule-unmatchable", Severity: fn.Error,
	Summary: "A policy tests for something that no request can have.",
	Effect:  "In an ALLOW rule, or under `not` in a DENY rule, the callers that were meant get 403. Otherwise they get through.",
	Advice: "Write a principal as `TRUST-DOMAIN/ns/NAMESPACE/sa/ACCOUNT`, a port as the pod's, and an issuer as its " +
		"RequestAuthentication does. A `*` works only at one end of a value.",
	Symptoms: []string{`RBAC: access denied`, `rbac_access_denied`, `skipped invalid rule`},
})

var mayBeUnmatchable = unmatchable.As(fn.Warning, "if something outside the input could supply the value")

// placeholder matches what Flux, kustomize, a template or a plugin of Argo CD fills in.
var placeholder = lazy.NewRegexp(`\$[{(]|\{\{|<.+>`)

// nobody says why no request has a value.
type nobody struct {
	why    string
	proven bool
	// meant is the port that a Service's port leads to.
	meant string
}

func (c *checker) checkRules(p *policy.Authorization) {
	if !c.Mesh.InInput(p.Resource) || p.Action == policy.Audit {
		return
	}
	if len(p.Rules) == 0 && p.Action != policy.Allow {
		c.report(unmatchable, p.Resource, node.Get(p.Root(), "spec", "action"),
			"a %s policy without rules matches no request, so all get through; write rules: [{}] to match them all", p.Action)
	}
	for _, rule := range p.Rules {
		for _, source := range rule.From {
			c.checkSource(p, source)
		}
	}
	said := map[string]bool{}
	for _, condition := range p.Conditions() {
		for _, value := range node.Items(condition.List) {
			found := c.whyNobody(p, condition, value)
			if found.why == "" || said[found.why] || c.isRedundant(p, condition, value) {
				continue
			}
			said[found.why] = true
			c.report(either(found.proven, unmatchable, mayBeUnmatchable), p.Resource, value, "%s: %s", c.harm(p, condition), found.why)
		}
	}
}

// checkSource finds principals and namespaces that were meant as alternatives.
func (c *checker) checkSource(p *policy.Authorization, source policy.Clause) {
	principals, hasPrincipals := source.Find(policy.Principal, false)
	namespaces, hasNamespaces := source.Find(policy.Namespace, false)
	text := strings.Join(namespaces.Values, " ")
	mayFit := func(principal string) bool {
		return !wellFormedPrincipal().MatchString(principal) || placeholder().MatchString(principal) ||
			slices.Contains(namespaces.Values, strings.Split(principal, "/")[2])
	}
	if hasPrincipals && hasNamespaces && !strings.Contains(text, "*") && !placeholder().MatchString(text) && !slices.ContainsFunc(principals.Values, mayFit) {
		c.report(unmatchable, p.Resource, namespaces.Name, "%s: a caller has to meet every field of one source, "+
			"and none of its principals is in these namespaces; make them two items of from", c.harm(p, namespaces))
	}
}

// isRedundant reports whether another value of the list does what this one was meant to: "/a/*" beside "/a/**",
// or the pod's port beside the Service's.
func (c *checker) isRedundant(p *policy.Authorization, condition policy.Condition, value *node.Node) bool {
	return slices.ContainsFunc(node.Items(condition.List), func(other *node.Node) bool {
		if condition.Attribute == policy.Port {
			return c.whyNoPort(p, value.Value).meant == other.Value
		}
		return other != value && policy.Fits(other.Value, value.Value) && c.whyNobody(p, condition, other).why == ""
	})
}

// holds tells whether a condition holds for every request or for none, because nobody has any of its values.
func (c *checker) holds(p *policy.Authorization) func(policy.Condition) match.Answer {
	return func(condition policy.Condition) match.Answer {
		if slices.ContainsFunc(node.Items(condition.List), func(value *node.Node) bool { return c.whyNobody(p, condition, value).why == "" }) {
			return match.Unknown
		}
		return match.Is(condition.Negated)
	}
}

func (c *checker) harm(p *policy.Authorization, condition policy.Condition) string {
	switch {
	case condition.Item != nil && !condition.Attribute.IsKey() && p.Action != policy.Allow:
		return "the requests that this rule is meant for get through"
	case (p.Action == policy.Allow) == condition.Negated:
		return "the requests that this value is meant for get through"
	case p.Action == policy.Custom:
		return "the requests that this value should exempt are sent to the provider"
	}
	if guards := c.guardsOf[p.Resource]; len(guards) > 0 && guards[0].seen && c.deniesAll(guards[0], p) {
		return fmt.Sprintf("%s denies every request", guards[0])
	}
	return "the requests that this value is meant for get 403"
}

// deniesAll is for an ALLOW or a DENY policy of the guard.
func (c *checker) deniesAll(g *guard, p *policy.Authorization) bool {
	matches := func(p *policy.Authorization, wanted func(match.Answer) bool) bool {
		return slices.ContainsFunc(p.Rules, func(rule policy.Rule) bool { return wanted(rule.Matches(c.holds(p))) })
	}
	if p.Action == policy.Deny {
		return matches(p, func(answer match.Answer) bool { return answer == match.Yes })
	}
	return !slices.ContainsFunc(g.possible, func(other *policy.Authorization) bool {
		return other.Action == policy.Allow && matches(other, match.Answer.Possible)
	})
}

func (c *checker) whyNobody(p *policy.Authorization, condition policy.Condition, value *node.Node) nobody {
	attribute, text := condition.Attribute, node.Text(value)
	if placeholder().MatchString(text) || placeholder().MatchString(condition.Name.Value) {
		return nobody{}
	}
	if why := malformed(p.Action, condition, text); why != "" {
		return nobody{why: why, proven: true}
	}
	switch {
	case attribute.OfToken():
		return c.onEveryProxy(p, func(g *guard) nobody { return c.whyNoToken(g, p, attribute, text) })
	case attribute == policy.Port:
		return c.whyNoPort(p, text)
	case attribute.OfPeer():
		return cmp.Or(c.onEveryProxy(p, c.whyNoPeer), c.whyNoCaller(p, attribute, text))
	}
	return nobody{}
}

// onEveryProxy gives the first proxy's reason if each that the policy reaches has one.
// A policy for the whole mesh is also for workloads that the input lacks.
func (c *checker) onEveryProxy(p *policy.Authorization, why func(*guard) nobody) nobody {
	var first nobody
	if c.isOpenEnded(p) {
		return first
	}
	for _, g := range c.guardsOf[p.Resource] {
		found := why(g)
		if found.why == "" {
			return found
		}
		first = cmp.Or(first, found)
	}
	return first
}

func (c *checker) isOpenEnded(p *policy.Authorization) bool {
	return policy.AttachmentOf(c.Mesh, p.Resource).MayBeMeshWide() && !c.Mesh.IsWhole()
}

// whyNoPort finds a Service's port in place of the pod's. A waypoint sees the Service's.
func (c *checker) whyNoPort(p *policy.Authorization, text string) nobody {
	var found nobody
	number, _ := strconv.Atoi(text)
	if c.isOpenEnded(p) {
		return found
	}
	var pods []*mesh.Workload
	for _, g := range c.guardsOf[p.Resource] {
		// After a PROXY header a policy sees the load balancer's port.
		if g.Proxy == workload.Waypoint || !g.seen || g.Proxy == workload.Gateway && c.filters.TakesProxyProtocol(g.Workload) {
			return found
		}
		pods = append(pods, g.Workload)
	}
	// ztunnel sees the pod's port too.
	if a := policy.AttachmentOf(c.Mesh, p.Resource); len(a.Targets) == 0 {
		pods = append(pods, slices.DeleteFunc(a.Picked(), func(w *mesh.Workload) bool { return w.Ambient != match.Yes })...)
	}
	for _, w := range pods {
		target, mayBeOwn := c.targetOf(w, number)
		if mayBeOwn {
			return nobody{}
		}
		if target != 0 && found.why == "" {
			found = nobody{proven: true, meant: strconv.Itoa(target)}
			found.why = fmt.Sprintf("port %d is the Service's, and %s gets those connections on its targetPort; write %q", number, w, found.meant)
		}
	}
	return found
}

// targetOf gives the pods' port that a Service's port of this number leads to, or 0. mayBeOwn is true if the pods may have that number too.
func (c *checker) targetOf(w *mesh.Workload, number int) (target int, mayBeOwn bool) {
	mayBeOwn = w.DeclaresPort(number)
	for _, port := range c.model.Routes.ServicePorts(w) {
		mayBeOwn = mayBeOwn || port.PodPort == number || port.Number == number && port.PodPort == 0
		if port.Number == number {
			target = cmp.Or(target, port.PodPort)
		}
	}
	return target, mayBeOwn
}
