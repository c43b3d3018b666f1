package rewriteauthredirects

import (
	"slices"

	"meshpatch.dev/meshpatch/internal/edit/edge"
	"meshpatch.dev/meshpatch/internal/edit/header"
	"meshpatch.dev/meshpatch/internal/edit/routing"
	"meshpatch.dev/meshpatch/internal/facts/lua"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/mesh/route"
)

var rewriteUndone = rules.Add(fn.Rule{
	Code: "redirects-rewrite-undone", Severity: fn.Error,
	Summary:  "API clients will get login redirects again, once KServe or Knative resets the route.",
	Effect:   "The controller removes the header when it next reconciles, and API clients get the login redirect again.",
	Advice:   "Use `RewriteAuthRedirects`, which goes by the request and needs no edit of the route, then delete the filter.",
	Symptoms: []string{redirectForError},
})

func check(pass *fn.Pass, _ fn.CheckOptions) {
	edits := routing.OverwrittenHeaderEdits(pass)
	if len(edits) == 0 {
		return
	}
	scripts, generated, gateways := rewritingScripts(pass), edge.ScriptsOf(pass, kind), edge.NewLocator(pass)
	for _, edit := range edits {
		scopes := edit.Addresses.Scopes
		for _, script := range scripts {
			at := slices.IndexFunc(edit.Changes, func(change header.Change) bool { return reads(script.lua, change) })
			if at < 0 || len(scopes) == 0 || generated.Cover(clientTestOpening, scopes) {
				continue
			}
			gateway, note := gateways.Suggest(edit.Addresses.Via)
			pass.Report(rewriteUndone, script.place, "this script turns redirects into %d by the header %s, which the controller of %s "+
				"will remove from %s; decide by the request instead%s", script.status, edit.Changes[at].Name, edit.Owner, edit.Place.Resource, note).
				FixWith(&Config{Status: &script.status, Hosts: route.ScopeTexts(scopes), Gateway: gateway})
			break
		}
	}
}

// rewritingScript is a user's script that replaces a redirect's status.
type rewritingScript struct {
	place  fn.Place
	lua    *lua.Script
	status int
}

func rewritingScripts(pass *fn.Pass) []rewritingScript {
	var scripts []rewritingScript
	minors, _ := pass.Mesh.Minors()
	for _, p := range envoyfilter.Read(pass.Mesh, minors).Patches() {
		if p.Resource.Annotation(fn.GeneratedBy) != "" {
			continue
		}
		for _, source := range p.Scripts() {
			if script, is := aboutRedirects(source); is {
				if status, rewrites := errorStatus(script); rewrites {
					scripts = append(scripts, rewritingScript{fn.At(p.Resource, source.Node), script, status})
				}
			}
		}
	}
	return scripts
}
