package fn

import (
	"cmp"

	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

// Pass is the whole world of one run of one function or check.
type Pass struct {
	// Set holds the resources to patch.
	*manifest.Set
	// Live holds the cluster snapshot given with --live, or is nil. It never reaches the output.
	Live *manifest.Set
	// Mesh answers questions about the deployment, from the input and the snapshot together.
	Mesh *mesh.Mesh
	// Checking is true in a function's dry run under check, where it has no config and a missing target is no fault.
	Checking bool

	in        Input
	step      Step
	findings  Findings
	generated map[*manifest.Resource]bool
	withdrawn withdrawals
}

// ConfigName is the name of the config, to build the names of generated resources from.
// It is a valid DNS subdomain, and differs between two steps of one kind in a Pipeline.
func (p *Pass) ConfigName() string { return p.step.configName() }

// Rivals names two installs of the repository that differ, of which either may serve the input, or is "".
func (p *Pass) Rivals() string { return p.in.Rivals }

// Report records a finding. The message must not hold a Secret's values.
func (p *Pass) Report(rule *Rule, at Place, format string, args ...any) *Finding {
	finding := rule.At(at, format, args...)
	finding.Topic, finding.IstioChange, finding.by = cmp.Or(rule.Topic, p.step.Definition.Topic), rule.IstioChange, p.step.Definition
	if p.Checking {
		finding.Severity = cmp.Or(rule.UnderCheck, rule.Severity)
	}
	p.findings = append(p.findings, finding)
	return finding
}

// Failed reports whether this pass has an error finding so far.
func (p *Pass) Failed() bool { return p.findings.Count(Error) > 0 }

// Suggest names config as the fix for each repair that this pass has reported so far.
// A Check calls it after running that config.
func (p *Pass) Suggest(config Function) {
	for _, finding := range p.findings {
		if finding.Rule.Unfixed != "" && finding.Fix == nil {
			finding.FixWith(config)
		}
	}
}

// FixBy names a function, with an empty config, as the fix of a check's finding. A check cannot import it.
func (p *Pass) FixBy(finding *Finding, kind string) {
	for _, definition := range p.in.Definitions {
		if definition.Kind == kind {
			finding.Fix = &Step{Definition: definition, Config: definition.New()}
		}
	}
}

// Ask returns what a check finds in the input as it is now, and reports none of it.
func (p *Pass) Ask(check *Check) Findings {
	apart := *p
	apart.findings = nil
	check.Run(&apart, CheckOptions{})
	return apart.findings
}
