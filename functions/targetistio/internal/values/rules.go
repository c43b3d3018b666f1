package values

import (
	"cmp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/functions/targetistio/internal/rewrite"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var optionalExtensionGone = extensionGone.As(fn.Warning, "for a filter with `is_optional`, which Envoy skips")

// checkValue reports what fits Envoy's API, and is rejected all the same. It passes over what another rule has explained.
func checkValue(whole rewrite.Patch) {
	explained := map[*envoy.Object]istio.Set{}
	whole.Walk(func(o *envoy.Object) {
		if o.Parent != nil {
			explained[o] = explained[o.Parent] | whole.Job.Explained[o.Node]
		}
		if o.Message == envoy.AnyType {
			explained[o] |= whole.Job.Explained[envoy.Unpack(o.Node).URL]
			explained[o] |= refuseUnbuilt(whole.Only(^explained[o]), o)
		}
		p := whole.Only(^explained[o])
		if p.Minors == 0 {
			return
		}
		if o.Message == envoy.AnyType {
			checkEmptyValue(p, o)
			return
		}
		if !o.Unvalidated() && !fetchedByAgent(p, o) {
			applyValidationRules(p, o)
		}
		for _, check := range crossFieldRules[o.Message] {
			check(p, o)
		}
	})
}

// checkEmptyValue is for a TypedStruct without a value, which Envoy reads as a message with no field set.
func checkEmptyValue(p rewrite.Patch, o *envoy.Object) {
	packed, misplaced := envoy.Unpack(o.Node), slices.ContainsFunc(o.Node.Content, p.Explains)
	if packed.Body != nil || envoy.Lookup(packed.Name) == nil || completes(p, o) || misplaced {
		return
	}
	for _, v := range p.Target().Violations(&envoy.Object{Node: node.Map(), Message: packed.Name, Opaque: true, Parent: o}, false) {
		reject(p, o.Node, v.Minors, v.Text)
	}
}

// fetchedByAgent is true in the remote code of a Wasm extension config. Istio's agent gives Envoy a local file in its place.
func fetchedByAgent(p rewrite.Patch, o *envoy.Object) bool {
	for ; o != nil && p.ApplyTo() == "EXTENSION_CONFIG"; o = o.Parent {
		if o.Message == "envoy.config.core.v3.RemoteDataSource" {
			return true
		}
	}
	return false
}

func applyValidationRules(p rewrite.Patch, o *envoy.Object) {
	// A misspelt field is the likely cause of a missing one.
	misspelt := p.Job.Explained[o.Node]
	for i := 0; i < len(o.Node.Content); i += 2 {
		misspelt |= p.Job.Explained[o.Node.Content[i]]
	}
	for _, v := range p.Target().Violations(o, completes(p, o)) {
		if v.Missing {
			v.Minors &^= misspelt
		}
		reject(p, v.Node, v.Minors&^p.Job.Explained[v.Node], v.Text)
	}
}

// reject reports a value that the Envoy of some of the patch's minors rejects.
func reject(p rewrite.Patch, at *node.Node, minors istio.Set, cause string) {
	switch {
	case p.Minors.Within(minors):
		p.Report(rewrite.ValueMalformed, at, "Envoy rejects this: %s", cause)
	case p.Minors.Meets(minors):
		p.Report(rewrite.ValueMalformed, at, "the Envoy of Istio %s rejects this: %s", p.Minors&minors, cause)
	}
}

// refuseUnbuilt returns the minors on which the Any configures an extension that the proxy is built without.
func refuseUnbuilt(p rewrite.Patch, o *envoy.Object) istio.Set {
	packed := envoy.Unpack(o.Node)
	minors := p.Minors & envoy.Unbuilt(packed.Name)
	if minors == 0 {
		return 0
	}
	r, effect := extensionGone, "Envoy would reject the config"
	if o.Parent != nil && node.IsTrue(envoy.Get(o.Parent.Node, "is_optional")) {
		r, effect = optionalExtensionGone, "requests skip it"
	}
	instead := "remove it, or run a proxy image of your own that has it"
	if built := istio.Supported.Set() & envoy.Lookup(packed.Name).Envoy &^ envoy.Unbuilt(packed.Name) & istio.From(minors.Last()); built != 0 {
		instead = "use Istio " + built.First().String() + " or later"
	}
	name := strings.TrimPrefix(cmp.Or(envoy.Family(packed.Name), packed.Name), "envoy.extensions.")
	p.Report(r, packed.URL, "the proxy of Istio %s is built without %s, so %s; %s", minors, name, effect, instead)
	return minors
}
