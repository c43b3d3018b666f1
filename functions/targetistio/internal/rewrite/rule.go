package rewrite

import (
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
)

var ApiLacking = Declare(istio.Always, fn.Rule{
	Code: "envoy-api-lacking", Severity: fn.Error,
	Summary:  "A setting is dropped or rejected: this Istio version's Envoy lacks it.",
	Effect:   "istiod drops an unknown field without an error, which can remove a security setting. It rejects an unknown type or value.",
	Advice:   "Remove the setting, or keep the patch off that version with `proxyVersion`.",
	Symptoms: []string{`could not resolve Any message type`, `referenced type unknown`, `unknown message type`, `unknown value \S+ for enum`},
})

var ValueMalformed = Declare(istio.Always, fn.Rule{
	Code: "envoy-value-malformed", Severity: fn.Error,
	Summary: "A value in a patch is not valid.",
	Effect:  "It has the wrong shape, lacks a required field, is out of range, or does not agree with another field. istiod or Envoy rejects the patch, or keeps only one of the fields.",
	Advice:  "Write the value in the form that Envoy's API reference gives for the field.",
	Symptoms: []string{
		`Envoy filter:.*cannot unmarshal`, `Any JSON doesn't have '@type'`, `Only one of .inline_code. or .default_source_code.`,
		`Proto constraint validation failed`, `local rate (descriptor )?limit .*(fill timer|token bucket)`, `malformed IP address`,
	},
})

var Rules fn.Rules

var AuthnGone = DeclareWithout(istio.AuthnFilter, fn.Rule{
	Code: "istio-authn-gone", Severity: fn.Error,
	Summary: "From Istio 1.21 a patch that depends on `istio_authn` stops working.",
	Effect:  "A filter that is anchored on it is not inserted, and a rule on its metadata never matches, so a DENY lets the request through.",
	Advice:  "Anchor on `envoy.filters.http.jwt_authn`, and read claims from that filter's metadata.",
})

// Rule is a kind of finding, with the targets on which it can arise.
type Rule struct {
	*fn.Rule
	Targets istio.Set
	// oldForm is true for a rule about a form that no Istio after 1.18 takes.
	oldForm bool
}

// Declare adds a rule to those of TargetIstio.
func Declare(targets istio.Set, described fn.Rule) Rule {
	if !istio.Supported.Set().Within(targets) {
		described.Versions = (targets & istio.From(istio.Oldest)).String()
	}
	return Rule{Rule: Rules.Add(described), Targets: targets}
}

// DeclareWithout is Declare for a rule about the minors on which a fact does not hold. The fact's source is the rule's.
func DeclareWithout(fact istio.Fact, described fn.Rule) Rule {
	described.Source = fact.Source
	return Declare(^fact.Set, described)
}

// As is fn.Rule.As.
func (r Rule) As(severity fn.Severity, when string) Rule {
	r.Rule = r.Rule.As(severity, when)
	return r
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
	Summary:  "A per-route config cannot be made to reach the same filters on this Istio version.",
	Effect:   "Envoy rejects the routes, or the entry reaches the wrong filters. Renaming the key can switch auth off.",
	Advice:   "Give each filter a name of its own and key its configs by that name, which works from Istio 1.15.",
	Symptoms: append([]string{`The filter \S+ (doesn't|does not) support virtual host`}, UnregisteredKey...),
	Source:   istio.KeyIsEitherName.Source,
})

const UnregisteredFilter = `adding/updating listener.*Didn't find a registered implementation for name`

// SpecInvalid is for what the CRDs or istiod reject on every version.
var SpecInvalid = Declare(istio.Always, fn.Rule{
	Code: "spec-invalid", Severity: fn.Error,
	Summary: "The resource is not valid on any Istio version.",
	Effect:  "It is rejected, or the field is pruned. A pruned match or selector makes a patch or a policy reach more than it should.",
	Advice:  "Correct the name, or the indentation.",
	Symptoms: []string{
		`Envoy filter: (missing (applyTo|patch)|invalid regex for proxy version|applyTo for .* cannot have|subfilter match|filter match has no name)`,
		`unknown field \\?"spec\.configPatches`,
	},
})

// AfterLast is for a chain that does not end with its one terminal filter.
var AfterLast = Declare(istio.Always, fn.Rule{
	Code: "filter-after-router", Severity: fn.Error,
	Summary:  "Envoy rejects the listener: its filters do not end with the one that has to be last.",
	Effect:   "The router ends the HTTP filters, and the HTTP connection manager or the TCP proxy ends the network filters. The proxy keeps its old listener, and a new proxy gets none.",
	Advice:   "Use `INSERT_BEFORE` with a match on that filter, such as the subFilter `envoy.filters.http.router`.",
	Symptoms: []string{`terminal filter named \S+ of type \S+ must be the last filter`, `non-terminal filter named \S+ of type \S+ is the last filter`},
})

// Malformed is the shared rule for a field of the wrong shape.
var Malformed = Rule{Rule: fn.Malformed}
