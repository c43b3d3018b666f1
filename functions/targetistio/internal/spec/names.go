package spec

import (
	"slices"

	"meshpatch.dev/meshpatch/functions/targetistio/internal/rewrite"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var nameOld = rewrite.DeclareOldForm(istio.Always, fn.Rule{
	Code: "filter-name-old", Severity: fn.Info, Unfixed: fn.Error,
	IstioChange: "envoy-filter-names",
	Summary:     "From Istio 1.19 a patch that uses an old filter name is skipped.",
	Effect: "Names from before Envoy 1.14, such as `envoy.router`, match nothing, and istiod reports no error. If the patch adds an auth filter, requests skip it. " +
		"As a per-route key the name is rejected or ignored.",
	Advice: "Run `target-istio` on all EnvoyFilters of the workload together. It writes the canonical names.",
	Symptoms: []string{
		`using deprecated filter name`, `Using deprecated (\w+ filter )?extension name`,
		rewrite.UnregisteredFilter, `Didn't find a registered implementation for name: 'envoy\.(listener\.)?\w+'`,
	},
	Source: istio.OldNamesMatch.Source,
})

var nameAlongside = rewrite.Declare(istio.Always, fn.Rule{
	Code: "filter-name-updated", Severity: fn.Info,
	Summary: "An old filter name that still works was changed too, so that a filter, its anchors and its per-route keys agree.",
})

// nameUse is one place where an old name stands.
type nameUse struct {
	patch     rewrite.Patch
	node      *node.Node
	canonical string
	// entries is the map that it is a key of, if it is one.
	entries *node.Node
	// bare is true for an inserted filter that Envoy has to find by its name.
	bare bool
	// inOldFilter is true if the EnvoyFilter had other forms that only an old Istio takes.
	inOldFilter bool
	renamed     bool
}

// oldNames holds the uses. Those that insert a filter are by canonical name.
type oldNames struct {
	inserts                  envoyfilter.Indexes[*nameUse]
	inserted, keys, matching []*nameUse
}

func readOldNames(j *rewrite.Job) *oldNames {
	names := &oldNames{inserts: envoyfilter.Indexes[*nameUse]{}}
	for _, p := range j.Patches() {
		note := func(list *[]*nameUse, kind string, name *node.Node) *nameUse {
			use := &nameUse{patch: p, inOldFilter: p.HadOldForm(), node: name, canonical: envoy.Canonical(kind, node.Text(name))}
			if use.canonical != node.Text(name) {
				if *list = append(*list, use); list == &names.inserted {
					names.inserts.Add(use.canonical, p.Scope, use)
				}
			}
			return use
		}
		note(&names.matching, envoy.NetworkFilter, p.Match("listener", "filter_chain", "filter", "name"))
		note(&names.matching, envoy.HTTPFilter, p.Match("listener", "filter_chain", "filter", "sub_filter", "name"))
		note(&names.matching, envoy.ListenerFilter, p.Match("listener", "listener_filter"))
		p.Walk(func(o *envoy.Object) {
			entries := envoy.Get(o.Node, envoyfilter.PerRouteField)
			switch {
			case slices.Contains(envoyfilter.RouteObjectTypes, o.Message):
				for key := range node.Fields(entries) {
					note(&names.keys, envoy.HTTPFilter, node.Key(entries, key)).entries = entries
				}
			case !slices.Contains(envoy.FilterTypes, o.Message):
			case o.Parent == nil && p.Merges():
				note(&names.matching, o.Message, node.Get(o.Node, "name"))
			default:
				note(&names.inserted, o.Message, node.Get(o.Node, "name")).bare = rewrite.IsBare(p, o)
			}
		})
	}
	return names
}

// UseCanonicalNames leaves alone a typed filter that is inserted under an old name, with all that refers to it:
// there the name is only a label.
func UseCanonicalNames(j *rewrite.Job) {
	names := readOldNames(j)
	for _, use := range names.inserted {
		if minors := use.patch.Minors & istio.OldNamesRejected.Set; use.bare && minors != 0 {
			use.patch.RefuseIfDead(use.node, "a filter with only its old name", ^istio.OldNamesRejected.Set&istio.FiltersFoundByName.Set)
			use.rename(nameOld, "Istio %s finds no filter by the old name", minors)
		} else if use.inOldFilter {
			use.rename(nameAlongside, "this is the old name")
		}
	}
	for _, key := range names.keys {
		filters := names.insertedAs(key)
		ofOldEnvoy := key.inOldFilter || key.patch.From.Meets(istio.KeyIsCanonicalName.Set) || key.patch.From == 0 && key.patch.Minors.Within(istio.OldNamesAsKeys.Set)
		if len(filters) == 0 || ofOldEnvoy || anyRenamed(filters) {
			works := istio.OldNamesAsKeys.Set
			if len(filters) > 0 {
				works |= ^istio.KeyIsCanonicalName.Set
			}
			key.patch.RefuseIfDead(key.node, "a per-route entry under the old name", works)
			key.rename(nameOld, "from Istio 1.12 no filter reads a per-route entry under the old name")
			for _, use := range filters {
				use.rename(nameAlongside, "a per-route key refers to the old name")
			}
		}
	}
	for _, use := range names.matching {
		filters := names.insertedAs(use)
		if minors := use.patch.Minors &^ istio.OldNamesMatch.Set; len(filters) == 0 && minors != 0 {
			harm := ""
			idleAnchor := use.node == use.patch.Anchor() && use.patch.ApplyTo() == "HTTP_FILTER" && !use.patch.NeedsAnchor()
			if use.node != node.Get(use.patch.Value(), "name") && !idleAnchor {
				harm = skipped(use.patch) + ", because "
				use.patch.RefuseIfDead(use.node, "a match on the old name", istio.OldNamesMatch.Set)
			}
			use.rename(nameOld, "on Istio %s %sno filter goes by the old name", minors, harm)
		} else if anyRenamed(filters) {
			use.rename(nameAlongside, "a filter that this refers to had the old name")
			for _, other := range filters {
				other.rename(nameAlongside, "one patch refers to this and another filter by the old name")
			}
		}
	}
}

// skipped says what is lost when istiod skips the patch.
func skipped(p rewrite.Patch) string {
	if name := p.Inserts(); name != "" {
		return "requests would skip the filter " + name
	}
	return "this patch would be skipped"
}

// insertedAs lists the filters that are inserted under the same old name, on a workload that the use may reach.
func (names *oldNames) insertedAs(use *nameUse) []*nameUse {
	return names.inserts[use.canonical].Meeting(use.patch.Scope)
}

func anyRenamed(uses []*nameUse) bool {
	return slices.ContainsFunc(uses, func(use *nameUse) bool { return use.renamed })
}

func (use *nameUse) rename(r rewrite.Rule, cause string, args ...any) {
	switch {
	case use.renamed:
	case node.Get(use.entries, use.canonical) != nil:
		use.patch.Report(rewrite.KeyRefused, use.node, "this key is the old name of %s, which has an entry here too; keep one", use.canonical)
	default:
		use.patch.Report(r, use.node, cause+" %s", append(args, use.node.Value)...).Changed("it is now %s", use.canonical)
		use.renamed = node.SetText(use.node, use.canonical)
	}
}
