package spec

import (
	"cmp"

	"meshpatch.dev/meshpatch/functions/targetistio/internal/rewrite"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// otherOperations says what to do where an operation does nothing. A key is an applyTo and an operation, or one of them.
var otherOperations = map[string]string{
	"REPLACE": "REMOVE it and ADD another", "HTTP_ROUTE REPLACE": "INSERT_BEFORE the route under another name, and REMOVE the old one",
	"LISTENER_FILTER MERGE": "use REPLACE, from Istio 1.17", "MERGE_AND_REPLACE_LIST": "use MERGE, which appends to lists",
	"ROUTE_CONFIGURATION": "use MERGE, the only operation on a route table", "EXTENSION_CONFIG": "use ADD, the only operation on an extension config",
	"BOOTSTRAP": "use the annotation sidecar.istio.io/bootstrapOverride",
}

// checkOperation reports a patch that istiod admits and never applies.
func checkOperation(p rewrite.Patch) {
	applyTo, operation := p.ApplyTo(), p.Operation()
	p = p.Only(^p.Job.Explained[p.Node] &^ p.Job.Explained[node.Get(p.Node, "patch", "operation")])
	if envoy.ValueTypes[applyTo] == "" || p.Minors == 0 {
		return
	}
	instead := cmp.Or(otherOperations[applyTo+" "+operation], otherOperations[applyTo], otherOperations[operation], "use another operation")
	if applyTo == "BOOTSTRAP" && envoy.Get(p.Value(), "layered_runtime") != nil {
		instead = "set the runtime keys in ProxyConfig.runtimeValues, in the mesh config's defaultConfig or the pod's annotation proxy.istio.io/config"
	}
	effect := "the patch would not be applied"
	if operation == "MERGE_AND_REPLACE_LIST" && !p.Minors.Within(istio.MergeAndReplaceList.Set) {
		effect = "the EnvoyFilter would be rejected"
	}
	switch works := istio.Applies(applyTo, operation).Set; {
	case works == 0:
		p.Report(featureIgnored, p.Node, "no Istio acts on %s with applyTo %s, so %s; %s", operation, applyTo, effect, instead)
	case !p.Minors.Within(works):
		p.Report(featureIgnored, p.Node, "%s with applyTo %s works on Istio %s, so on %s %s; %s", operation, applyTo, works, p.Minors&^works, effect, instead)
	case istio.NeedsAnchor(applyTo, operation) && p.Anchor() == nil:
		p.Report(anchorUnmatched, p.Node, "%s does nothing without a match on the filter's name; add one", operation)
	}
}
