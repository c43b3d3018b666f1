package yieldcontrollerfields

import (
	"cmp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var frozen = rules.Add(fn.Rule{
	Code: "yield-frozen", Severity: fn.Info,
	Summary: "An object is now created once and never updated.",
	Effect:  "Upgrades and namespace moves no longer reach it.",
	Advice:  "When you upgrade or move it, delete it from the cluster so that Flux or Config Sync creates it afresh.",
})

var markUnread = rules.Add(fn.Rule{
	Code: "yield-freeze-unread", Severity: fn.Info, Unfixed: fn.Warning,
	Summary: "A resource is marked never to be updated, and helm-controller updates it all the same.",
	Effect:  "Only kustomize-controller reads `kustomize.toolkit.fluxcd.io/ssa`, so drift correction and upgrades still revert the controller's fields.",
	Advice:  "Run `meshpatch run yield-controller-fields applier=flux`, which removes the mark and adds an ignore rule to the HelmRelease.",
})

var stillReverted = rules.Add(fn.Rule{
	Code: "yield-still-reverted", Severity: fn.Warning,
	Summary:  "Each apply reverts a controller's field, and this applier has no ignore rules.",
	Effect:   "The field is wrong until the controller writes it again, and a server-side apply fails with a conflict.",
	Advice:   "For Istio's validators, set `istioFailurePolicy: fail` once the mesh is installed. Under Config Sync, `freeze: true` also works.",
	Symptoms: []string{`conflicts? with "[^"]+"[\s\S]*\.failurePolicy`},
})

var freezeRefused = stillReverted.As(fn.Error, "when a freeze is asked for what helm-controller applies, and no ignore rule can stand in")

var replaceWipes = rules.Add(fn.Rule{
	Code: "yield-replace-wipes", Severity: fn.Warning,
	Summary:  "Replacing this object wipes what its controller wrote.",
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
	value := r.Annotation(m.key)
	return strings.EqualFold(value, m.value) || strings.EqualFold(value, "ignore")
}

// freezable holds the kinds that seldom change between releases. A frozen workload or CRD would miss its upgrades.
var freezable = []string{mutating, validating, "Secret", "ClusterRole", "APIService"}

// replaces reports whether r is applied whole, so that leaving a field out does not protect it.
func (y *yielder) replaces(r *manifest.Resource) bool {
	return y.config.CreateOnly || strings.Contains(r.Annotation(syncOptions), replaceOption) ||
		slices.ContainsFunc(y.homesOf(r), func(d *deployer) bool { return d.hasOption(replaceOption) })
}

func (y *yielder) alreadyProtected(c claim) bool {
	return y.isExempt(c.resource) || slices.ContainsFunc(y.mayDeploy(c.resource), func(d *deployer) bool {
		spares := d.hasOption(respectOption) || d.hasOption(outOfSyncOption)
		return d.fluxRules.ignores(c) || spares && (d.argoRules.ignores(c) || y.sharedRules.ignores(c))
	})
}

// driftDetection is the label or annotation by which helm-controller leaves a resource out of drift correction.
const driftDetection = "helm.toolkit.fluxcd.io/driftDetection"

// isExempt reports whether r has a mark that its own applier reads.
func (y *yielder) isExempt(r *manifest.Resource) bool {
	switch {
	case y.helmApplies(r):
		return r.Annotation(driftDetection) == "disabled" || r.Labels()[driftDetection] == "disabled"
	case every(y.deployers.of(r), func(d *deployer) bool { return d.applier == argoCD }):
		return false
	}
	return freezeMarks[flux].isOn(r) || freezeMarks[configSync].isOn(r)
}

// helmApplies reports whether helm-controller applies r. It reads neither kustomize-controller's annotations nor a Kustomization's rules.
func (y *yielder) helmApplies(r *manifest.Resource) bool {
	return every(y.deployers.of(r), (*deployer).isHelmRelease)
}

func (y *yielder) helmCorrectsDrift(r *manifest.Resource) bool {
	return y.helmApplies(r) && slices.ContainsFunc(y.deployers.of(r), (*deployer).hasIgnoreRules)
}

// hiddenFromDiff reports whether Argo CD overlooks the field when it compares, though a sync may still write it.
func (y *yielder) hiddenFromDiff(c claim) bool {
	return y.sharedRules.ignores(c) || slices.ContainsFunc(y.mayDeploy(c.resource), func(d *deployer) bool { return d.argoRules.ignores(c) })
}

// mayDeploy returns the deployers of r or, if nothing shows which they are, all.
func (y *yielder) mayDeploy(r *manifest.Resource) []*deployer {
	if own := y.deployers.of(r); len(own) > 0 {
		return own
	}
	return y.deployers.all
}

func (y *yielder) freezes(c claim) bool {
	mark, offered := freezeMarks[y.config.applier()]
	offered = offered && !y.helmApplies(c.resource)
	asked := (y.config.Freeze || y.config.CreateOnly) && slices.Contains(freezable, c.resource.Kind())
	return offered && (asked || c.Action == freeze || mark.isOn(c.resource))
}

// canProtect reports whether the field can stay without being reverted.
func (y *yielder) canProtect(c claim) bool {
	return y.config.applier() == argoCD && y.appliesAll || len(y.homesOf(c.resource)) > 0 || y.freezes(c) ||
		y.config.applier() == flux && y.helmCorrectsDrift(c.resource)
}

// protect uses what the applier offers for a field that omission does not protect.
func (y *yielder) protect(c claim) {
	switch applier := y.config.applier(); {
	case y.freezes(c):
		y.freeze(c, freezeMarks[applier])
	case applier == flux && y.helmApplies(c.resource):
		y.protectFromHelm(c)
	case y.config.EditsDeployers() && (y.appliesAll || len(y.homesOf(c.resource)) > 0):
		y.ignored = append(y.ignored, c)
	default:
		y.exposed = append(y.exposed, c)
	}
}

// protectFromHelm uses the HelmRelease's drift detection. Nothing keeps an upgrade from applying a resource, so nothing freezes one.
func (y *yielder) protectFromHelm(c claim) {
	r, mark := c.resource, freezeMarks[flux]
	if metadata := node.Get(r.Root(), "metadata"); r.Annotation(mark.key) == mark.value {
		y.pass.Report(markUnread, fn.At(r, node.Get(metadata, "annotations", mark.key)),
			"%s applies this resource, and only a Kustomization reads this annotation", y.deployers.of(r)[0].Resource).Changed("removed it")
		deleteAnnotation(r, mark.key)
	}
	switch {
	case c.Action == freeze || y.config.Freeze && slices.Contains(freezable, r.Kind()) && !y.helmCorrectsDrift(r):
		y.pass.Report(freezeRefused, c.place(),
			"%s applies this resource, and helm-controller cannot freeze one, so each upgrade reverts what %s writes; "+
				"set driftDetection.mode: enabled and have the field ignored, or exempt it by a rule with the action keep",
			y.deployers.of(r)[0].Resource, c.Writer)
	case y.helmCorrectsDrift(r) && !y.replaces(r):
		y.ignored = append(y.ignored, c)
	default:
		y.exposed = append(y.exposed, c)
	}
}

func deleteAnnotation(r *manifest.Resource, key string) {
	metadata := node.Get(r.Root(), "metadata")
	node.Delete(node.Get(metadata, "annotations"), key)
	if annotations := node.Get(metadata, "annotations"); annotations != nil && len(annotations.Content) == 0 {
		node.Delete(metadata, "annotations")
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
		for _, fields := range lists.GroupBy(claims, func(c claim) *entry { return c.entry }) {
			c := fields[0]
			waysOut := cmp.Or(c.otherwise, "give it the value that the cluster has")
			if y.config.applier() == configSync && slices.Contains(freezable, c.resource.Kind()) {
				waysOut += ", or stop all updates to the object with freeze: true"
			}
			y.pass.Report(stillReverted, c.place(), "each apply reverts what %s writes to %s, which cannot be dropped; %s", c.Writer, fieldsOf(fields), waysOut)
		}
	}
	y.reportOldKnative()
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
			if !y.alreadyProtected(claim{&entry{}, at, r}) {
				y.pass.Report(replaceWipes, fn.At(r, nil),
					"%s fills in the rules and caBundle, and an applier that replaces objects wipes them, as older Knative operators do; "+
						"use kubectl apply, or run yield-controller-fields with your applier and createOnly=true", knativeWebhook)
			}
		}
	}
}

func byResource(claims []claim) [][]claim {
	return lists.GroupBy(claims, func(c claim) *manifest.Resource { return c.resource })
}

func labelsOf(claims []claim) string {
	return strings.Join(lists.Map(claims, func(c claim) string { return c.label }), ", ")
}
