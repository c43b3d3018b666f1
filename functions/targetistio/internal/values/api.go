package values

import (
	"fmt"

	"meshpatch.dev/meshpatch/functions/targetistio/internal/rewrite"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var apiUnknown = rewrite.Declare(istio.Always, fn.Rule{
	Code: "envoy-api-unknown", Severity: fn.Error,
	Summary:  "A setting is dropped or rejected: no Envoy has this type, field or value.",
	Effect:   "istiod drops an unknown field without an error, and rejects an unknown type or value.",
	Advice:   "Correct the name, or the indentation.",
	Symptoms: []string{`Envoy filter:.*unknown field`, `unknown field \S+ in envoy\.`, `has unknown fields`},
})

var fieldDropped = rewrite.Declare(istio.Always, fn.Rule{
	Code: "envoy-field-dropped", Severity: fn.Info, Unfixed: fn.Warning,
	Summary: "istiod drops a field that makes no difference to requests on this version.",
	Effect:  "istiod warns about it on every apply.",
	Advice:  "Run `target-istio`, or remove the field.",
})

var faultRules = map[envoy.FaultKind]rewrite.Rule{
	envoy.Lacking: rewrite.ApiLacking, envoy.Inert: rewrite.ApiLacking, envoy.Unknown: apiUnknown, envoy.Malformed: rewrite.ValueMalformed,
}

// verifyShapes runs before the rewrites that would drop or overwrite a value of the wrong shape.
func verifyShapes(p rewrite.Patch) {
	for _, fault := range p.Target().Verify(p.Value(), p.Message()) {
		// An empty map loses nothing. A FilterConfig has one as its config to switch a filter on.
		empty := node.IsMap(fault.Node) && len(fault.Node.Content) == 0
		if fault.Kind == envoy.Malformed && !empty && p.Operation() != "REMOVE" && !p.Explains(fault.Node) {
			p.Report(rewrite.ValueMalformed, fault.Node, "%s", fault.Text)
		}
	}
}

// verifyValue reports what is left that the target does not accept.
func verifyValue(p rewrite.Patch) {
	if p.Operation() == "REMOVE" {
		return
	}
	explained := map[*node.Node]istio.Set{}
	for _, fault := range p.Target().Verify(p.Value(), p.Message()) {
		if fault.Minors.Within(p.Job.Explained[fault.Node] | explained[fault.Node]) {
			continue
		}
		advice := ""
		if fault.Since > p.Minors.First() {
			advice = fmt.Sprintf("; do without it, or use Istio %s or later", fault.Since)
		}
		p.Only(fault.Minors).Report(faultRules[fault.Kind], fault.Node, "%s%s", fault.Text, advice)
		node.Walk(fault.Within, func(n *node.Node) { explained[n] |= fault.Minors })
	}
}

func dropField(p rewrite.Patch, o *envoy.Object, name, why string) {
	p.Report(fieldDropped, envoy.Key(o.Node, name), "Istio %s lacks %s.%s", p.Minors.First(), envoy.Lookup(o.Message).ShortName(), name).
		Changed("removed it, as %s", why)
	envoy.Delete(o.Node, name)
}

// verifyPinnedTypes covers the minors on which a patch does not apply. istiod parses it there all the same.
func verifyPinnedTypes(f rewrite.Filter) {
	for _, each := range f.Patches {
		p := f.Job.Patch(each)
		elsewhere := f.Job.Target.Minors &^ p.Minors
		if elsewhere == 0 {
			continue
		}
		p.Walk(func(o *envoy.Object) {
			url := node.Get(o.Node, "@type")
			if o.Message != envoy.AnyType || o.Opaque || elsewhere.Within(f.Job.Explained[url]) {
				return
			}
			if t := envoy.Lookup(envoy.TypeName(node.Text(url))); t != nil && !(envoy.Target{Minors: elsewhere, Oldest: f.Job.Target.Oldest}).Links(t) {
				p.Report(rewrite.ApiLacking, url, "istiod %s cannot resolve this type and rejects the whole EnvoyFilter, whatever proxyVersion says; "+
					"remove the patch, or wrap the config in a %s", elsewhere&^t.Linked, envoy.UDPATypedStruct)
			}
		})
	}
}
