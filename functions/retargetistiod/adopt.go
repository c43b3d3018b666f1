package retargetistiod

import (
	"slices"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var webhookAdopted = rules.Add(fn.Rule{
	Code: "istiod-webhook-adopted", Severity: fn.Info,
	Summary: "A corrected copy of a stale webhook configuration was added to the output.",
	Advice:  "Apply it first. A server-side apply must force conflicts, since another manager owns the fields.",
})

// deactivatedLabel is how istioctl switches an injector off: it selects a label that no pod has.
const deactivatedLabel = "istio.io/deactivated"

// adopter returns the control plane that can take over a stale webhook. That of another revision has none,
// since which revision a workload runs is the user's choice. The default validator serves whichever there is.
func (a *audit) adopter(h hook) (target, bool) {
	if i := slices.IndexFunc(a.targets, func(t target) bool { return t.revision == h.revision() }); i >= 0 {
		return a.targets[i], !a.targets[i].isPilot()
	}
	if h.config.Name() == install.DefaultValidator && len(a.targets) == 1 {
		return a.targets[0], true
	}
	return target{}, false
}

// adoptStale emits the cluster's configuration with the right Service, less what the server and istiod wrote.
// Its failure policy stays, so nothing is admitted unchecked in the meantime.
func (a *audit) adoptStale(h hook, to target) {
	live := h.config.Root()
	labels := h.config.Labels()
	labels[install.RevisionLabel] = to.revision
	root := node.Resource(node.Text(live, "apiVersion"), h.config.Kind(), "", h.config.Name(), node.Entry("webhooks", node.Detach(node.Get(live, "webhooks"))))
	node.Set(node.Get(root, "metadata"), "labels", node.StringMap(labels))
	redundant := h.config.Kind() == mutating && !h.isTag() &&
		slices.ContainsFunc(a.injectors(), func(other hook) bool { return other.revision() == to.revision && a.isServed(other.service()) })
	for _, entry := range hooksIn(nil, root) {
		if !a.goesWith(entry, h) {
			continue
		}
		entry.pointAt(to.service())
		node.Delete(node.Get(entry.entry, "clientConfig"), "caBundle")
		if redundant {
			// Entries cannot be removed by an apply that does not own them, but they can be made to match nothing.
			node.Set(entry.entry, "objectSelector", node.Map(node.Entry("matchLabels", node.StringMap(map[string]string{deactivatedLabel: "never-match"}))))
		}
	}
	if a.Generate(root, to.resource) == nil {
		return
	}
	finding := a.Report(webhookAdopted, h.place(), "in the cluster this calls Service %s", h.service())
	if finding.Changed("emitted a copy that calls %s", to); redundant {
		finding.Changed("emitted a copy that is switched off, since %s has its own injector", to)
	}
}

func (a *audit) isServed(s service) bool {
	return a.installs(s) || a.liveServices[s] != nil && !a.leaves(s)
}

// keepAdopted keeps the copies emitted earlier. Once applied they are no longer stale, and dropping them would have them pruned.
func (a *audit) keepAdopted() {
	for _, r := range selectMentioning(a.Set, isWebhookConfig, fn.GeneratedBy) {
		if a.Owns(r) {
			a.Generate(node.Clone(r.Root()), r)
		}
	}
}
