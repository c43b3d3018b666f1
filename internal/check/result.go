package check

import (
	"slices"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/manifest"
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
	result := Result{Findings: findings, Coverage: coverage}
	upgrade, err := c.Upgrade(versionRules, in)
	if len(upgrade.Filters) > 0 {
		upgrade.noteAPIs(findings)
		result.Upgrades = []Upgrade{upgrade}
	}
	return result, err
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
