package retargetistiod

import (
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

const (
	snapshotCommand  = "kubectl get validatingwebhookconfigurations,mutatingwebhookconfigurations,services,endpointslices,namespaces -A -o yaml"
	serviceNameLabel = "kubernetes.io/service-name"
)

var webhookStale = rules.Add(fn.Rule{
	Code: "istiod-webhook-stale", Severity: fn.Error,
	Summary:  "A leftover webhook in the cluster blocks Istio resources or pods.",
	Effect:   "It calls an istiod that is gone, and applying the input will not repair it.",
	Advice:   "Delete the webhook configuration with `kubectl delete`. If changes can only reach the cluster through Git, set `adoptStale: true`. To find these, pass `--live` the output of `" + snapshotCommand + "`.",
	Symptoms: append([]string{`webhook \\?"?[a-z.]*(validation|sidecar-injector)\.istio\.io.*service \S+ not found`}, webhookSymptoms...),
})

var webhookOutdated = rules.Add(fn.Rule{
	Code: "istiod-webhook-outdated", Severity: fn.Warning, Unfixed: fn.Error,
	Summary: "A webhook in the cluster may block the apply that would repair it.",
	Effect:  "It calls an istiod that is gone, and blocks what it selects until the corrected one in the input is applied.",
	Advice:  "Apply the webhook configuration before the other resources, then dump the cluster again.",
})

var webhookStranded = rules.Add(fn.Rule{
	Code: "istiod-webhook-stranded", Severity: fn.Warning,
	Summary: "A webhook in the cluster will block Istio resources or pods once istiod has moved.",
	Effect:  "It is not in the input, so it goes on calling the old istiod.",
	Advice:  "Delete it after the apply, or set `adoptStale: true`.",
})

var webhookUnserved = rules.Add(fn.Rule{
	Code: "istiod-webhook-unserved", Severity: fn.Warning,
	Summary:  "A webhook in the cluster calls an istiod that has no ready pod.",
	Effect:   webhookEffect,
	Advice:   "Bring that istiod up, or delete the webhook configuration if it was uninstalled.",
	Symptoms: []string{`no endpoints available for service \\?"istiod`},
})

var snapshotMissing = rules.Add(fn.Rule{
	Code: "istiod-snapshot-missing", Severity: fn.Warning, UnderCheck: fn.Info,
	Summary: "The cluster was not checked for stale webhooks.",
	Effect:  "No snapshot of its webhooks was given, and a stale one does not show in the manifests.",
	Advice:  "Pass `--live` the output of `" + snapshotCommand + "`.",
})

func (a *audit) judgeCluster() {
	if len(a.Live.Select(admissionGroup, validating, mutating)) == 0 {
		a.Report(snapshotMissing, fn.Place{}, "the snapshot holds no webhook configuration; if the cluster has some, dump it with: %s", snapshotCommand)
	}
	ready := readyServices(a.Live)
	for _, h := range firstOfEach(istioHooks(a.Live)) {
		s, inInput := h.service(), a.Namesake(h.config.Root())
		switch {
		case a.settled[h.object()]:
		case inInput != nil && !isFrozen(inInput):
			a.judgeReplaced(h, inInput)
		case a.provesAbsent(s) && !a.installs(s):
			a.reportStale(h, inInput)
		case a.leaves(s):
			a.reportStranded(h, inInput)
		case a.liveServices[s] != nil:
			if ready != nil && !ready[s] && node.Text(a.liveServices[s].Peek("spec"), "type") != "ExternalName" {
				a.Report(webhookUnserved, h.place(), "this webhook calls Service %s, which has no ready endpoint; start that istiod, or if it is gone for good:\n%s",
					s, a.removal(h))
			}
		case !a.installs(s) && !a.isTarget(s):
			a.Report(webhookSuspect, h.place(), "this webhook is suspect: the input lacks its Service %s, and the snapshot does not list the Services of all namespaces; if that Service is gone:\n%s",
				s, a.removal(h))
		}
	}
}

// removal returns the command that takes a webhook out of the cluster, and spares entries beside it that may work.
func (a *audit) removal(h hook) string {
	root := h.config.Root()
	going := slices.DeleteFunc(hooksIn(h.config, root), func(entry hook) bool { return !a.goesWith(entry, h) })
	if len(going) < len(node.Items(root, "webhooks")) {
		return kubectl("edit", h.object()) + "  # remove only the entries that call that Service"
	}
	if h.isTag() {
		return "# Pods that use this tag then start without a sidecar, until istioctl tag set creates it again.\n" + kubectl("delete", h.object())
	}
	return kubectl("delete", h.object())
}

// goesWith reports whether an entry shares the fate of h, in the same configuration.
func (a *audit) goesWith(entry, h hook) bool {
	s := entry.service()
	return s == h.service() || a.provesAbsent(s) && !a.installs(s)
}

// leaves reports whether the repair moved a Service away.
func (a *audit) leaves(s service) bool {
	_, ok := a.moves.destination(object{"Service", s.namespace, s.name})
	return ok
}

func (a *audit) judgeReplaced(h hook, inInput *manifest.Resource) {
	s := h.service()
	if !a.provesAbsent(s) || a.installs(s) || a.isTarget(s) || inInput.Annotation(fn.GeneratedBy) != "" {
		return
	}
	if !slices.ContainsFunc(hooksIn(inInput, inInput.Root()), func(rendered hook) bool { return rendered.service() == s }) {
		a.Report(webhookOutdated, h.place(), "this webhook calls Service %s, which does not exist; apply its copy in the input before anything else, or run:\n%s",
			s, a.removal(h))
	}
}

func (a *audit) reportStale(h hook, inInput *manifest.Resource) {
	a.settled[h.object()] = true
	to, adoptable := a.adopter(h)
	if adoptable = adoptable && inInput == nil; adoptable && a.adopt {
		a.adoptStale(h, to)
		return
	}
	remedy := "delete it"
	switch {
	case adoptable:
		remedy = "set adoptStale: true to emit a corrected one, or delete it"
	case inInput != nil:
		remedy = "its copy in the input is only ever created, so delete it"
	}
	finding := a.Report(webhookStale, h.place(), "this webhook is left in the cluster and calls Service %s, which does not exist; %s:\n%s",
		h.service(), remedy, a.removal(h))
	if adoptable && to.config != nil {
		to.config.AdoptStale = true
		finding.FixWith(to.config)
	}
}

func (a *audit) reportStranded(h hook, inInput *manifest.Resource) {
	a.settled[h.object()] = true
	if _, listedAsOrphan := a.moves.destination(h.object()); listedAsOrphan {
		return
	}
	if to, ok := a.adopter(h); ok && a.adopt && inInput == nil {
		a.adoptStale(h, to)
		return
	}
	a.Report(webhookStranded, h.place(), "this webhook calls Service %s, which moves; after the apply, run:\n%s", h.service(), a.removal(h))
}

// isFrozen reports whether Flux or Config Sync creates the resource but never updates it.
func isFrozen(r *manifest.Resource) bool {
	flux := strings.ToLower(r.Annotation("kustomize.toolkit.fluxcd.io/ssa"))
	return flux == "ifnotpresent" || flux == "ignore" || r.Annotation("client.lifecycle.config.k8s.io/mutation") == "ignore"
}
