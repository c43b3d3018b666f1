package kinds

import (
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/functions/targetistio/internal/rewrite"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var legacyHeaders = rewrite.Declare(istio.Always, fn.Rule{
	Code: "virtual-service-legacy", Severity: fn.Info, Unfixed: fn.Error,
	Summary:  "A VirtualService's header changes are lost: Istio 1.5 removed the field.",
	Effect:   "The resource is rejected, or the field is pruned and the headers are not changed.",
	Advice:   "Run `target-istio`, which moves `appendHeaders` and the like under `headers`, and removes `websocketUpgrade`.",
	Symptoms: []string{`unknown field \S*((append|remove)(Request|Response)?Headers|websocketUpgrade)`},
})

var legacyHeaderTwice = rewrite.Declare(istio.Always, fn.Rule{
	Code: "virtual-service-legacy-refused", Severity: fn.Error,
	Summary: "One of two values for a header would be lost.",
	Effect:  "The route adds it through both a removed field and `headers`, which can hold only one value.",
	Advice:  "Keep one value, or join the two with a comma.",
})

var legacyHeaderFields = []struct{ name, direction, action string }{
	{"appendHeaders", "request", "add"},
	{"appendRequestHeaders", "request", "add"},
	{"appendResponseHeaders", "response", "add"},
	{"removeRequestHeaders", "request", "remove"},
	{"removeResponseHeaders", "response", "remove"},
}

const networking, websocketUpgrade = "networking.istio.io", "websocketUpgrade"

func portVirtualServices(j *rewrite.Job) {
	for _, r := range j.All() {
		if !r.Is(networking, "VirtualService") || !r.Mentions("Headers") && !r.Mentions(websocketUpgrade) || r.LocalConfig() {
			continue
		}
		for _, route := range node.Items(r.Root(), "spec", "http") {
			if key := node.Key(route, websocketUpgrade); key != nil {
				j.Report(legacyHeaders, fn.At(r, key), "Istio 1.5 removed %s", websocketUpgrade).Changed("removed it, as upgrades are always allowed")
				node.Delete(route, websocketUpgrade)
			}
			for _, each := range append([]*node.Node{route}, node.Items(route, "route")...) {
				moveLegacyHeaders(j, r, each)
			}
		}
	}
}

func moveLegacyHeaders(j *rewrite.Job, r *manifest.Resource, route *node.Node) {
	for _, field := range legacyHeaderFields {
		old := node.Get(route, field.name)
		if old == nil {
			continue
		}
		at, ensure := fn.At(r, node.Key(route, field.name)), node.EnsureMap
		if field.action == "remove" {
			ensure = node.EnsureList
		}
		if !node.IsNull(old) {
			j.Explained[node.Key(route, field.name)] = istio.Always
			current, err := ensure(route, "headers", field.direction, field.action)
			if err != nil || current.Kind != old.Kind {
				j.Report(rewrite.Malformed, at, "%s is %s, and cannot be joined with headers.%s.%s", field.name, node.Describe(old), field.direction, field.action)
				continue
			}
			if twice := joinHeaders(current, old); twice != "" {
				j.Report(legacyHeaderTwice, at, "Istio 1.5 removed %s, and headers.%s.add has %s already; keep one value", field.name, field.direction, twice)
				continue
			}
		}
		j.Report(legacyHeaders, at, "Istio 1.5 removed %s", field.name).Changed("it is now headers.%s.%s", field.direction, field.action)
		node.Delete(route, field.name)
	}
}

// joinHeaders adds the old names to a list, or the old entries to a map. It returns a name that the map has already.
func joinHeaders(current, old *node.Node) string {
	for _, name := range node.Items(old) {
		if !slices.ContainsFunc(node.Texts(current), func(known string) bool { return strings.EqualFold(known, name.Value) }) {
			node.Append(current, name)
		}
	}
	for name, value := range node.Fields(old) {
		for known := range node.Fields(current) {
			if strings.EqualFold(known, name) {
				return name
			}
		}
		current.Content = append(current.Content, node.Key(old, name), value)
	}
	return ""
}
