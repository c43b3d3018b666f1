// Package policy reads AuthorizationPolicies, RequestAuthentications and PeerAuthentications as istiod does.
// An Attachment tells which proxies each reaches.
package policy

import (
	"cmp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// Action is what an AuthorizationPolicy does with the requests that its rules match.
type Action string

// The values of spec.action.
const (
	Allow  Action = "ALLOW"
	Deny   Action = "DENY"
	Audit  Action = "AUDIT"
	Custom Action = "CUSTOM"
)

// Authorization is an AuthorizationPolicy.
type Authorization struct {
	*manifest.Resource
	Action Action
	// Provider holds the name of a CUSTOM policy's extension provider.
	Provider *node.Node
	// DryRun is true for a policy that enforces nothing.
	DryRun bool
	Rules  []Rule
}

// Rule matches a request that meets one of From, one of To, and When. An empty From or To takes any.
type Rule struct {
	Node     *node.Node
	From, To []Clause
	When     Clause
}

// Clause holds if all its conditions do.
type Clause []Condition

// Condition is one list of a source or an operation, or the values or the notValues of an item of when.
type Condition struct {
	Attribute Attribute
	// Negated is true if the attribute must have none of the values.
	Negated bool
	Values  []string
	// Name is the field's name or the item's key, as written. List holds the values. Item is the item of when, or nil.
	Name, List, Item *node.Node
}

// ActionOf needs no more of an AuthorizationPolicy than that field.
func ActionOf(r *manifest.Resource) Action {
	return cmp.Or(Action(node.Text(r.Root(), "spec", "action")), Allow)
}

// ReadAuthorization reads the resource as it is now. Like istiod, it leaves out a list that is empty.
func ReadAuthorization(r *manifest.Resource) *Authorization {
	spec := node.Get(r.Root(), "spec")
	a := &Authorization{Resource: r, Action: ActionOf(r), Provider: node.Get(spec, "provider", "name"), DryRun: IsDryRun(r)}
	for _, item := range node.Items(spec, "rules") {
		rule := Rule{Node: item, From: readClauses(item, "from", "source"), To: readClauses(item, "to", "operation")}
		for _, when := range node.Items(item, "when") {
			c := Condition{Attribute: Attribute(node.Text(when, "key")), Name: cmp.Or(node.Get(when, "key"), when), Item: when}
			rule.When = rule.When.with(c, node.Get(when, "values"))
			c.Negated = true
			rule.When = rule.When.with(c, node.Get(when, "notValues"))
		}
		a.Rules = append(a.Rules, rule)
	}
	return a
}

func readClauses(rule *node.Node, list, key string) []Clause {
	return lists.Map(node.Items(rule, list), func(item *node.Node) Clause { return readFields(node.Get(item, key)) })
}

func readFields(fields *node.Node) Clause {
	var clause Clause
	for name, list := range node.Fields(fields) {
		positive, negated := strings.CutPrefix(name, "not")
		if attribute, known := attributeOfField[strings.ToLower(positive)]; known {
			clause = clause.with(Condition{Attribute: attribute, Negated: negated, Name: node.Key(fields, name)}, list)
		}
	}
	return clause
}

func (clause Clause) with(c Condition, list *node.Node) Clause {
	c.List, c.Values = list, node.Texts(list)
	if len(c.Values) == 0 {
		return clause
	}
	return append(clause, c)
}

// Find returns the first condition on an attribute that is, or is not, negated.
func (clause Clause) Find(attribute Attribute, negated bool) (Condition, bool) {
	return lists.Find(clause, func(c Condition) bool { return c.Attribute == attribute && c.Negated == negated })
}

// Conditions lists those of From, To and When.
func (r Rule) Conditions() []Condition {
	return slices.Concat(slices.Concat(r.From...), slices.Concat(r.To...), r.When)
}

// Conditions lists those of every rule.
func (a *Authorization) Conditions() []Condition {
	return lists.FlatMap(a.Rules, Rule.Conditions)
}

// Authorizations returns the AuthorizationPolicies that may reach a workload, dry runs included.
func Authorizations(m *mesh.Mesh, w *mesh.Workload) []*Authorization {
	reaching := lists.Filter(Candidates(m, mesh.AuthorizationPolicy, w), func(a *Attachment) bool { return a.Reaches(w).Possible() })
	return lists.Map(reaching, func(a *Attachment) *Authorization { return ReadAuthorization(a.Resource) })
}
