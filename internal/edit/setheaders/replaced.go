package setheaders

import (
	"slices"
	"strings"
	"sync"

	"meshpatch.dev/meshpatch/internal/edit/edge"
	"meshpatch.dev/meshpatch/internal/edit/header"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/lua"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/mesh/route"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var valueReplaced = fn.SharedRules.Add(fn.Rule{
	Code: "headers-value-replaced", Severity: fn.Warning,
	Summary: "Clients no longer get the value that a route or a filter gives a header.",
	Effect:  "The gateway's filter has the last word on a response, so a stricter HSTS or CSP is replaced too.",
	Advice:  "Use `setIfAbsent` to keep the other value. If it is to go, delete it where it is set.",
})

// written is a response header that something else than this config sets. A computed value is "".
type written struct {
	place       fn.Place
	name, value string
}

// reportReplaced names each route and filter whose value of a response header the generated filter overwrites.
func (j job) reportReplaced(pass *fn.Pass, pods *edge.Pods, scopes []route.Scope) {
	if len(j.Set) == 0 || len(scopes) == 0 {
		return
	}
	type key struct {
		resource *manifest.Resource
		name     string
	}
	reported := map[key]bool{}
	routers := sync.OnceValue(func() []*manifest.Resource { return pods.Routers(pass, scopes) })
	for _, w := range slices.Concat(writtenByRoutes(pass), writtenByFilters(pass, pods)) {
		r := w.place.Resource
		at := slices.IndexFunc(j.changes, func(c header.Change) bool {
			return c.Action == header.Set && strings.EqualFold(c.Name, w.name) && c.Value != w.value
		})
		if at < 0 || reported[key{r, j.changes[at].Name}] || route.IsRoute(r) && !route.Read(r).IsDelegate() && !slices.Contains(routers(), r) {
			continue
		}
		reported[key{r, j.changes[at].Name}] = true
		pass.Report(valueReplaced, w.place, "%s would replace this value of %s with the config's; to keep it, use setIfAbsent in place of set",
			pods.Title, j.changes[at].Name)
	}
}

func writtenByRoutes(pass *fn.Pass) []written {
	var all []written
	for _, r := range pass.Mesh.Mentioning(string(header.Response), mesh.VirtualService, mesh.HTTPRoute) {
		for _, item := range route.Rules(r) {
			blocks, fault := header.ReadRoute(item, r.Kind() == route.HTTPRoute, header.Response)
			if fault != nil {
				continue // check reports it.
			}
			for _, entry := range blocks.Entries() {
				if entry.Action != header.Remove {
					value, _ := header.Unescape(entry.Value.Value)
					all = append(all, written{fn.At(r, entry.Name), entry.Name.Value, value})
				}
			}
		}
	}
	return all
}

func writtenByFilters(pass *fn.Pass, pods *edge.Pods) []written {
	var all []written
	for _, p := range pods.OtherPatches(pass) {
		all = append(all, writtenByScripts(p.Resource, p.Scripts())...)
		p.Walk(func(o *envoy.Object) {
			options := slices.Clone(node.Items(envoy.Get(o.Node, "response_headers_to_add")))
			for _, mutation := range node.Items(envoy.Get(o.Node, "response_mutations")) {
				options = append(options, node.Get(mutation, "append"))
			}
			for _, option := range options {
				value, _ := header.Unescape(node.Text(option, "header", "value"))
				all = append(all, written{fn.At(p.Resource, option), node.Text(option, "header", "key"), value})
			}
		})
	}
	for _, f := range pods.Extensions() {
		all = append(all, writtenByScripts(f.Policy, f.Scripts())...)
	}
	return all
}

func writtenByScripts(r *manifest.Resource, scripts []envoyfilter.Script) []written {
	var all []written
	for _, source := range scripts {
		script, err := lua.Parse(source.Text)
		if err != nil {
			continue // Envoy does not load it.
		}
		for _, edit := range script.ResponseEdits() {
			if edit.Method != "remove" {
				all = append(all, written{fn.InText(r, source.Node, edit.Line), edit.Name, edit.Value})
			}
		}
	}
	return all
}
