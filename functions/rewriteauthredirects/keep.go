package rewriteauthredirects

import (
	"maps"
	"regexp"
	"slices"

	"meshpatch.dev/meshpatch/internal/edge"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/manifest"
	"meshpatch.dev/meshpatch/internal/node"
)

var redirectsKept = rules.Add(fn.Rule{
	Code: "redirects-kept", Severity: fn.Info,
	Summary: "A Lua filter redirects on a gateway that has an ext_authz or OAuth2 filter, so its redirects count as the application's, and stay.",
	Advice:  "If they lead to a login, set `keepFrom` to a list without this filter, which may be empty.",
})

var nameShared = rules.Add(fn.Rule{
	Code: "redirects-filter-name-shared", Severity: fn.Warning,
	Summary: "A Lua filter that redirects has the name of another filter, so its redirects cannot be told from an auth filter's.",
	Effect:  "API clients get the 4xx status in place of those redirects too.",
	Advice:  "Give the filter a name of its own. If its redirects lead to a login, set `keepFrom: []`.",
})

// keptFilters returns the names of the filters whose redirects stay.
func (c *Config) keptFilters(pass *fn.Pass, site *edge.Site) []string {
	inserts := map[string][]edge.Neighbour{}
	for _, n := range site.Neighbours {
		if name := edge.Inserts(n.Patch); name != "" {
			inserts[name] = append(inserts[name], n)
		}
	}
	if c.KeepFrom == nil {
		return applicationFilters(pass, site, inserts)
	}
	for i, name := range c.KeepFrom {
		if inserts[name] == nil && !c.Optional {
			pass.Report(fn.TargetMissing, fn.Place{}, "keepFrom[%d]: no EnvoyFilter in the input inserts a filter named %q on the gateway; "+
				"correct the name, or set optional: true and a gateway.priority above that EnvoyFilter's", i, name)
		}
	}
	return c.KeepFrom
}

// applicationFilters finds the Lua filters that redirect although something else does the login.
func applicationFilters(pass *fn.Pass, site *edge.Site, inserts map[string][]edge.Neighbour) []string {
	if !hasLoginFilter(pass, site) {
		return nil
	}
	var names []string
	for _, name := range slices.Sorted(maps.Keys(inserts)) {
		namesakes := inserts[name]
		own := slices.DeleteFunc(slices.Clone(namesakes), func(n edge.Neighbour) bool { return !redirects(n.Patch) })
		perRoute := slices.ContainsFunc(site.Neighbours, func(n edge.Neighbour) bool { return slices.ContainsFunc(n.PerRoute(name), redirects) })
		if len(own) == 0 && !perRoute {
			continue
		}
		first := append(own, namesakes...)[0]
		place := fn.At(first.Resource, node.Get(first.Patch, "patch", "value", "name"))
		if len(namesakes) > 1 && len(own) < len(namesakes) {
			pass.Report(nameShared, place, "the redirects of this filter are rewritten too, since another is also named %s; rename it, or set keepFrom", name)
			continue
		}
		pass.Report(redirectsKept, place, "the redirects of %s count as the application's, and stay; if they lead to a login, set keepFrom", name)
		names = append(names, name)
	}
	return names
}

var (
	respondCall = regexp.MustCompile(`:\s*respond\s*\(`)
	loginType   = regexp.MustCompile(`^type\.googleapis\.com/.*\.(ExtAuthz|OAuth2)$`)
)

// holds reports whether a text at or below n matches all the patterns.
func holds(n *node.Node, patterns ...*regexp.Regexp) bool {
	misses := func(pattern *regexp.Regexp) bool { return !pattern.MatchString(n.Value) }
	return !slices.ContainsFunc(patterns, misses) || slices.ContainsFunc(n.Content, func(child *node.Node) bool { return holds(child, patterns...) })
}

func redirects(n *node.Node) bool { return holds(n, respondCall, redirectStatus) }

func hasLoginFilter(pass *fn.Pass, site *edge.Site) bool {
	policies := site.Reaching(pass, "security.istio.io", "AuthorizationPolicy", "selector", "matchLabels")
	return slices.ContainsFunc(site.Neighbours, insertsLoginFilter) ||
		slices.ContainsFunc(policies, func(r *manifest.Resource) bool { return node.Text(r.Root(), "spec", "action") == "CUSTOM" })
}

func insertsLoginFilter(n edge.Neighbour) bool {
	return edge.Inserts(n.Patch) != "" && holds(n.Patch, loginType)
}
