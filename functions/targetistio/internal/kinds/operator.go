package kinds

import (
	"meshpatch.dev/meshpatch/functions/targetistio/internal/rewrite"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
)

var operatorGone = rewrite.Declare(^istio.InClusterOperator.Set, fn.Rule{
	Code: "operator-gone", Severity: fn.Warning,
	Summary: "From Istio 1.24 nothing in the cluster acts on an IstioOperator.",
	Effect:  "Applying it installs and changes nothing. Only istioctl still reads it.",
	Advice:  "Install with Helm, or with `istioctl install -f`. Mark a file that is only for istioctl with the annotation `config.kubernetes.io/local-config: \"true\"`.",
	Source:  istio.InClusterOperator.Source,
})

// checkOperators passes over an IstioOperator without a name, which cannot be meant for a cluster.
func checkOperators(j *rewrite.Job) {
	minors := j.Target.Minors & operatorGone.Targets
	for _, r := range j.All() {
		if minors != 0 && r.Is("install.istio.io", "IstioOperator") && r.Name() != "" && !r.LocalConfig() {
			j.Pass.Report(operatorGone.Rule, fn.At(r, nil), "Istio %s has no in-cluster operator, so applying this does nothing; give it to istioctl, or install with Helm", minors)
		}
	}
}
