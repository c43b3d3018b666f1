package check

import "meshpatch.dev/meshpatch/internal/fn"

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
		result.Upgrades = []Upgrade{upgrade}
	}
	return result, err
}
