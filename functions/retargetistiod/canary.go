package retargetistiod

import (
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/spell"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/mesh/workload"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var revisionSwitched = rules.Add(fn.Rule{
	Code: "istiod-revision-switched", Severity: fn.Info,
	Summary: "A namespace now gets its sidecars from the other revision.",
	Effect:  "Pods that are running keep their sidecar, and the old istiod, until they are restarted.",
	Advice:  "After the apply, run `kubectl rollout restart deployment -n NAMESPACE`. Remove the old istiod only when `istioctl proxy-status` lists no proxy on it.",
})

var revisionRemains = rules.Add(fn.Rule{
	Code: "istiod-revision-remains", Severity: fn.Warning,
	Summary: "Something still depends on the old revision after a canary upgrade.",
	Effect:  "Its pods stay on the old istiod, and lose their config and certificates when that is removed. A selector stops matching what has moved.",
	Advice:  "Point a tag at the new revision with `istioctl tag set TAG --revision REVISION --overwrite`. Change any other label or selector by hand.",
})

var configUnread = rules.Add(fn.Rule{
	Code: "istiod-config-unread", Severity: fn.Error,
	Summary: "Workloads would lose a policy or filter that only the old revision reads.",
	Effect:  "An istiod ignores resources with another revision's `istio.io/rev` label, so requests to the moved pods would skip it.",
	Advice:  "Remove the `istio.io/rev` label, so that both revisions read the resource, or add a copy with the new revision's label.",
})

var trafficConfigUnread = configUnread.As(fn.Warning, "for routing and telemetry resources")

// resolveCanary returns the repair that moves workloads between two control planes, and false if the config asks for something else.
func (c *Config) resolveCanary(w *world) (*repair, bool) {
	from, to := matching(w.planes, Istiod{Revision: c.From}), matching(w.planes, c.Istiod)
	if c.From == "" || c.Istiod.Revision == "" || c.From == c.Istiod.Revision || len(c.Namespaces) == 0 && (len(from) == 0 || len(to) == 0) {
		return nil, false
	}
	if len(to) == 0 {
		to = matching(w.livePlanes, c.Istiod)
	}
	if len(to) == 0 && len(w.planes) == 0 && c.Istiod.Namespace != "" {
		to = []plane{{namespace: c.Istiod.Namespace, revision: c.Istiod.Revision}}
	}
	switch {
	case len(to) == 0:
		w.Report(fn.TargetMissing, fn.Place{}, "found no istiod of revision %s, so pods would start without a sidecar; add it to the input or to --live", c.Istiod.Revision)
	case c.RootNamespace != "":
		w.Report(cannotMove, fn.Place{}, "a canary upgrade leaves both control planes alone; set rootNamespace in a step of its own")
	case len(from) > 1 || len(to) > 1:
		reportAmbiguous(w, slices.Concat(from, to))
	case to[0].namespace == "":
		w.Report(ambiguous, fn.At(to[0].resource, nil), "istiod names no namespace; give it with -n")
	default:
		if len(from) == 0 {
			from = []plane{{namespace: to[0].namespace, revision: c.From}}
		}
		t := newRepair(w, c, from[0], to[0])
		t.canary = true
		return t, true
	}
	return nil, true
}

// switchWorkloads is a canary upgrade: it edits namespaces and workloads, and neither control plane.
func (t *repair) switchWorkloads() {
	t.requireNamespaces()
	for _, r := range selectMentioning(t.Set, notCRD, install.RevisionLabel, injectionLabel) {
		switch kind := mesh.KindOf(r); {
		case kind == mesh.NamespaceKind && t.covers(r):
			t.switchNamespace(r)
		case isWebhookConfig(r.Identity()):
			t.warnOfTag(r)
		case strings.HasSuffix(kind.Group, ".istio.io") || !t.covers(r):
		case workload.RunsPods(r) && t.namesOldRevision(node.Get(r.Root(), "spec", "selector")):
			t.Report(cannotMove, fn.At(r, node.Get(r.Root(), "spec", "selector")),
				"this selector names revision %s and cannot be updated; add a second %s for revision %s, or leave this namespace out of namespaces", t.fromRevision, r.Kind(), t.to.revision)
		case workload.RunsPods(r) || kind == mesh.KubernetesGateway || kind == mesh.ServiceKind || kind.Name == "PodDisruptionBudget":
			t.relabel(r)
		case t.namesOldRevision(node.Get(r.Root(), "spec")):
			t.Report(revisionRemains, fn.At(r, nil), "this names revision %s, which its pods or namespaces are leaving; make it name %s too", t.fromRevision, t.to.revision)
		}
	}
	t.guardRevisionedConfig()
	t.remountMeshConfig()
	if t.isDefault(t.fromRevision) {
		t.labelDefaultPods()
	}
	t.retargetProxyConfigs()
	t.retargetEnvironment()
	t.overrideBuiltInAddress()
}

// covers reports whether the repair may edit r. In a canary upgrade, that is what lies in the chosen namespaces and is no part of a control plane.
func (t *repair) covers(r *manifest.Resource) bool {
	if !t.canary {
		return true
	}
	namespace := r.Namespace()
	if mesh.KindOf(r) == mesh.NamespaceKind {
		namespace = r.Name()
	}
	return t.isChosen(namespace) && !slices.ContainsFunc(t.planes, func(p plane) bool { return t.isPartOf(r, p) }) && !selectsIstiod(node.Get(r.Root(), "spec"))
}

func (t *repair) isChosen(namespace string) bool {
	return len(t.config.Namespaces) == 0 || slices.Contains(t.config.Namespaces, namespace)
}

func (t *repair) isPartOf(r *manifest.Resource, p plane) bool {
	return r == p.resource || t.home(r) == p.namespace && slices.ContainsFunc(members, func(m member) bool {
		_, is := m.rename(r, p, p)
		return is
	})
}

func (t *repair) requireNamespaces() {
	var inInput []string
	for _, r := range t.All() {
		if inInput = append(inInput, r.Namespace()); mesh.KindOf(r) == mesh.NamespaceKind {
			inInput = append(inInput, r.Name())
		}
	}
	for _, name := range t.config.Namespaces {
		found := t.Mesh.Named(mesh.NamespaceKind, "", name)
		switch {
		case !slices.Contains(inInput, name):
			if !t.config.Optional {
				t.Report(fn.TargetMissing, fn.Place{}, "the input holds nothing of namespace %s%s", name, spell.Hint(name, inInput))
			}
		case len(found) == 0 || !t.Mesh.InInput(found[0]) && t.injectsFromOld(found[0]):
			t.Report(revisionRemains, fn.Place{}, "Namespace %s is not in the input, so its labels were not changed; if they name revision %s, label it %s=%s",
				name, t.fromRevision, install.RevisionLabel, t.to.revision)
		}
	}
}

// isDefault reports whether a revision answers to istio-injection=enabled without the help of a tag.
func (t *repair) isDefault(revision string) bool {
	return revision == install.DefaultRevision && !slices.ContainsFunc(istioHooks(t.Set), func(h hook) bool {
		return h.config.Labels()[install.TagLabel] == install.DefaultRevision && h.revision() != revision
	})
}

func (t *repair) injectsFromOld(namespace *manifest.Resource) bool {
	revision, label := workload.Namespace{Labels: namespace.Labels()}.Revision()
	return revision == t.fromRevision && (label != injectionLabel || t.isDefault(revision))
}

func (t *repair) switchNamespace(r *manifest.Resource) {
	labels := node.Get(r.Root(), "metadata", "labels")
	switch {
	case t.injectsFromOld(r):
		// istio-injection wins over the revision's label, so it has to go.
		if node.Get(labels, install.RevisionLabel) != nil || !node.Rename(labels, injectionLabel, install.RevisionLabel) {
			node.Delete(labels, injectionLabel)
		}
		node.SetString(labels, install.RevisionLabel, t.to.revision)
		t.Report(revisionSwitched, fn.At(r, node.Get(labels, install.RevisionLabel)),
			"moved from revision %s to %s; restart its pods after the apply", t.fromRevision, t.to.revision)
	case node.Text(labels, install.RevisionLabel) == t.fromRevision && node.Text(labels, injectionLabel) == "enabled":
		t.Report(revisionRemains, fn.At(r, node.Get(labels, injectionLabel)),
			"this label wins over %s, so the namespace was not moved; remove it to choose the revision", install.RevisionLabel)
	default:
		// Without injection the label still picks the istiod of the namespace's gateways and waypoints.
		t.relabel(r)
	}
}

func (t *repair) warnOfTag(r *manifest.Resource) {
	if r.Kind() == mutating && isTag(r) && r.Labels()[install.RevisionLabel] == t.fromRevision {
		t.Report(revisionRemains, fn.At(r, nil), "namespaces and pods that use this tag stay on revision %s; point the tag at %s to move them", t.fromRevision, t.to.revision)
	}
}

func (t *repair) namesOldRevision(root *node.Node) bool {
	return node.Find(root, func(n *node.Node) bool {
		values := node.Texts(n, "values")
		return node.Text(n, install.RevisionLabel) == t.fromRevision ||
			node.Text(n, "key") == install.RevisionLabel && slices.Contains(values, t.fromRevision) && !slices.Contains(values, t.to.revision)
	}) != nil
}

// guardRevisionedConfig finds Istio resources that the new istiod would not read. Relabelling them would take them from the pods that have not restarted yet.
func (t *repair) guardRevisionedConfig() {
	isConfig := func(id manifest.Identity) bool {
		return strings.HasSuffix(id.Group(), ".istio.io") && id.Group() != "install.istio.io"
	}
	configs := selectMentioning(t.Set, isConfig, install.RevisionLabel)
	// A copy is of the same kind and namespace, and has the name that is left when the revision is taken out.
	copyKey := func(r *manifest.Resource, revision string) object {
		return object{r.Kind(), t.home(r), strings.Trim(strings.ReplaceAll(r.Name(), revision, ""), "-.")}
	}
	copied := map[object]bool{}
	for _, r := range configs {
		if r.Labels()[install.RevisionLabel] == t.to.revision {
			copied[copyKey(r, t.to.revision)] = true
		}
	}
	for _, r := range configs {
		reaches := t.isChosen(t.home(r)) || t.Mesh.IsRoot(r.Namespace()).Possible()
		if r.Labels()[install.RevisionLabel] != t.fromRevision || !reaches || t.isChartFilter(r) || copied[copyKey(r, t.fromRevision)] {
			continue
		}
		rule := trafficConfigUnread
		if kind := mesh.KindOf(r); kind == mesh.EnvoyFilter || kind.Group == mesh.AuthorizationPolicy.Group || kind.Group == mesh.WasmPlugin.Group {
			rule = configUnread
		}
		t.Report(rule, fn.At(r, node.Get(r.Root(), "metadata", "labels", install.RevisionLabel)),
			"only revision %s reads this resource, so the workloads that move would lose it; remove the label, or add a copy for revision %s, named %s-%s",
			t.fromRevision, t.to.revision, copyKey(r, t.fromRevision).name, t.to.revision)
	}
}
