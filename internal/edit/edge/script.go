package edge

import (
	_ "embed"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/edit/header"
	"meshpatch.dev/meshpatch/internal/facts/lua"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/mesh/route"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

//go:embed scope.lua
var scopeFunctions string

const scopesOpening = "local scopes = {\n"

// ScopeScript returns Lua that defines in_scope(request headers) for the scopes.
// A filter must ask it on the request path, before the router rewrites the host and the path.
func ScopeScript(scopes []route.Scope) string {
	return scopesOpening + strings.Join(lists.Map(scopes, scopeLine), "") + "}\n\n" + scopeFunctions
}

func scopeLine(s route.Scope) string { return "  " + lua.Quote(s.String()) + ",\n" }

// StrictScopeScript is ScopeScript for a filter that a client may want to get around. It drops all that follows a colon in the host,
// since older Istios route "host:anything" as they route the host.
func StrictScopeScript(scopes []route.Scope) string {
	return strings.Replace(ScopeScript(scopes), `gsub(":%d*$", "")`, `gsub(":.*", "")`, 1)
}

// Scripts is generated filters, each as a set: of a script's lines, or of the keys that MutationKey gives.
type Scripts []map[string]bool

// MutationKey stands in Scripts for a change that is made without a script.
func MutationKey(change header.Change) string { return node.JSON(mutation(change)) }

// ScriptsOf returns those that configs of one kind generated.
func ScriptsOf(pass *fn.Pass, kind string) Scripts {
	var scripts Scripts
	for _, r := range pass.Select(mesh.EnvoyFilter.Group, mesh.EnvoyFilter.Name) {
		if !strings.HasPrefix(r.Annotation(fn.GeneratedBy), kind+"/") {
			continue
		}
		for _, patch := range node.Items(r.Root(), "spec", "configPatches") {
			lines := map[string]bool{}
			for _, script := range (&envoyfilter.Patch{Node: patch}).Scripts() {
				for line := range strings.Lines(script.Text) {
					lines[line] = true
				}
			}
			for _, item := range node.Items(patch, "patch", "value", "typed_config", "mutations", "response_mutations") {
				lines[node.JSON(item)] = true
			}
			scripts = append(scripts, lines)
		}
	}
	return scripts
}

// Cover reports whether, for each scope, a filter that has this line takes the scope in. One that lists no scopes takes in all.
func (s Scripts) Cover(line string, scopes []route.Scope) bool {
	return lists.All(scopes, func(scope route.Scope) bool {
		return slices.ContainsFunc(s, func(lines map[string]bool) bool {
			return lines[line] && (!lines[scopesOpening] ||
				slices.ContainsFunc(scope.Enclosing(), func(outer route.Scope) bool { return lines[scopeLine(outer)] }))
		})
	})
}
