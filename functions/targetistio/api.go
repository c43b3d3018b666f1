package targetistio

import (
	"fmt"

	"meshpatch.dev/meshpatch/internal/envoy"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/istio"
	"meshpatch.dev/meshpatch/internal/node"
)

var apiLacking = declare(istio.Always, fn.Rule{
	Code: "envoy-api-lacking", Severity: fn.Error,
	Summary:  "A patch uses a type, field or enum value that the target lacks or does not implement, and that has no equivalent there.",
	Effect:   "istiod drops an unknown field without an error, which can remove a security setting. It rejects an unknown type or value.",
	Advice:   "Do without it, pin the patch with `proxyVersion`, or target an Istio that has it.",
	Symptoms: []string{`could not resolve Any message type`, `referenced type unknown`, `unknown message type`, `unknown value \S+ for enum`},
})

var apiUnknown = declare(istio.Always, fn.Rule{
	Code: "envoy-api-unknown", Severity: fn.Error,
	Summary:  "A patch uses a type, field or enum value that no Envoy has.",
	Effect:   "istiod drops an unknown field without an error, and rejects an unknown type or value.",
	Advice:   "Correct the name, or the indentation.",
	Symptoms: []string{`Envoy filter:.*unknown field`, `unknown field \S+ in envoy\.`, `has unknown fields`},
})

var valueMalformed = declare(istio.Always, fn.Rule{
	Code: "envoy-value-malformed", Severity: fn.Error,
	Summary:  "A value in a patch has the wrong shape, or two fields that exclude each other are both set.",
	Effect:   "istiod or Envoy rejects the patch, or keeps only one of the fields.",
	Advice:   "Correct the value.",
	Symptoms: []string{`Envoy filter:.*cannot unmarshal`, `Any JSON doesn't have '@type'`, `Only one of .inline_code. or .default_source_code.`},
})

var fieldDropped = declare(istio.Always, fn.Rule{
	Code: "envoy-field-dropped", Severity: fn.Info, Unfixed: fn.Warning,
	Summary: "The target lacks a field that makes no difference to requests there. A run removes it.",
	Effect:  "istiod drops the field with a warning.",
	Advice:  "Run `TargetIstio`, or remove the field.",
})

var faultRules = map[envoy.FaultKind]rule{
	envoy.Lacking: apiLacking, envoy.Inert: apiLacking, envoy.Unknown: apiUnknown, envoy.Malformed: valueMalformed,
}

// verifyShapes runs before the rewrites that would drop or overwrite a value of the wrong shape.
func verifyShapes(p patch) {
	for _, fault := range p.target().Verify(p.Value(), envoy.ValueTypes[p.ApplyTo()]) {
		// An empty map loses nothing. A FilterConfig has one as its config to switch a filter on.
		empty := node.IsMap(fault.Node) && len(fault.Node.Content) == 0
		if fault.Kind == envoy.Malformed && !empty && p.Operation() != "REMOVE" && !p.job.refused[fault.Node] {
			p.report(valueMalformed, fault.Node, "%s", fault.Text)
		}
	}
}

// verifyValue reports what is left that the target does not accept.
func verifyValue(p patch) {
	if p.Operation() == "REMOVE" {
		return
	}
	explained := map[*node.Node]bool{}
	for _, fault := range p.target().Verify(p.Value(), envoy.ValueTypes[p.ApplyTo()]) {
		if p.job.refused[fault.Node] || explained[fault.Node] {
			continue
		}
		advice := ""
		if fault.Since > p.Minors.First() {
			advice = fmt.Sprintf("; do without it, or target %s or later", fault.Since)
		}
		p.report(faultRules[fault.Kind], fault.Node, "%s%s", fault.Text, advice)
		node.Walk(fault.Within, func(n *node.Node) { explained[n] = true })
	}
}

func dropField(p patch, o *envoy.Object, name, why string) {
	p.report(fieldDropped, envoy.Key(o.Node, name), "Istio %s lacks %s.%s", p.Minors.First(), envoy.Lookup(o.Message).ShortName(), name).
		Changed("removed it, as %s", why)
	envoy.Delete(o.Node, name)
}

// verifyPinnedTypes covers the minors on which a patch does not apply. istiod parses it there all the same.
func verifyPinnedTypes(f filter) {
	for _, each := range f.Patches {
		p := f.job.patch(each)
		elsewhere := f.job.target.Minors &^ p.Minors
		if elsewhere == 0 {
			continue
		}
		p.Walk(func(o *envoy.Object) {
			url := node.Get(o.Node, "@type")
			if o.Message != envoy.AnyType || o.Opaque || f.job.refused[url] {
				return
			}
			if t := envoy.Lookup(envoy.TypeName(node.Text(url))); t != nil && !(envoy.Target{Minors: elsewhere, Oldest: f.job.target.Oldest}).Links(t) {
				p.report(apiLacking, url, "istiod %s cannot resolve this type and rejects the whole EnvoyFilter, whatever proxyVersion says; "+
					"remove the patch, or wrap the config in a %s", elsewhere&^t.Linked, envoy.UDPATypedStruct)
			}
		})
	}
}
