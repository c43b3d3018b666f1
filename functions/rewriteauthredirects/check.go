package rewriteauthredirects

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"meshpatch.dev/meshpatch/internal/edge"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/header"
	"meshpatch.dev/meshpatch/internal/node"
	"meshpatch.dev/meshpatch/internal/routing"
)

var rewriteUndone = rules.Add(fn.Rule{
	Code: "redirects-rewrite-undone", Severity: fn.Error,
	Summary:  "A Lua filter turns redirects into errors when it sees a response header that was written into a route that KServe or Knative generates.",
	Effect:   "The controller removes the header when it next reconciles, and API clients get the login redirect again.",
	Advice:   "Use `RewriteAuthRedirects`, which goes by the request and needs no edit of the route, then delete the filter.",
	Symptoms: []string{redirectForError},
})

var (
	redirectStatus = regexp.MustCompile(`\b30[12378]\b`)
	statusRewrite  = regexp.MustCompile(`replace\(\s*["']:status["']\s*,\s*["']?(4\d\d)\b`)
)

func check(pass *fn.Pass, _ fn.CheckOptions) {
	scripts := rewritingScripts(pass)
	if len(scripts) == 0 {
		return
	}
	generated, gateways := edge.ScriptsOf(pass, kind), edge.NewLocator(pass)
	for _, edit := range routing.OverwrittenHeaderEdits(pass) {
		scopes := edit.Addresses.Scopes
		for _, script := range scripts {
			at := slices.IndexFunc(edit.Changes, script.reads)
			if at < 0 || len(scopes) == 0 || generated.Cover(clientTestOpening, scopes) {
				continue
			}
			gateway, note := gateways.Suggest(edit.Addresses.Via)
			pass.Report(rewriteUndone, script.place, "this script turns redirects into %d by the header %s, which the controller of %s "+
				"will remove from %s; decide by the request instead%s", script.status, edit.Changes[at].Name, edit.Owner, edit.Place.Resource, note).
				FixWith(&Config{Status: &script.status, Hosts: routing.ScopeTexts(scopes), Gateway: gateway})
			break
		}
	}
}

// rewritingScript is a user's script that replaces a redirect's status.
type rewritingScript struct {
	place  fn.Place
	text   string
	status int
}

func rewritingScripts(pass *fn.Pass) []rewritingScript {
	var scripts []rewritingScript
	for _, set := range edge.Inputs(pass) {
		for _, r := range set.Select("networking.istio.io", "EnvoyFilter") {
			if r.Annotation(fn.GeneratedBy) != "" {
				continue
			}
			node.Walk(node.Get(r.Root(), "spec"), func(n *node.Node) {
				if found := statusRewrite.FindStringSubmatch(n.Value); found != nil && redirectStatus.MatchString(n.Value) {
					status, _ := strconv.Atoi(found[1])
					scripts = append(scripts, rewritingScript{fn.At(r, n), n.Value, status})
				}
			})
		}
	}
	return scripts
}

func (s rewritingScript) reads(change header.Change) bool {
	text, name := strings.ToLower(s.text), strings.ToLower(change.Name)
	return change.Action != header.Remove && (strings.Contains(text, `get("`+name+`")`) || strings.Contains(text, `get('`+name+`')`))
}
