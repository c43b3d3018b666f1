package retargetistiod

import (
	"slices"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var injectionNarrowed = rules.Add(fn.Rule{
	Code: "istiod-injection-narrowed", Severity: fn.Warning,
	Summary: "Namespaces labelled `istio-injection=enabled` no longer get sidecars.",
	Effect:  "Only the default revision answers to that label, so their new pods start without mTLS and authorization policies.",
	Advice:  "Label the namespaces that are not in the input `istio.io/rev=REVISION`, or make the revision the `default` tag.",
})

const (
	injectionLabel = install.InjectionLabel
	// The charts name the entries for the revision's label rev.namespace... and rev.object...
	byNamespace = "namespace." + injectorSuffix
	byObject    = "object." + injectorSuffix
)

// injectors returns the control plane's own injector entries.
func (t *repair) injectors() []hook {
	return slices.DeleteFunc(istioHooks(t.Set), func(h hook) bool {
		to := h.service()
		return h.config.Kind() != mutating || h.isTag() || to != t.source.service() && to != t.to.service()
	})
}

// reshapeInjector adds or removes the two entries that only the default revision has.
func (t *repair) reshapeInjector() {
	for _, h := range t.injectors() {
		name, list := node.Text(h.entry, "name"), node.Get(h.config.Root(), "webhooks")
		switch {
		case t.to.revision == install.DefaultRevision && (name == "rev."+byNamespace || name == "rev."+byObject):
			t.addDefaultEntry(h, list, name[len("rev."):])
		case t.to.revision != install.DefaultRevision && (name == byNamespace || name == byObject || name == "auto."+injectorSuffix):
			t.Report(followed, fn.At(h.config, h.entry), "removed webhook %s, which only the default revision has", name)
			node.Remove(list, func(entry *node.Node) bool { return entry == h.entry })
			if name == byNamespace {
				t.Report(injectionNarrowed, fn.At(h.config, nil),
					"namespaces outside the input that rely on %s=enabled get no sidecars from this istiod; label them %s=%s instead",
					injectionLabel, install.RevisionLabel, t.to.revision)
			}
		}
	}
}

func (t *repair) addDefaultEntry(model hook, list *node.Node, name string) {
	if slices.ContainsFunc(list.Content, func(entry *node.Node) bool { return node.Text(entry, "name") == name }) {
		return
	}
	entry := node.Detach(model.entry)
	node.SetString(entry, "name", name)
	for _, injector := range install.DefaultInjectors() {
		if injector.Name == name {
			node.Set(entry, "namespaceSelector", injector.NamespaceSelector)
			node.Set(entry, "objectSelector", injector.ObjectSelector)
		}
	}
	node.Append(list, entry)
	t.Report(followed, fn.At(model.config, entry), "added webhook %s, which the default revision has", name)
}

// labelDefaultClients names the new revision on what was injected without naming any.
func (t *repair) labelDefaultClients() {
	for _, r := range t.Select("", "Namespace") {
		if labels := node.Get(r.Root(), "metadata", "labels"); node.Text(labels, injectionLabel) == "enabled" {
			t.Report(followed, fn.At(r, node.Get(labels, injectionLabel)), "replaced with %s=%s", install.RevisionLabel, t.to.revision)
			node.Delete(labels, injectionLabel)
			node.SetString(labels, install.RevisionLabel, t.to.revision)
		}
	}
	t.labelDefaultPods()
}

func (t *repair) labelDefaultPods() {
	for _, w := range podsMentioning(t.Set, install.InjectLabel) {
		if revision, _ := w.Revision(); revision == install.DefaultRevision && t.covers(w.Resource) {
			t.setPodLabel(w, install.RevisionLabel, t.to.revision)
		}
	}
}
