package yieldcontrollerfields

import (
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/manifest"
	"meshpatch.dev/meshpatch/internal/node"
)

var frozen = rules.Add(fn.Rule{
	Code: "yield-frozen", Severity: fn.Info,
	Summary: "An object was marked for Flux or Config Sync to create and never update.",
	Advice:  "Upgrades and namespace moves no longer reach it. Delete it from the cluster to have it created afresh.",
})

var stillReverted = rules.Add(fn.Rule{
	Code: "yield-still-reverted", Severity: fn.Warning,
	Summary:  "A field that a controller writes has to stay in the manifest, and the applier cannot be told to leave it alone.",
	Effect:   "Each apply reverts the field until the controller writes it again, or fails with a conflict when server-side.",
	Advice:   "For Istio's validators, set `istioFailurePolicy: fail` once the mesh is installed. Under Config Sync, `freeze: true` also works.",
	Symptoms: []string{`conflicts? with "[^"]+"[\s\S]*\.failurePolicy`},
})

var replaceWipes = rules.Add(fn.Rule{
	Code: "yield-replace-wipes", Severity: fn.Warning,
	Summary:  "A controller completes this object on the cluster, and the applier may replace it whole.",
	Effect:   "A replace wipes the controller's fields even though the manifest leaves them out. A webhook then intercepts nothing, or fails every call.",
	Advice:   "Update it with `kubectl apply` or only create it. For Argo CD, Flux and Config Sync, set `applier` and `createOnly: true`.",
	Symptoms: []string{webhookWiped},
})

// freezeMark is the annotation that makes an applier create an object and never update it.
type freezeMark struct{ key, value string }

var freezeMarks = map[string]freezeMark{
	flux:       {"kustomize.toolkit.fluxcd.io/ssa", "IfNotPresent"},
	configSync: {"client.lifecycle.config.k8s.io/mutation", "ignore"},
}

// isOn is also true of Flux's "Ignore", under which the object is never applied.
func (m freezeMark) isOn(r *manifest.Resource) bool {
	if m.key == "" || !r.Mentions(m.key) {
		return false
	}
	value := r.Annotation(m.key)
	return strings.EqualFold(value, m.value) || strings.EqualFold(value, "ignore")
}

// freezable holds the kinds that seldom change between releases. A frozen workload or CRD would miss its upgrades.
var freezable = []string{mutating, validating, "Secret", "ClusterRole", "APIService"}

// replaces reports whether r is applied whole, so that leaving a field out does not protect it.
func (y *yielder) replaces(r *manifest.Resource) bool {
	return y.replacesAll || asksForReplace(r)
}

func (y *yielder) alreadyProtected(c claim) bool {
	return freezeMarks[flux].isOn(c.resource) || freezeMarks[configSync].isOn(c.resource) || y.argoRules.ignores(c) || y.fluxRules.ignores(c)
}

func (y *yielder) freezes(c claim) bool {
	mark, offered := freezeMarks[y.config.applier()]
	asked := (y.config.Freeze || y.config.CreateOnly) && slices.Contains(freezable, c.resource.Kind())
	return offered && (asked || c.Action == freeze || mark.isOn(c.resource))
}

// canProtect reports whether the field can stay without being reverted.
func (y *yielder) canProtect(c claim) bool {
	return y.config.applier() == argoCD || len(y.homes) > 0 || y.freezes(c)
}

// protect uses what the applier offers for a field that omission does not protect.
func (y *yielder) protect(c claim) {
	switch applier := y.config.applier(); {
	case y.freezes(c):
		y.freeze(c, freezeMarks[applier])
	case applier == argoCD || applier == flux:
		y.ignored = append(y.ignored, c)
	default:
		y.exposed = append(y.exposed, c)
	}
}

func (y *yielder) freeze(c claim, mark freezeMark) {
	if mark.isOn(c.resource) {
		return
	}
	annotations, err := node.EnsureMap(c.resource.Root(), "metadata", "annotations")
	if err != nil {
		y.pass.Report(fn.Malformed, fn.At(c.resource, nil), "cannot freeze it: %v", err)
		return
	}
	node.Set(annotations, mark.key, node.String(mark.value))
	y.pass.Report(frozen, fn.At(c.resource, node.Get(annotations, mark.key)), "%s writes %s", c.Writer, c.label).
		Changed("annotated it %q, so it is never updated; delete it from the cluster when you upgrade or move it", mark.value)
}

// finish writes the ignore rules, and reports what is left to the user.
func (y *yielder) finish() {
	y.writeIgnores()
	for _, claims := range byResource(y.exposed) {
		if r := claims[0].resource; y.replaces(r) {
			y.pass.Report(replaceWipes, fn.At(r, nil),
				"%s writes %s, which a replace wipes; create this object once with kubectl create, or update it with kubectl apply",
				claims[0].Writer, labelsOf(claims))
			continue
		}
		for _, c := range claims {
			y.pass.Report(stillReverted, c.place(), "%s writes this field, but it has to stay, and each apply reverts it; %s", c.Writer, y.waysOut(c))
		}
	}
	y.reportOldKnative()
}

func (y *yielder) waysOut(c claim) string {
	way := c.otherwise
	if way == "" {
		way = "give it the value that the cluster has"
	}
	if y.config.applier() == configSync && slices.Contains(freezable, c.resource.Kind()) {
		way += ", or stop all updates to the object with freeze: true"
	}
	return way
}

// reportOldKnative warns of the webhook stubs that Knative shipped as v1beta1, when its operator still replaced objects.
func (y *yielder) reportOldKnative() {
	if y.config.applier() != kubectl {
		return
	}
	for _, r := range y.pass.Select(admission, webhookKinds...) {
		if r.Identity().APIVersion != admission+"/v1beta1" || !strings.HasSuffix(r.Name(), ".knative.dev") || y.replaces(r) {
			continue
		}
		steps, _ := parsePath(ownHook + ".rules")
		for _, at := range steps.find(r.Root()) {
			if !y.alreadyProtected(claim{spot: at, resource: r}) {
				y.pass.Report(replaceWipes, fn.At(r, nil),
					"%s fills in the rules and caBundle, and an applier that replaces objects wipes them, as the Knative operator of this time did; "+
						"use kubectl apply, or run yield-controller-fields with your applier and createOnly=true", knativeWebhook)
			}
		}
	}
}

// byResource splits claims, which come in input order, into one run per resource.
func byResource(claims []claim) [][]claim {
	var runs [][]claim
	for i, c := range claims {
		if i == 0 || claims[i-1].resource != c.resource {
			runs = append(runs, nil)
		}
		runs[len(runs)-1] = append(runs[len(runs)-1], c)
	}
	return runs
}

func labelsOf(claims []claim) string {
	var labels []string
	for _, c := range claims {
		labels = append(labels, c.label)
	}
	return strings.Join(labels, ", ")
}
