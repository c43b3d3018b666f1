package rewriteauthredirects

import (
	"cmp"
	"slices"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/edit/edge"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var redirectsKept = rules.Add(fn.Rule{
	Code: "redirects-kept", Severity: fn.Info,
	Summary: "A Lua filter's redirects are not taken for logins, and stay.",
	Advice:  "If they lead to a login, set `keepFrom` to a list without this filter, which may be empty.",
})

var nameShared = rules.Add(fn.Rule{
	Code: "redirects-filter-name-shared", Severity: fn.Warning,
	Summary: "A Lua filter's redirects cannot be told from logins, as two filters share its name.",
	Effect:  "API clients get the 4xx status in place of those redirects too.",
	Advice:  "Give the filter a name of its own. If its redirects lead to a login, set `keepFrom: []`.",
})

const oauth2Filter = "envoy.filters.http.oauth2"

// keptFilters returns the names of the filters whose redirects stay.
func (c *Config) keptFilters(pass *fn.Pass, pods *edge.Pods) []string {
	if c.KeepFrom == nil {
		return applicationFilters(pass, pods)
	}
	// Of several gateways, each gets the markers of the filters that it has. A name that none has may come from outside the input.
	return lists.Filter(c.KeepFrom, func(name string) bool { return c.Optional || hasFilter(pods, name) })
}

// hasFilter reports whether a patch or an extension puts a filter of this name on the pods.
func hasFilter(pods *edge.Pods, name string) bool {
	return slices.ContainsFunc(pods.Patches, func(p *envoyfilter.Patch) bool { return p.Inserts() == name }) ||
		slices.ContainsFunc(pods.Extensions(), func(f *envoyfilter.HTTPFilter) bool { return f.Name == name })
}

func (c *Config) checkKeepFrom(pass *fn.Pass, gateways []*edge.Pods) {
	for i, name := range c.KeepFrom {
		has := func(pods *edge.Pods) bool { return hasFilter(pods, name) }
		if len(gateways) > 0 && !c.Optional && !slices.ContainsFunc(gateways, has) {
			pass.Report(fn.TargetMissing, fn.Place{}, "keepFrom[%d]: no EnvoyFilter or extension in the input puts a filter named %q on the gateway; "+
				"correct the name, or set optional: true and a gateway.priority above that EnvoyFilter's", i, name)
		}
	}
}

// applicationFilters finds the Lua filters that redirect although something else does the login.
func applicationFilters(pass *fn.Pass, pods *edge.Pods) []string {
	if !pods.MayRun(envoy.ExtAuthzFilter, oauth2Filter) {
		return nil
	}
	const kept = "the redirects of %s count as the application's, and stay; if they lead to a login, set keepFrom"
	var names []string
	inserts := lists.Filter(pods.Patches, func(p *envoyfilter.Patch) bool { return p.Inserts() != "" })
	slices.SortStableFunc(inserts, func(a, b *envoyfilter.Patch) int { return cmp.Compare(a.Inserts(), b.Inserts()) })
	for _, sameName := range lists.GroupBy(inserts, (*envoyfilter.Patch).Inserts) {
		name := sameName[0].Inserts()
		own := lists.Filter(sameName, func(p *envoyfilter.Patch) bool { return slices.ContainsFunc(p.Scripts(), redirects) })
		// A MERGE or an EXTENSION_CONFIG may bring the script.
		configured := slices.ContainsFunc(pods.Patches, func(p *envoyfilter.Patch) bool {
			configures := p.Merges() && node.Text(p.Anchor()) == name || p.ApplyTo() == "EXTENSION_CONFIG" && node.Text(p.Value(), "name") == name
			return configures && slices.ContainsFunc(p.Scripts(), redirects)
		})
		perRoute := slices.ContainsFunc(envoyfilter.PerRouteConfigs(pods.Patches, name), func(c *envoyfilter.PerRouteConfig) bool {
			return slices.ContainsFunc(envoyfilter.Scripts(c.Config), redirects)
		})
		if len(own) == 0 && !perRoute && !configured {
			continue
		}
		first := append(own, sameName...)[0]
		place := fn.At(first.Resource, node.Get(first.Value(), "name"))
		if len(sameName) > 1 && len(own) < len(sameName) {
			pass.Report(nameShared, place, "the redirects of this filter are rewritten too, since another is also named %s; rename it, or set keepFrom", name)
			continue
		}
		pass.Report(redirectsKept, place, kept, name)
		names = append(names, name)
	}
	for _, f := range pods.Extensions() {
		if slices.ContainsFunc(f.Scripts(), redirects) {
			pass.Report(redirectsKept, fn.At(f.Policy, nil), kept, f.Name)
			names = append(names, f.Name)
		}
	}
	return names
}
