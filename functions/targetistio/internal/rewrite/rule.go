package rewrite

import (
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/istio"
)

var ApiLacking = Declare(istio.Always, fn.Rule{
	Code: "envoy-api-lacking", Severity: fn.Error,
	Summary:  "A patch uses a type, field or enum value that the chosen Istio lacks or does not implement, and that has no equivalent there.",
	Effect:   "istiod drops an unknown field without an error, which can remove a security setting. It rejects an unknown type or value.",
	Advice:   "Do without it, pin the patch with `proxyVersion`, or target an Istio that has it.",
	Symptoms: []string{`could not resolve Any message type`, `referenced type unknown`, `unknown message type`, `unknown value \S+ for enum`},
})

var ValueMalformed = Declare(istio.Always, fn.Rule{
	Code: "envoy-value-malformed", Severity: fn.Error,
	Summary:  "A value in a patch has the wrong shape, or two fields that exclude each other are both set.",
	Effect:   "istiod or Envoy rejects the patch, or keeps only one of the fields.",
	Advice:   "Correct the value.",
	Symptoms: []string{`Envoy filter:.*cannot unmarshal`, `Any JSON doesn't have '@type'`, `Only one of .inline_code. or .default_source_code.`},
})

var Rules fn.Rules

var AuthnGone = Declare(^istio.AuthnFilter.Set, fn.Rule{
	Code: "istio-authn-gone", Severity: fn.Error,
	Summary: "A patch depends on the HTTP filter `istio_authn` or on its metadata, which Istio 1.21 removed.",
	Effect:  "A filter that is anchored on it is not inserted, and a rule on its metadata never matches, so a DENY lets the request through.",
	Advice:  "Anchor on `envoy.filters.http.jwt_authn`, and read claims from that filter's metadata. In a script this is a warning.",
})

// Rule is a kind of finding, with the targets on which it can arise.
type Rule struct {
	*fn.Rule
	Targets istio.Set
	// oldForm is true for a rule about a form that no Istio after 1.18 takes.
	oldForm bool
}

// Declared holds every rule with its targets, for the docs.
var Declared []Rule

// Declare adds a rule to those of TargetIstio.
func Declare(targets istio.Set, described fn.Rule) Rule {
	Declared = append(Declared, Rule{Rule: Rules.Add(described), Targets: targets})
	return Declared[len(Declared)-1]
}

// DeclareOldForm is Declare for a rule whose findings show that an EnvoyFilter was written for Istio 1.18 or earlier.
func DeclareOldForm(targets istio.Set, described fn.Rule) Rule {
	r := Declare(targets, described)
	r.oldForm = true
	return r
}

var UnregisteredKey = []string{`Didn't find a registered implementation for name: '[^']+'`}

var KeyRefused = Declare(istio.Always, fn.Rule{
	Code: "route-key-refused", Severity: fn.Error,
	Summary:  "No per-route key gives each filter, on the chosen Istio, the entry that it had.",
	Effect:   "Envoy rejects the routes, or the entry reaches the wrong filters. Renaming the key can switch auth off.",
	Advice:   "The message says what stands in the way, and what to write instead.",
	Symptoms: append([]string{`The filter \S+ (doesn't|does not) support virtual host`}, UnregisteredKey...),
})

const UnregisteredFilter = `adding/updating listener.*Didn't find a registered implementation for name`
