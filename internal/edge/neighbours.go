package edge

import (
	"math"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/gateway"
	"meshpatch.dev/meshpatch/internal/manifest"
	"meshpatch.dev/meshpatch/internal/node"
)

var priorityRaised = fn.SharedRules.Add(fn.Rule{
	Code: "filter-priority-raised", Severity: fn.Info,
	Summary: "A generated EnvoyFilter got a `priority`, because another one inserts a filter at the same end of the gateway's chain.",
	Advice: "Istio 1.9 and 1.10 have no priority and go by creation time: " +
		"there, set `gateway.priority: 0` and create the generated filter last.",
})

var sharedLuaKey = fn.SharedRules.Add(fn.Rule{
	Code: "filter-shared-lua-key", Severity: fn.Warning,
	Summary: "The gateway has per-route Lua settings under the key `envoy.filters.http.lua`.",
	Effect: "Up to Istio 1.20 every Lua filter obeys that key, so on those routes " +
		"the generated filter is switched off, or runs that route's script in place of its own.",
	Advice: "From Istio 1.15, give the other Lua filter a name of its own and use it as the key. From 1.21 nothing needs doing.",
})

const (
	// rootNamespace is Istio's default for the namespace whose EnvoyFilters reach every proxy.
	rootNamespace = "istio-system"
	canonicalLua  = "envoy.filters.http.lua"
	// lastSharedKeyMinor is the last Istio whose Lua filters all read the canonical key.
	lastSharedKeyMinor = 20
)

// priority returns 0 unless the filter needs more to be applied after a rival: of two filters that
// insert at one end of the chain, the later gets that end, and without priority creation time decides.
func (f Filter) priority(pass *fn.Pass, s site) int {
	priority := 0
	var rival *manifest.Resource
	if slices.ContainsFunc(f.Patches, func(patch *node.Node) bool { return end(patch) != "" }) {
		for _, r := range s.neighbours(pass) {
			patches := slices.DeleteFunc(slices.Clone(node.Items(r.Root(), "spec", "configPatches")), func(patch *node.Node) bool {
				return !slices.Contains([]string{"", "ANY", "GATEWAY"}, node.Text(patch, "match", "context"))
			})
			s.reportSharedKey(pass, r, patches)
			theirs, _ := node.Number(r.Root(), "spec", "priority")
			if theirs >= priority && slices.ContainsFunc(patches, f.isRival) {
				priority, rival = min(theirs+1, math.MaxInt32), r
			}
		}
	}
	if f.Gateway != nil && f.Gateway.Priority != nil {
		return *f.Gateway.Priority
	}
	if rival != nil {
		pass.Report(priorityRaised, fn.At(rival, nil),
			"the generated filter gets priority %d, to be applied after this one; that needs Istio 1.11 or later", priority)
	}
	return priority
}

// isRival leaves out Istio's telemetry filters, which never answer a request.
func (f Filter) isRival(patch *node.Node) bool {
	name := node.Text(patch, "patch", "value", "name")
	if strings.HasPrefix(name, filterPrefix) || strings.HasPrefix(name, "istio.") || end(patch) == "" {
		return false
	}
	return slices.ContainsFunc(f.Patches, func(own *node.Node) bool { return end(own) == end(patch) })
}

// end returns "front" or "back" for a patch that inserts an HTTP filter at that end of the chain.
func end(patch *node.Node) string {
	if node.Text(patch, "applyTo") != "HTTP_FILTER" {
		return ""
	}
	anchor := node.Text(patch, "match", "listener", "filterChain", "filter", "subFilter", "name")
	switch operation := node.Text(patch, "patch", "operation"); {
	case operation == "INSERT_FIRST", operation == "INSERT_BEFORE" && anchor == "":
		return "front"
	case operation == "INSERT_BEFORE" && (anchor == router || anchor == "envoy.router"):
		return "back"
	default:
		return ""
	}
}

// neighbours returns the EnvoyFilters that may reach the site's pods.
func (s site) neighbours(pass *fn.Pass) []*manifest.Resource {
	var found []*manifest.Resource
	seen := map[[2]string]bool{}
	for _, set := range Inputs(pass) {
		for _, r := range set.Select(istioGroup, "EnvoyFilter") {
			key := [2]string{r.Namespace(), r.Name()}
			if !seen[key] && s.mayGet(r) {
				found = append(found, r)
			}
			seen[key] = true
		}
	}
	return found
}

func (s site) mayGet(r *manifest.Resource) bool {
	for key, value := range node.Fields(r.Root(), "spec", "workloadSelector", "labels") {
		if own, known := s.labels[key]; known && own != node.Text(value) {
			return false
		}
	}
	return r.Namespace() == rootNamespace || gateway.SameNamespace(r.Namespace(), s.namespace)
}

func (s site) reportSharedKey(pass *fn.Pass, r *manifest.Resource, patches []*node.Node) {
	if s.istioMinor > lastSharedKeyMinor {
		return
	}
	var key *node.Node
	node.Walk(node.List(patches...), func(n *node.Node) {
		for _, field := range []string{"typed_per_filter_config", "typedPerFilterConfig"} {
			if key == nil {
				key = node.Key(node.Get(n, field), canonicalLua)
			}
		}
	})
	if key != nil {
		pass.Report(sharedLuaKey, fn.At(r, key), "up to Istio 1.20 this entry also switches off or replaces the generated Lua filter "+
			"on its routes; if they are in its scope, key the entry by its own filter's name (Istio 1.15 and later)")
	}
}
