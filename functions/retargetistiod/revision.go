package retargetistiod

import (
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// changeRevision hands everything that the old revision served to the new one.
func (t *repair) changeRevision() {
	if t.fromRevision == t.to.revision {
		return
	}
	for _, r := range selectMentioning(t.Set, notCRD, install.RevisionLabel) {
		t.relabel(r)
	}
	t.remountMeshConfig()
	for _, value := range t.istiodPod().env("REVISION") {
		t.set(t.source.resource, value, t.to.revision)
	}
	if t.moving() && t.crossesDefault() {
		t.reselectPods()
		t.reshapeInjector()
	}
	if t.fromRevision == install.DefaultRevision {
		t.labelDefaultClients()
	}
}

// remountMeshConfig gives the gateways that are not injected the mesh config of the new revision.
func (t *repair) remountMeshConfig() {
	mesh := install.Revisioned("istio", t.fromRevision)
	for _, w := range podsMentioning(t.Set, "istio-proxy") {
		for _, name := range w.configMaps() {
			if name.Value == mesh && w.runsProxy() && t.covers(w.Resource) {
				t.set(w.Resource, name, revisioned("istio", t.to))
			}
		}
	}
}

// crossesDefault reports whether the move is to or from the default revision, which the charts lay out differently.
func (t *repair) crossesDefault() bool {
	return (t.source.revision == install.DefaultRevision) != (t.to.revision == install.DefaultRevision)
}

// relabel changes the revision in labels, annotations and selectors.
func (t *repair) relabel(r *manifest.Resource) {
	// A tag that is the default also selects "default", which is then its own name and no revision.
	keepsSelectors := isTag(r)
	if keepsSelectors && !t.moving() {
		return
	}
	node.Walk(r.Root(), func(n *node.Node) {
		values := []*node.Node{node.Get(n, install.RevisionLabel)}
		if node.Text(n, "key") == install.RevisionLabel && !keepsSelectors {
			values = node.Items(n, "values")
		}
		for _, value := range values {
			if node.Text(value) == t.fromRevision {
				t.set(r, value, t.to.revision)
			}
		}
	})
}

// reselectPods keeps the revisions' pods apart. The default revision selects "istio: pilot", which the others must not carry.
func (t *repair) reselectPods() {
	toDefault := t.to.revision == install.DefaultRevision
	for _, r := range t.parts {
		selector := podSelector(r)
		if !node.IsMap(selector) {
			continue
		}
		t.Report(followed, fn.At(r, selector), "now selects the pods of revision %s", t.to.revision)
		if !toDefault {
			node.Delete(selector, "istio")
			node.SetString(selector, "app", istiodName)
			node.SetString(selector, install.RevisionLabel, t.to.revision)
			continue
		}
		node.Delete(selector, install.RevisionLabel)
		if r.Kind() == "Deployment" {
			node.Delete(selector, "app")
		}
		node.SetString(selector, "istio", "pilot")
	}
	if pod := t.istiodPod(); toDefault {
		t.setPodLabel(pod, "istio", "pilot")
	} else {
		t.setPodLabel(pod, "istio", istiodName)
		t.setPodLabel(pod, "app", istiodName)
		t.setPodLabel(pod, install.RevisionLabel, t.to.revision)
	}
}

func podSelector(r *manifest.Resource) *node.Node {
	switch r.Kind() {
	case "Service":
		return node.Get(r.Root(), "spec", "selector")
	case "Deployment", "PodDisruptionBudget":
		return node.Get(r.Root(), "spec", "selector", "matchLabels")
	}
	return nil
}

func (t *repair) setPodLabel(w pods, key, value string) {
	if labels := node.Get(w.Pod, "metadata", "labels"); node.IsMap(labels) && node.Text(labels, key) != value {
		node.SetString(labels, key, value)
		t.Report(followed, fn.At(w.Resource, node.Get(labels, key)), "set to %q", value)
	}
}
