package setresponseheaders

import (
	"slices"

	"meshpatch.dev/meshpatch/internal/edit/edge"
	"meshpatch.dev/meshpatch/internal/edit/header"
	"meshpatch.dev/meshpatch/internal/edit/routing"
	"meshpatch.dev/meshpatch/internal/edit/setheaders"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/route"
)

var editUndone = rules.Add(fn.Rule{
	Code: "headers-edit-undone", Severity: fn.Error,
	Summary: "KServe or Knative will undo the headers in this route.",
	Effect:  "The controller rewrites the route when it next reconciles, and the headers vanish with no error.",
	Advice: "Set them on the gateway with `SetResponseHeaders`, then drop the copy of the route from your manifests. " +
		"To turn login redirects into 401s, use `RewriteAuthRedirects`.",
	Symptoms: []string{
		`response headers?.*(overrid|overwrit|revert|removed|vanish|disappear)`,
		`virtualservice.*(overrid|overwrit|revert)|header.*virtualservice.*(removed|vanish|disappear)`,
		`does not own VirtualService`,
		`Update Ingress for isvc`,
	},
})

func check(pass *fn.Pass, _ fn.CheckOptions) {
	edits := routing.OverwrittenHeaderEdits(pass)
	if len(edits) == 0 {
		return
	}
	generated, gateways := edge.ScriptsOf(pass, kind), edge.NewLocator(pass)
	for _, edit := range edits {
		config, advice := replacement(edit), "no gateway filter says the same, so move them to the application or to a route of your own"
		if config != nil {
			missing := func(change header.Change) bool { return !setheaders.Made(generated, change, edit.Addresses.Scopes) }
			if !slices.ContainsFunc(config.Changes(), missing) {
				continue
			}
			config.Gateway, advice = gateways.Suggest(edit.Addresses.Via)
			advice = "do it on the gateway instead" + advice
		}
		finding := pass.Report(editUndone, edit.Place, "the controller of %s rewrites this route, and will undo its response headers (%s); %s",
			edit.Owner, header.Describe(edit.Changes, " and "), advice)
		if config != nil {
			finding.FixWith(config)
		}
	}
}

// replacement returns the config that does on the gateway what the edit does, or nil if there is none.
func replacement(edit *routing.OverwrittenHeaderEdit) *setheaders.Config {
	config := &setheaders.Config{Direction: header.Response, Hosts: route.ScopeTexts(edit.Addresses.Scopes), Set: map[string]string{}, Add: map[string]string{}}
	for _, change := range edit.Changes {
		value, plain := header.Unescape(change.Value)
		switch {
		case !plain:
			return nil
		case change.Action == header.Set:
			config.Set[change.Name] = value
		case change.Action == header.Add:
			config.Add[change.Name] = value
		default:
			config.Remove = append(config.Remove, change.Name)
		}
	}
	if len(config.Hosts) == 0 || len(config.Changes()) != len(edit.Changes) || config.Validate() != nil {
		return nil
	}
	return config
}
