package fn

import "cmp"

// Unrendered is for a file of a source tree that no function saw.
var Unrendered = SharedRules.Add(Rule{
	Code:     "source-unrendered",
	Severity: Warning,
	Summary:  "Part of the source tree was not checked, because it was not rendered.",
	Effect:   "What it adds or changes reaches the cluster unchecked, and a patch can override an edit to its base.",
	Advice:   "Name the directory of its kustomization or chart. If that cannot be rendered, pipe in the output, as in `kustomize build DIR | meshpatch check`.",
})

func (in Input) unrendered() Findings {
	pass := &Pass{}
	for _, file := range in.Set.Unrendered() {
		pass.Report(Unrendered, Place{Resource: file}, "%s; %s", file.Source().Unrendered,
			cmp.Or(file.Source().Remedy, "render it and give meshpatch the result"))
	}
	return pass.findings
}
