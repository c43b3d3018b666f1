package check

import (
	"slices"

	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

// Result is all that "meshpatch check" reports.
type Result struct {
	Findings fn.Findings
	Coverage Coverage
	// Upgrades holds the tables that have rows.
	Upgrades []Upgrade
}

// Judge checks one input. versionRules is the function that fills the upgrade table.
func (c *Config) Judge(definitions []*fn.Definition, versionRules *fn.Definition, in fn.Input) (Result, error) {
	findings, coverage, err := c.RunWithCoverage(definitions, in)
	if err != nil {
		return Result{}, err
	}
	markAuth(findings, in)
	result := Result{Findings: findings, Coverage: coverage}
	upgrade, err := c.Upgrade(versionRules, in)
	if len(upgrade.Filters) > 0 {
		upgrade.noteAPIs(findings)
		result.Upgrades = []Upgrade{upgrade}
	}
	return result, err
}

// markAuth goes by name, since the findings are about a copy of the input.
func markAuth(findings fn.Findings, in fn.Input) {
	byName := map[string]fn.Findings{}
	for _, f := range findings.Problems() {
		if f.Subject.Kind == mesh.EnvoyFilter.Name {
			byName[f.Subject.String()] = append(byName[f.Subject.String()], f)
		}
	}
	if len(byName) == 0 {
		return
	}
	for _, filter := range envoyfilter.Read(in.Mesh(mesh.Given{}), istio.Always).Filters {
		if about := byName[filter.Resource.Identity().String()]; len(about) > 0 && filter.Authorizes() {
			for _, f := range about {
				f.AboutAuth = true
			}
		}
	}
}

// noteAPIs goes by name, since the rules may have moved a filter to another apiVersion.
func (u *Upgrade) noteAPIs(findings fn.Findings) {
	byName := map[string][]string{}
	for _, f := range findings {
		if name := f.Subject.String(); f.SupportedAPI != "" && !slices.Contains(byName[name], f.SupportedAPI) {
			byName[name] = append(byName[name], f.SupportedAPI)
		}
	}
	u.APIs = map[manifest.Identity][]string{}
	for _, filter := range u.Filters {
		if apis := byName[filter.String()]; len(apis) > 0 {
			u.APIs[filter] = apis
		}
	}
}
