package kinds

import (
	"cmp"
	"strings"

	"meshpatch.dev/meshpatch/functions/targetistio/internal/rewrite"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/facts/istio/crd"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/policy"
	"meshpatch.dev/meshpatch/internal/yaml/fieldtype"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var kindFieldLacking = rewrite.Declare(istio.UpTo(istio.Newest-1), fn.Rule{
	Code: "istio-field-lacking", Severity: fn.Error,
	Summary: "A field that this Istio version lacks is rejected or dropped.",
	Effect: "The resource is rejected, or the field is pruned. Without `serviceAccounts` a rule matches every caller, " +
		"and without `targetRefs` a policy covers its whole namespace.",
	Advice: "Remove the field, or upgrade Istio before you apply this.",
})

// fieldAdvice says what did the same before.
var fieldAdvice = map[string]string{
	"source.serviceAccounts": "use principals", "source.notServiceAccounts": "use notPrincipals",
	"source.trustDomains": "use principals", "source.notTrustDomains": "use notPrincipals",
	"targetRef": "use a selector", "targetRefs": "use a selector", "loadBalancer.simple=LEAST_REQUEST": "use LEAST_CONN",
}

// checkKindFields holds each spec to its CRD. An EnvoyFilter's has rules of its own.
func checkKindFields(j *rewrite.Job) {
	for _, r := range j.All() {
		kind := crd.Lookup(r.Identity().Group(), r.Kind())
		if kind == nil || mesh.KindOf(r) == mesh.EnvoyFilter || r.LocalConfig() {
			continue
		}
		for _, fault := range kind.Check(node.Get(r.Root(), "spec"), "spec", j.Target.Minors) {
			reportFault(j, r, fault)
		}
		if r.Kind() == "AuthorizationPolicy" && !j.Target.Minors.Within(istio.PathTemplates.Set) && r.Mentions("{*") {
			checkPathTemplates(j, r)
		}
	}
}

func reportFault(j *rewrite.Job, r *manifest.Resource, fault crd.Fault) {
	at := fn.At(r, fault.Node)
	switch later := fault.Has & istio.From(j.Target.Minors.First()); {
	case fieldtype.IsFilledInLater(fault.Node) || fault.Node.Value == "$patch" || j.Explained[fault.Node] != 0:
	case fault.Kind == crd.Malformed:
		j.Report(rewrite.Malformed, at, "%s", fault.Text)
	case fault.Kind == crd.Unknown:
		j.Report(rewrite.SpecInvalid, at, "%s", fault.Text).Minors &^= fault.Has
	default:
		instead := cmp.Or(fieldAdvice[fault.Text], "do without it")
		if later != 0 {
			instead += ", or use Istio " + later.First().String() + " or later"
		}
		j.Report(kindFieldLacking, at, "Istio %s lacks %s, so it would reject the %s or act without that; %s", j.Target.Minors&^fault.Has, fault.Text, r.Kind(), instead)
	}
}

func checkPathTemplates(j *rewrite.Job, r *manifest.Resource) {
	for _, c := range policy.ReadAuthorization(r).Conditions() {
		for _, path := range node.Items(c.List) {
			if c.Attribute == policy.Path && (strings.Contains(path.Value, "{*}") || strings.Contains(path.Value, "{**}")) {
				j.Report(kindFieldLacking, fn.At(r, path), "Istio %s reads this path template as plain text, which no request matches; "+
					"use a * at the start or the end, or use Istio %s or later", j.Target.Minors&^istio.PathTemplates.Set, istio.PathTemplates.First())
			}
		}
	}
}
