package policy

import "slices"

// NeedsProxy reports whether istiod knows that ztunnel cannot test the condition.
// It follows httpSources, httpOperations and l4WhenAttributes in pilot/pkg/serviceregistry/ambient/authorization.go.
func (c Condition) NeedsProxy() bool {
	if c.Item != nil {
		return !slices.Contains([]Attribute{SourceIP, Namespace, Principal, DestinationIP, Port}, c.Attribute)
	}
	return slices.Contains([]Attribute{Host, Method, Path, RemoteIP, RequestPrincipal}, c.Attribute)
}

// OnZtunnel tells what becomes of a rule without a proxy. lost is the first condition that istiod leaves out, or nil.
// The rule is dead if it then matches nothing, and otherwise matches more than it says.
//
// It follows handleRule in istiod, and Authorization::matches in ztunnel's src/rbac.rs, where a clause without a field never holds.
func (r Rule) OnZtunnel(action Action) (lost *Condition, dead bool) {
	isLost := func(c Condition) bool { return c.NeedsProxy() || c.Attribute == TrustDomain }
	conditions := r.Conditions()
	first := slices.IndexFunc(conditions, isLost)
	if first < 0 {
		return nil, false
	}
	if i := slices.IndexFunc(conditions, Condition.NeedsProxy); i >= 0 && action == Allow {
		return &conditions[i], true
	}
	keepsField := func(clause Clause) bool {
		return slices.ContainsFunc(clause, func(c Condition) bool { return !isLost(c) })
	}
	for _, clauses := range [][]Clause{r.From, r.To} {
		// The requests of such a clause go unmatched, even where the rule has others.
		for _, clause := range clauses {
			if len(clause) > 0 && !keepsField(clause) {
				return &clause[0], true
			}
		}
	}
	if i := slices.IndexFunc(r.When, isLost); i >= 0 {
		return &r.When[i], true
	}
	return &conditions[first], false
}
