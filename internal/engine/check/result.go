package check

import (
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
	// Upgrades holds a table for each range that was judged. It may have no rows.
	Upgrades []Upgrade
}

// Judge checks one input.
func (c *Config) Judge(catalog fn.Catalog, in fn.Input) (Result, error) {
	findings, version, err := c.find(catalog, &in)
	if err != nil {
		return Result{}, err
	}
	upgrade := c.upgrade(in, version, findings)
	result := Result{Coverage: c.coverageOf(in, findings)}
	if len(upgrade.Columns) > 0 {
		result.Upgrades = []Upgrade{upgrade}
	}
	result.Findings = c.Wanted(findings)
	markAuth(result.Findings, in)
	return result, nil
}

func markAuth(findings fn.Findings, in fn.Input) {
	byFilter := map[*manifest.Resource]fn.Findings{}
	for _, f := range findings.Problems() {
		if f.Subject.Kind == mesh.EnvoyFilter.Name {
			byFilter[f.Resource] = append(byFilter[f.Resource], f)
		}
	}
	if len(byFilter) == 0 {
		return
	}
	for _, filter := range envoyfilter.Shared(in.Mesh(mesh.Given{}), istio.Always).Filters {
		if about := byFilter[filter.Resource]; len(about) > 0 && filter.Authorizes() {
			for _, f := range about {
				f.AboutAuth = true
			}
		}
	}
}
