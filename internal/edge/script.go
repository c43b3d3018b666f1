package edge

import (
	_ "embed"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/envoyfilter"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/lua"
	"meshpatch.dev/meshpatch/internal/node"
	"meshpatch.dev/meshpatch/internal/routing"
)

//go:embed scope.lua
var scopeFunctions string

// ScopeScript returns Lua that defines in_scope(request headers) for the scopes.
// A filter must ask it on the request path, before the router rewrites the host and the path.
func ScopeScript(scopes []routing.Scope) string {
	var script strings.Builder
	script.WriteString("local scopes = {\n")
	for _, scope := range scopes {
		script.WriteString(scopeLine(scope))
	}
	return script.String() + "}\n\n" + scopeFunctions
}

func scopeLine(s routing.Scope) string { return "  " + lua.Quote(s.String()) + ",\n" }

// Scripts is generated scripts, each as the set of its lines.
type Scripts []map[string]bool

// ScriptsOf returns those that configs of one kind generated.
func ScriptsOf(pass *fn.Pass, kind string) Scripts {
	var scripts Scripts
	for _, r := range pass.Select(istioGroup, "EnvoyFilter") {
		if !strings.HasPrefix(r.Annotation(fn.GeneratedBy), kind+"/") {
			continue
		}
		for _, patch := range node.Items(r.Root(), "spec", "configPatches") {
			for _, script := range (&envoyfilter.Patch{Node: patch}).Scripts() {
				lines := map[string]bool{}
				for line := range strings.Lines(script.Text) {
					lines[line] = true
				}
				scripts = append(scripts, lines)
			}
		}
	}
	return scripts
}

// Cover reports whether, for each scope, a script that has this line takes the scope in.
func (s Scripts) Cover(line string, scopes []routing.Scope) bool {
	for _, scope := range scopes {
		covers := func(lines map[string]bool) bool {
			return lines[line] && slices.ContainsFunc(scope.Enclosing(), func(outer routing.Scope) bool { return lines[scopeLine(outer)] })
		}
		if !slices.ContainsFunc(s, covers) {
			return false
		}
	}
	return true
}
