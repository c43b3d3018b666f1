package kinds

import (
	"cmp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/functions/targetistio/internal/rewrite"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/istio"
	"meshpatch.dev/meshpatch/internal/manifest"
	"meshpatch.dev/meshpatch/internal/node"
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

// checkKindFields parses only the resources that mention something which the target lacks.
func checkKindFields(j *rewrite.Job) {
	oldest := j.Target.Minors.First()
	for _, r := range j.All() {
		if istio.ServedVersions[r.Identity().Group()+"/"+r.Kind()] == nil || r.LocalConfig() {
			continue
		}
		for key, fact := range istio.AddedFields[r.Kind()] {
			if !fact.Has(oldest) && r.Mentions(key[strings.LastIndexAny(key, ".=")+1:]) {
				checkAddedFields(j, r, node.Get(r.Root(), "spec"), "")
				break
			}
		}
		if r.Kind() == "AuthorizationPolicy" && !istio.PathTemplates.Has(oldest) && r.Mentions("{*") {
			checkPathTemplates(j, r)
		}
	}
}

func checkAddedFields(j *rewrite.Job, r *manifest.Resource, parent *node.Node, parentName string) {
	for _, item := range node.Items(parent) {
		checkAddedFields(j, r, item, parentName)
	}
	added, oldest := istio.AddedFields[r.Kind()], j.Target.Minors.First()
	for name, value := range node.Fields(parent) {
		key := strings.TrimPrefix(parentName+"."+name, ".")
		if fact, known := added[key]; !known || fact.Has(oldest) {
			key += "=" + node.Text(value)
		}
		switch fact, known := added[key]; {
		case node.IsNull(value):
		case known && !fact.Has(oldest):
			j.Report(kindFieldLacking.Rule, fn.At(r, node.Key(parent, name)), "Istio %s lacks %s, so it would reject the %s or act without that; %s, or use Istio %s or later",
				j.Target.Minors&^fact.Set, key, r.Kind(), cmp.Or(fieldAdvice[key], "do without it"), fact.First())
		case parentName == "customTags":
			// Its keys are the user's own.
			checkAddedFields(j, r, value, parentName+".*")
		default:
			checkAddedFields(j, r, value, name)
		}
	}
}

func checkPathTemplates(j *rewrite.Job, r *manifest.Resource) {
	for _, rule := range items(j, r, r.Root(), "spec", "rules") {
		for _, to := range items(j, r, rule, "to") {
			for _, path := range slices.Concat(items(j, r, to, "operation", "paths"), items(j, r, to, "operation", "notPaths")) {
				if strings.Contains(path.Value, "{*}") || strings.Contains(path.Value, "{**}") {
					j.Report(kindFieldLacking.Rule, fn.At(r, path), "Istio %s reads this path template as plain text, which no request matches; "+
						"use a * at the start or the end, or use Istio %s or later", j.Target.Minors&^istio.PathTemplates.Set, istio.PathTemplates.First())
				}
			}
		}
	}
}

// items returns the list at a path below a node of r. It reports a value of another shape on the way, which would hide the items.
func items(j *rewrite.Job, r *manifest.Resource, n *node.Node, path ...string) []*node.Node {
	for _, key := range path {
		if !node.IsNull(n) && !node.IsMap(n) {
			j.Report(fn.Malformed, fn.At(r, n), "this must be a map, not %s", node.Describe(n))
		}
		n = node.Get(n, key)
	}
	if !node.IsNull(n) && !node.IsList(n) {
		j.Report(fn.Malformed, fn.At(r, n), "this must be a list, not %s", node.Describe(n))
	}
	return node.Items(n)
}
