package values

import (
	"meshpatch.dev/meshpatch/functions/targetistio/internal/rewrite"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var fieldRequired = rewrite.DeclareWithout(istio.RuntimeKeyOptional, fn.Rule{
	Code: "envoy-field-required", Severity: fn.Info, Unfixed: fn.Error,
	Summary:  "Envoy rejects the config: a field that older versions require is missing.",
	Effect:   "The listener or the routes are not loaded without a Wasm `runtime`, a `total_weight` or a `runtime_key`.",
	Advice:   "Run `target-istio`, which adds the value that newer Envoys assume.",
	Symptoms: []string{`VmConfigValidationError\.Runtime`, `ValidationError\.RuntimeKey`, `Sum of weights in the weighted_cluster should add up to`},
})

// requirement is a field that Envoy demanded up to some minor.
type requirement struct {
	field  string
	minors istio.Set
	// value gives nil if the object needs none.
	value func(*node.Node) *node.Node
}

func always(text string) func(*node.Node) *node.Node {
	return func(*node.Node) *node.Node { return node.String(text) }
}

// No runtime layer has this key, so the default value holds.
var runtimeKey = requirement{"runtime_key", ^istio.RuntimeKeyOptional.Set, always("meshpatch.unset")}

var requirements = map[string]requirement{
	vmConfigType:                              {"runtime", ^istio.WasmRuntimeOptional.Set, always("envoy.wasm.runtime.v8")},
	"envoy.config.route.v3.WeightedCluster":   {"total_weight", ^istio.TotalWeightOptional.Set, totalWeight},
	"envoy.config.core.v3.RuntimeDouble":      runtimeKey,
	"envoy.config.core.v3.RuntimeFeatureFlag": runtimeKey,
	"envoy.config.core.v3.RuntimePercent":     runtimeKey,
	"envoy.config.core.v3.RuntimeUInt32":      runtimeKey,
}

func totalWeight(weighted *node.Node) *node.Node {
	const assumed = 100
	total := 0
	for _, cluster := range node.Items(weighted, "clusters") {
		weight, _ := node.Number(cluster, "weight")
		total += weight
	}
	if total == 0 || total == assumed {
		return nil
	}
	return node.Int(total)
}

func addRequiredField(p rewrite.Patch, o *envoy.Object) {
	r := requirements[o.Message]
	if !p.Minors.Meets(r.minors) || !node.IsNull(envoy.Get(o.Node, r.field)) || completes(p, o) {
		return
	}
	if value := r.value(o.Node); value != nil {
		p.Report(fieldRequired, o.Node, "Istio %s rejects a %s without %s", p.Minors&r.minors, envoy.Lookup(o.Message).ShortName(), r.field).
			Changed("set it to %s", value.Value)
		envoy.Put(o.Node, r.field, value)
	}
}

// completes reports whether a MERGE joins the object with one that may be there already, and may have the field.
// What is in a list or a map is taken whole.
func completes(p rewrite.Patch, o *envoy.Object) bool {
	for ; p.Merges() && o.Parent != nil; o = o.Parent {
		single := o.Parent.Message == envoy.AnyType
		for _, value := range node.Fields(o.Parent.Node) {
			single = single || value == o.Node
		}
		if !single {
			return false
		}
	}
	return p.Merges()
}
