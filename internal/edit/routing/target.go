// Package routing finds the routes and services that a config aims at, and the addresses that its gateway filter has to cover.
package routing

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/route"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// Target picks resources of the input. A field that is left out matches everything.
type Target struct {
	Kind      string            `json:"kind,omitempty" enum:"VirtualService,HTTPRoute,InferenceService,Service" doc:"The kind; Service is a Knative Service. Omitted means any of them."`
	Name      string            `json:"name,omitempty" doc:"The resource's name."`
	Namespace string            `json:"namespace,omitempty" doc:"The resource's namespace."`
	Labels    map[string]string `json:"labels,omitempty" doc:"Labels that the resource must have."`
	Routes    []string          `json:"routes,omitempty" doc:"Names of routes of a VirtualService or rules of an HTTPRoute. Omitted means all."`
}

// ValidateTargets checks the list in a config's targets field.
func ValidateTargets(targets []Target) error {
	for i, target := range targets {
		field := fmt.Sprintf("targets[%d]", i)
		switch {
		case target.Kind != "" && !slices.Contains(route.AllKinds, target.Kind):
			return fn.Invalid(field+".kind", "%q is not one of %s", target.Kind, strings.Join(route.AllKinds, ", "))
		case len(target.Routes) > 0 && target.Kind != "" && !slices.Contains(route.Kinds, target.Kind):
			return fn.Invalid(field+".routes", "the routes generated for this kind have no names; narrow it with pathPrefix")
		case slices.Contains(target.Routes, ""):
			return fn.Invalid(field+".routes", "a route name cannot be empty")
		}
	}
	return nil
}

func (t Target) kinds() []string {
	switch {
	case t.Kind != "":
		return []string{t.Kind}
	case len(t.Routes) > 0:
		return route.Kinds
	default:
		return route.AllKinds
	}
}

func (t Target) matches(r *manifest.Resource) bool {
	if t.Name != "" && r.Name() != t.Name || t.Namespace != "" && r.Namespace() != t.Namespace {
		return false
	}
	return len(t.Labels) == 0 || match.Labels(r.Labels()).Includes(t.Labels)
}

func (t Target) String() string {
	text := strings.Join(t.kinds(), " or ")
	if t.Name != "" {
		text += " named " + t.Name
	}
	if t.Namespace != "" {
		text += " in namespace " + t.Namespace
	}
	for _, key := range slices.Sorted(maps.Keys(t.Labels)) {
		text += " with label " + key + "=" + t.Labels[key]
	}
	return text
}

// Match is a resource that a config aims at.
type Match struct {
	*manifest.Resource
	// RouteNames limits the match to some routes. Nil means all.
	RouteNames []string
}

// Has reports whether the match takes in one of its resource's routes. A nil match takes in none.
func (m *Match) Has(rule *node.Node) bool {
	return m != nil && (m.RouteNames == nil || slices.Contains(m.RouteNames, node.Text(rule, "name")))
}

// EveryRoute matches every VirtualService and HTTPRoute of the input.
func EveryRoute(pass *fn.Pass, optional bool) []*Match {
	resources := route.List(pass.Set, route.Kinds...)
	if len(resources) == 0 && !optional {
		pass.Report(fn.TargetMissing, fn.Place{}, "the input holds no VirtualService or HTTPRoute; "+
			"for generated routes set targets (kind InferenceService or Service) or hosts, or set optional: true")
	}
	return lists.Map(resources, func(r *manifest.Resource) *Match { return &Match{Resource: r} })
}

// Find returns what the targets match, each resource once. Unless optional, it reports an error
// for each target and each route name that matches nothing.
func Find(pass *fn.Pass, targets []Target, optional bool) []*Match {
	var matches []*Match
	known := map[*manifest.Resource]*Match{}
	for i, target := range targets {
		found := lists.Filter(route.List(pass.Set, target.kinds()...), target.matches)
		if !optional {
			target.reportMissing(pass, i, found)
		}
		for _, r := range found {
			wanted := &Match{Resource: r}
			if len(target.Routes) > 0 {
				wanted.RouteNames = target.Routes
				if !slices.ContainsFunc(route.Rules(r), wanted.Has) {
					continue
				}
			}
			switch earlier := known[r]; {
			case earlier == nil:
				known[r], matches = wanted, append(matches, wanted)
			case earlier.RouteNames == nil || wanted.RouteNames == nil:
				earlier.RouteNames = nil
			default:
				earlier.RouteNames = slices.Concat(earlier.RouteNames, wanted.RouteNames)
			}
		}
	}
	return matches
}

func (t Target) reportMissing(pass *fn.Pass, index int, found []*manifest.Resource) {
	if len(found) == 0 {
		hint := ""
		if t.Namespace != "" && pass.DefaultNamespace == "" {
			hint = " (a resource that names no namespace needs -n)"
		}
		pass.Report(fn.TargetMissing, fn.Place{},
			"targets[%d]: the input holds no %s%s; correct the target or set optional: true", index, t, hint)
		return
	}
	for _, name := range t.Routes {
		named := &Match{RouteNames: []string{name}}
		if !slices.ContainsFunc(found, func(r *manifest.Resource) bool { return slices.ContainsFunc(route.Rules(r), named.Has) }) {
			pass.Report(fn.TargetMissing, fn.At(found[0], nil),
				"targets[%d]: no %s has a route named %q; correct the name or set optional: true", index, t, name)
		}
	}
}
