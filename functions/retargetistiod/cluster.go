package retargetistiod

import (
	"strings"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/manifest"
	"meshpatch.dev/meshpatch/internal/node"
)

const (
	snapshotCommand  = "kubectl get validatingwebhookconfigurations,mutatingwebhookconfigurations,services,endpointslices,namespaces -A -o yaml"
	serviceNameLabel = "kubernetes.io/service-name"
)

var webhookStale = rules.Add(fn.Rule{
	Code: "istiod-webhook-stale", Severity: fn.Error,
	Summary:  "An Istio webhook in the cluster calls an istiod that is gone, and applying the input will not repair it.",
	Effect:   webhookEffect,
	Advice:   "Run the `kubectl delete` command in the message. If changes can only reach the cluster through Git, set `adoptStale: true`. To find these, pass `--live` the output of `" + snapshotCommand + "`.",
	Symptoms: append([]string{`webhook \\?"?validation\.istio\.io.*not found`}, webhookSymptoms...),
})

var webhookOutdated = rules.Add(fn.Rule{
	Code: "istiod-webhook-outdated", Severity: fn.Warning, Unfixed: fn.Error,
	Summary: "An Istio webhook in the cluster calls an istiod that is gone, and the input holds a corrected one.",
	Effect:  "Until that is applied, the old one blocks what it selects, which may be part of the same apply.",
	Advice:  "Apply the webhook configuration before the other resources.",
})

var webhookStranded = rules.Add(fn.Rule{
	Code: "istiod-webhook-stranded", Severity: fn.Warning,
	Summary: "An Istio webhook that is only in the cluster calls the istiod that the config moves.",
	Effect:  "It goes stale when the old istiod is removed.",
	Advice:  "Delete it after the apply, or set `adoptStale: true`.",
})

var webhookUnserved = rules.Add(fn.Rule{
	Code: "istiod-webhook-unserved", Severity: fn.Warning,
	Summary:  "An Istio webhook in the cluster calls a Service that has no ready endpoint.",
	Effect:   webhookEffect,
	Advice:   "Bring that istiod up, or delete the webhook configuration if it was uninstalled.",
	Symptoms: []string{`no endpoints available for service \\?"istiod`},
})

var snapshotMissing = rules.Add(fn.Rule{
	Code: "istiod-snapshot-missing", Severity: fn.Warning,
	Summary: "The cluster was not checked for stale webhooks, because no snapshot of them was given.",
	Advice:  "Pass `--live` the output of `" + snapshotCommand + "`.",
})

// provesAbsent reports whether the snapshot would show the Service if it existed.
// Services of the default namespace alone are what kubectl prints without -A.
func (a *audit) provesAbsent(s service) bool {
	if a.Live == nil || a.liveServices[s] != nil {
		return false
	}
	for listed := range a.liveServices {
		if listed.namespace != "default" {
			return true
		}
	}
	names := map[string]bool{}
	for _, r := range a.Live.Select("", "Namespace") {
		names[r.Name()] = true
	}
	return len(names) > 0 && !names[s.namespace]
}

func (a *audit) judgeCluster() {
	if !a.Checking && len(a.Live.Select(admissionGroup, validating, mutating)) == 0 {
		a.Report(snapshotMissing, fn.Place{}, "the snapshot holds no webhook configuration; if the cluster has some, dump it with: %s", snapshotCommand)
	}
	ready := readyServices(a.Live)
	for _, h := range firstOfEach(istioHooks(a.Live)) {
		s, namesake := h.service(), a.Namesake(h.config.Root())
		switch {
		case a.settled[h.object()]:
		case namesake != nil && !isFrozen(namesake):
			a.judgeReplaced(h, namesake)
		case a.provesAbsent(s) && !a.installs(s):
			a.reportStale(h, namesake)
		case a.leaves(s):
			a.reportStranded(h, namesake)
		case a.liveServices[s] != nil:
			if ready != nil && !ready[s] && !isExternal(a.liveServices[s]) {
				a.Report(webhookUnserved, h.place(), "calls Service %s, which has no ready endpoint; start that istiod, or if it is gone for good:\n%s",
					s, deleteCommand(h.object()))
			}
		case !a.installs(s) && !a.isTarget(s):
			a.Report(webhookSuspect, h.place(), "is suspect: the input lacks its Service %s, and the snapshot does not list the Services of all namespaces; if that Service is gone:\n%s",
				s, deleteCommand(h.object()))
		}
	}
}

// leaves reports whether the repair moved a Service away.
func (a *audit) leaves(s service) bool {
	_, ok := a.moves.destination(object{"Service", s.namespace, s.name})
	return ok
}

func (a *audit) judgeReplaced(h hook, namesake *manifest.Resource) {
	s := h.service()
	if !a.provesAbsent(s) || a.installs(s) || a.isTarget(s) || namesake.Annotation(fn.GeneratedBy) != "" {
		return
	}
	for _, rendered := range hooksIn(namesake, namesake.Root()) {
		if rendered.service() == s {
			return
		}
	}
	a.Report(webhookOutdated, h.place(), "calls Service %s, which does not exist; apply its namesake in the input before anything else, or run:\n%s",
		s, deleteCommand(h.object()))
}

func (a *audit) reportStale(h hook, namesake *manifest.Resource) {
	a.settled[h.object()] = true
	to, adoptable := a.adopter(h)
	if adoptable = adoptable && namesake == nil; adoptable && a.adopt {
		a.adoptStale(h, to)
		return
	}
	remedy := "delete it"
	switch {
	case adoptable:
		remedy = "set adoptStale: true to emit a corrected one, or delete it"
	case namesake != nil:
		remedy = "its namesake in the input is only ever created, so delete it"
	}
	finding := a.Report(webhookStale, h.place(), "is left in the cluster and calls Service %s, which does not exist; %s:\n%s",
		h.service(), remedy, deleteCommand(h.object()))
	if adoptable && a.Checking {
		to.config.AdoptStale = true
		finding.FixWith(to.config)
	}
}

func (a *audit) reportStranded(h hook, namesake *manifest.Resource) {
	a.settled[h.object()] = true
	if _, listedAsOrphan := a.moves.destination(h.object()); listedAsOrphan {
		return
	}
	if to, ok := a.adopter(h); ok && a.adopt && namesake == nil {
		a.adoptStale(h, to)
		return
	}
	a.Report(webhookStranded, h.place(), "calls Service %s, which moves; after the apply, run:\n%s", h.service(), deleteCommand(h.object()))
}

// isFrozen reports whether Flux or Config Sync creates the resource but never updates it.
func isFrozen(r *manifest.Resource) bool {
	flux := strings.ToLower(r.Annotation("kustomize.toolkit.fluxcd.io/ssa"))
	return flux == "ifnotpresent" || flux == "ignore" || r.Annotation("client.lifecycle.config.k8s.io/mutation") == "ignore"
}

// readyServices returns the Services with a ready endpoint, or nil if the snapshot holds no EndpointSlices.
func readyServices(live *manifest.Set) map[service]bool {
	slices := live.Select("discovery.k8s.io", "EndpointSlice")
	if len(slices) == 0 {
		return nil
	}
	ready := map[service]bool{}
	for _, r := range slices {
		for _, endpoint := range node.Items(r.Root(), "endpoints") {
			if condition := node.Get(endpoint, "conditions", "ready"); node.IsNull(condition) || node.IsTrue(condition) {
				ready[service{r.Namespace(), r.Labels()[serviceNameLabel]}] = true
			}
		}
	}
	return ready
}
