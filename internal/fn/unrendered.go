package fn

import "cmp"

// Unrendered is for a file of a source tree that no function saw.
var Unrendered = SharedRules.Add(Rule{
	Code:     "source-unrendered",
	Severity: Warning,
	Summary:  "A kustomize patch, kustomization or Helm template was neither checked nor edited, because it is not a resource until it is rendered.",
	Effect:   "What it adds or changes reaches the cluster unchecked, and a patch can override an edit to its base.",
	Advice:   "Give meshpatch the rendered manifests, as in `kustomize build DIR | meshpatch check` or `helm template CHART | meshpatch check`.",
})

func (in Input) unrendered() Findings {
	pass := &Pass{}
	for _, file := range in.Set.Unrendered() {
		pass.Report(Unrendered, Place{Resource: file}, "%s; %s", file.Source().Unrendered,
			cmp.Or(file.Source().Remedy, "render it and give meshpatch the result"))
	}
	return pass.findings
}
