package spec

import (
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/functions/targetistio/internal/rewrite"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var priorityIgnored = rewrite.DeclareWithout(istio.PriorityOrders, fn.Rule{
	Code: "priority-ignored", Severity: fn.Error,
	Summary: "EnvoyFilters may apply in the wrong order: Istio 1.9 and 1.10 ignore `priority`.",
	Effect:  "They apply in the order of their creation: a filter may miss its anchor, or run before the one that it depends on.",
	Advice:  "Put the patches in one EnvoyFilter, in order.",
})

var (
	priorityIgnoredAlone = priorityIgnored.As(fn.Warning, "if no other EnvoyFilter in the input patches the same thing")
	priorityMayCrossRoot = priorityAcrossRoot.As(fn.Warning, "without `from`")
)

var priorityAcrossRoot = rewrite.Declare(istio.Always, fn.Rule{
	Code: "priority-across-namespaces", Severity: fn.Error,
	Summary: "Two EnvoyFilters swap their order at Istio 1.22.",
	Effect:  "Up to 1.21 one in the root namespace is applied first. From 1.22 `priority` decides, so filters can change places, or another MERGE can win.",
	Advice:  "Give the one in the root namespace the lower priority, or put both in one namespace.",
	Source:  istio.PrioritySpansRoot.Source,
})

func checkPriorities(j *rewrite.Job) {
	if !slices.ContainsFunc(j.EnvoyFilters.Filters, func(f *envoyfilter.Filter) bool { return f.Priority != 0 }) {
		return
	}
	near := envoyfilter.Indexes[*envoyfilter.Patch]{}
	for _, p := range j.EnvoyFilters.Patches() {
		near.Add(p.ApplyTo(), p.Scope, p)
	}
	for _, f := range j.Filters {
		var neighbors []*envoyfilter.Filter
		for _, p := range f.Patches {
			if f.InRoot() || f.Priority != 0 && p.Minors.Meets(priorityIgnored.Targets) {
				for _, other := range near[p.ApplyTo()].Meeting(p.Scope) {
					if other.Priority != f.Priority && dependsOnOrder(p, other) {
						neighbors = append(neighbors, other.Filter)
					}
				}
			}
		}
		checkPriority(f, neighbors)
	}
}

func checkPriority(f rewrite.Filter, neighbors []*envoyfilter.Filter) {
	key, target := node.Key(f.Spec, "priority"), f.Job.Target.Minors
	ignored := f.Priority != 0 && slices.ContainsFunc(f.Patches, func(p *envoyfilter.Patch) bool { return p.Minors.Meets(priorityIgnored.Targets) })
	switch {
	case ignored && len(neighbors) > 0:
		f.Report(priorityIgnored, key, "Istio %s has no priority, so this and %s would apply in the order of their creation; put their patches in one EnvoyFilter",
			target&priorityIgnored.Targets, neighbors[0].Resource)
	case ignored:
		f.Report(priorityIgnoredAlone, key, "Istio %s has no priority, which matters only if an EnvoyFilter outside the input patches the same",
			target&priorityIgnored.Targets)
	}
	differing := target &^ istio.PrioritySpansRoot.Set
	if f.From != 0 && !f.From.Meets(istio.PrioritySpansRoot.Set) {
		differing = target & istio.PrioritySpansRoot.Set
	}
	for _, neighbor := range neighbors {
		if f.InRoot() && !neighbor.InRoot() && neighbor.Resource.Namespace() != "" && neighbor.Priority < f.Priority && differing != 0 {
			rule := priorityAcrossRoot
			if f.From == 0 {
				rule = priorityMayCrossRoot
			}
			f.Report(rule, key, "this applies before %s up to Istio 1.21, and by priority after it from 1.22; "+
				"give it the lower priority, or put both in one namespace", neighbor.Resource)
			return
		}
	}
}

// dependsOnOrder reports whether two patches with one applyTo give another result when they are swapped.
func dependsOnOrder(p, other *envoyfilter.Patch) bool {
	if p.Merges() || other.Merges() {
		return p.Merges() && other.Merges() && clash(p.Value(), other.Value(), p.Message())
	}
	return strings.HasSuffix(p.ApplyTo(), "_FILTER") || p.ApplyTo() == "HTTP_ROUTE"
}

// clash reports whether merging two values of a message gives another result in the other order.
// A merge joins nested messages, but replaces an entry of a map whole, and one field of a oneof with another.
func clash(a, b *node.Node, message string) bool {
	if message == envoy.AnyType && envoy.Unpack(a).Name == envoy.Unpack(b).Name && !envoy.Unpack(a).Opaque {
		message = envoy.Unpack(a).Name
	}
	t := envoy.Lookup(message)
	if t == nil || message == envoy.AnyType || !node.IsMap(a) || !node.IsMap(b) {
		return differ(a, b)
	}
	return slices.ContainsFunc(t.Fields, func(field *envoy.Field) bool {
		ours, theirs := envoy.Get(a, field.Name), envoy.Get(b, field.Name)
		switch element, shape := field.Element(); {
		case ours == nil:
			return false
		case theirs == nil:
			return field.Oneof != "" && slices.ContainsFunc(t.Fields, func(other *envoy.Field) bool {
				return other.Oneof == field.Oneof && envoy.Get(b, other.Name) != nil
			})
		case shape == envoy.Map:
			for key, value := range node.Fields(ours) {
				if differ(value, node.Get(theirs, key)) {
					return true
				}
			}
			return false
		default:
			return clash(ours, theirs, element)
		}
	})
}

func differ(a, b *node.Node) bool { return a != nil && b != nil && !node.Equal(a, b) }
