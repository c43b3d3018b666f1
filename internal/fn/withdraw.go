package fn

import (
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// StillUsed is for a reference that Definition.Withdraw cannot take away.
var StillUsed = SharedRules.Add(Rule{
	Code: "generated-still-used", Severity: Error,
	Summary: "Something still relies on what a config no longer generates.",
	Effect:  "A Service would name a BackendConfig that is gone, a policy would test a token that nothing verifies, or an EnvoyFilter's patch would stop applying.",
	Advice:  "Change what relies on it first, or let the config generate it again. To keep the resource as your own, remove its `meshpatch.dev/` annotations.",
})

// Withdrawal is what a function generated earlier and the steps have now removed or changed.
type Withdrawal struct {
	// Removed can still be read. The steps may have generated another resource of the same name.
	Removed []*manifest.Resource
	// Before holds each removed or changed resource as it was.
	Before []*node.Node
	// Steps are those that ran, which may include none of this function.
	Steps []Step
}

// withdrawals holds a Withdrawal for each kind of config.
type withdrawals map[string]*Withdrawal

func (w withdrawals) changed(r *manifest.Resource, before *node.Node) *Withdrawal {
	kind, _, _ := strings.Cut(r.Annotation(GeneratedBy), "/")
	withdrawal := lazy.Entry(w, kind, func() *Withdrawal { return &Withdrawal{} })
	withdrawal.Before = append(withdrawal.Before, before)
	return withdrawal
}

func (p *Pass) removeGenerated(r *manifest.Resource) {
	w := p.withdrawn.changed(r, r.Root())
	w.Removed = append(w.Removed, r)
	p.Remove(r)
}

// withdraw runs after the last step, since a step that was renamed or moved generates the same again.
func (in Input) withdraw(all withdrawals, steps []Step) Findings {
	var findings Findings
	for _, definition := range in.Definitions {
		if w := all[definition.Kind]; w != nil && definition.Withdraw != nil {
			pass := in.pass(Step{Definition: definition}, mesh.Given{})
			w.Steps = steps
			definition.Withdraw(pass, *w)
			findings = append(findings, pass.findings...)
		}
	}
	return findings
}
