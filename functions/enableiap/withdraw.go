package enableiap

import (
	"maps"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/policy"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var protectionRemoved = rules.Add(fn.Rule{
	Code: "iap-removed", Severity: fn.Warning,
	Summary: "The gateway is losing IAP, or the check of its token.",
	Effect:  "No config generates that any more. A backend service that GKE creates from now on is open to anyone. Behind an Ingress, one that exists keeps IAP as it was.",
	Advice:  "If that is not meant, restore the step or its field. To turn IAP off on an existing backend, apply a BackendConfig with `iap.enabled: false`.",
})

var annotationCleared = rules.Add(fn.Rule{
	Code: "iap-annotation-cleared", Severity: fn.Info,
	Summary: "The Service no longer names a BackendConfig that was removed.",
})

// withdraw takes away the references to what is no longer generated, and says which protection ends.
func withdraw(pass *fn.Pass, w fn.Withdrawal) {
	for _, r := range w.Removed {
		if slices.ContainsFunc(pass.Mesh.Named(mesh.KindOf(r), r.Namespace(), r.Name()), outlives(pass, r)) {
			continue
		}
		switch mesh.KindOf(r) {
		case backendConfigKind:
			withdrawBackendConfig(pass, r, w.Steps)
		case backendPolicyKind:
			target := node.Text(r.Root(), "spec", "targetRef", "name")
			if !slices.ContainsFunc(slices.Collect(pass.Mesh.Lookup(policiesByTarget, r.Namespace(), target)), func(other *manifest.Resource) bool {
				return outlives(pass, r)(other) && policyEnablesIAP(other)
			}) {
				pass.Report(protectionRemoved, fn.At(r, nil), "without this policy, a GKE Gateway reaches Service %s without IAP", target)
			}
		case mesh.AuthorizationPolicy:
			if !slices.ContainsFunc(pass.Mesh.Editable(pass.Mesh.Mentioning(iapIssuer, mesh.AuthorizationPolicy)), func(other *manifest.Resource) bool {
				return other.Namespace() == r.Namespace() && node.Equal(node.Get(other.Root(), "spec"), node.Get(r.Root(), "spec"))
			}) {
				pass.Report(protectionRemoved, fn.At(r, nil), "without this policy, the gateway admits requests that went around IAP")
			}
		case mesh.RequestAuthentication:
			withdrawAuthentication(pass, r)
		}
	}
}

// outlives is false for the cluster's copies of what the removed resource's config generated, which are about to be pruned.
func outlives(pass *fn.Pass, removed *manifest.Resource) func(*manifest.Resource) bool {
	return func(r *manifest.Resource) bool {
		return pass.Mesh.InInput(r) || r.Annotation(fn.GeneratedBy) != removed.Annotation(fn.GeneratedBy)
	}
}

func withdrawBackendConfig(pass *fn.Pass, removed *manifest.Resource, steps []fn.Step) {
	name := removed.Name()
	gateways := pass.Mesh.InputGateways()
	services := lists.Map(pass.Mesh.Mentioning(gateway.BackendConfigKey, mesh.ServiceKind), gateway.FromService)
	isNamed := false
	for _, g := range slices.Concat(gateways, services) {
		j := newJob(pass, &Config{}, g)
		annotation, found := j.annotationNaming(name)
		if !found || !match.SameNamespace(g.Namespace, removed.Namespace()).Possible() {
			continue
		}
		switch isNamed = true; {
		case j.isAskedFor(name, steps):
			pass.Report(fn.StillUsed, fn.At(removed, nil),
				"%s would name a BackendConfig that is gone; set generate: true, or delete this one yourself if another package now holds it", g)
			return
		case pass.Mesh.InInput(g.Resource):
			before := bindingOf(g).value
			j.clearEntries(name)
			j.reportLostPorts(before, name)
		case !slices.ContainsFunc(gateways, func(own *gateway.Gateway) bool { return own.String() == g.String() }):
			// A Service that Istio renders from an IstioOperator or Gateway of the input follows that resource. This one does not.
			pass.Report(fn.StillUsed, annotation.place(),
				"this Service on the cluster names BackendConfig %s, which is no longer generated; take it out of the annotation first", name)
		}
	}
	if !isNamed {
		pass.Report(protectionRemoved, fn.At(removed, nil), "no Service in the input names this BackendConfig; one elsewhere that does loses IAP")
	}
}

// isAskedFor reports whether one of the steps points the gateway at the BackendConfig.
func (j *job) isAskedFor(name string, steps []fn.Step) bool {
	return slices.ContainsFunc(steps, func(step fn.Step) bool {
		c, ok := step.Config.(*Config)
		return ok && c.backendConfig() == name && len(c.service().matching([]*gateway.Gateway{j.gateway})) > 0 &&
			frontOf(j.gateway, j.Mesh, c.LoadBalancer).viaIngress
	})
}

func (j *job) annotationNaming(name string) (jsonAnnotation[gateway.Backends], bool) {
	for _, key := range []string{gateway.BackendConfigKey, gateway.BetaBackendConfigKey} {
		if a := readJSON[gateway.Backends](j.gateway, key); a.exists() && a.err == nil && slices.Contains(configNames(a.value), name) {
			return a, true
		}
	}
	return jsonAnnotation[gateway.Backends]{}, false
}

func configNames(b gateway.Backends) []string {
	return append(slices.Collect(maps.Values(b.Ports)), b.Default)
}

// clearEntries loops, since removing one overlay's annotation can uncover that of another.
func (j *job) clearEntries(name string) {
	for a, found := j.annotationNaming(name); found; a, found = j.annotationNaming(name) {
		text, err := a.edited(func(root *node.Node) error {
			deleteWhere(root, func(value *node.Node) bool { return node.Text(value) == name })
			return nil
		}, func(after gateway.Backends) bool { return !slices.Contains(configNames(after), name) })
		if err != nil {
			j.Report(annotationInvalid, a.place(), "cannot take %s out of this annotation: %v", name, err)
			return
		}
		j.Report(annotationCleared, a.place(), "removed the entries for BackendConfig %s, which is no longer generated", name)
		node.SetText(a.Value, text)
		// GKE rejects an annotation without entries.
		if rest, err := decode[gateway.Backends](a.Value); err == nil && rest.Default == "" && len(rest.Ports) == 0 {
			for _, section := range node.Fields(a.Resource.Root()) {
				deleteWhere(section, func(value *node.Node) bool { return value == a.Value })
			}
		}
	}
}

// deleteWhere removes the fields below n whose values match, and the maps that this leaves empty. It reports whether it removed any.
func deleteWhere(n *node.Node, matches func(*node.Node) bool) bool {
	deleted := false
	for _, item := range node.Items(n) {
		deleted = deleteWhere(item, matches) || deleted
	}
	for key, value := range node.Fields(n) {
		within := deleteWhere(value, matches)
		if matches(value) || within && len(value.Content) == 0 {
			node.Delete(n, key)
			within = true
		}
		deleted = deleted || within
	}
	return deleted
}

func (j *job) reportLostPorts(before gateway.Backends, name string) {
	if !j.front.viaIngress && j.hasIAPPolicy() {
		return
	}
	after := bindingOf(j.gateway).value
	lost := slices.DeleteFunc(slices.Clone(j.gateway.Ports), func(p gateway.Port) bool {
		return before.Resolve(p) != name || j.turnsIAPOn(after.Resolve(p))
	})
	if len(lost) > 0 {
		j.Report(protectionRemoved, j.atGateway(), "the manifests no longer turn IAP on for %s, since BackendConfig %s is no longer generated", listPorts(lost), name)
	}
}

// withdrawAuthentication looks for policies that test IAP's token on pods where nothing verifies it any more.
func withdrawAuthentication(pass *fn.Pass, removed *manifest.Resource) {
	attachment := policy.AttachmentOf(pass.Mesh, removed)
	for _, g := range gateway.DistinctPods(pass.Mesh.Gateways()) {
		j := newJob(pass, &Config{}, g)
		namesIAP := func(kind mesh.Kind) []*manifest.Resource {
			return slices.DeleteFunc(j.securityPolicies(kind), func(r *manifest.Resource) bool {
				return !outlives(pass, removed)(r) || !strings.Contains(node.JSON(node.Get(r.Root(), "spec")), iapIssuer)
			})
		}
		if !attachment.Reaches(j.pods()).Possible() || len(namesIAP(mesh.RequestAuthentication)) > 0 {
			continue
		}
		for _, r := range namesIAP(mesh.AuthorizationPolicy) {
			pass.Report(fn.StillUsed, fn.At(r, nil),
				"this policy tests IAP's token, which nothing verifies once RequestAuthentication %s is removed; change the policy, or set audience again", removed.Name())
		}
	}
}
