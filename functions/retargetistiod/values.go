package retargetistiod

import (
	"slices"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

const originalValues = "original-values"

// siblingNamespaces default to istiod's namespace in the charts up to Istio 1.7.
var siblingNamespaces = []string{"configNamespace", "configRootNamespace", "policyNamespace", "prometheusNamespace", "securityNamespace", "telemetryNamespace"}

// recordedValues are the Helm values that the charts keep, from Istio 1.26, for people and tools to read.
func (t *repair) recordedValues() []embedded {
	return slices.Concat(t.ownData("values", "merged-values"), t.ownData("values", originalValues))
}

// retargetValues corrects the Helm values that the injector builds each sidecar from, and their record.
func (t *repair) retargetValues() {
	for _, e := range t.ownData("istio-sidecar-injector", "values") {
		t.edit(e, func(values *node.Node) {
			t.retargetInjector(e, node.Get(values, "global"))
			t.followValues(e, values)
		})
	}
	for _, e := range t.recordedValues() {
		t.edit(e, func(values *node.Node) { t.followValues(e, values) })
	}
}

func (t *repair) retargetInjector(e embedded, global *node.Node) {
	n := node.Get(global, "istioNamespace")
	if node.Text(n) == "" || n.Value == t.to.namespace {
		return
	}
	if _, ok := t.follow(service{n.Value, t.source.service().name}); ok {
		t.renderedFor[n.Value] = true
		t.Report(addressMisdirected, e.at(n), "global.istioNamespace sends sidecars to namespace %s, but istiod is %s",
			n.Value, t.to).Changed("changed it to %s", t.to.namespace)
		node.SetText(n, t.to.namespace)
	}
}

func (t *repair) followValues(e embedded, values *node.Node) {
	for key, n := range node.Fields(values, "global") {
		if (key == "istioNamespace" || slices.Contains(siblingNamespaces, key)) && t.renderedFor[node.Text(n)] {
			t.setIn(e, "global."+key, n, t.to.namespace)
		}
	}
	t.followAddress(node.Get(values, "global", "caAddress"), "caAddress", e.at)
	t.followAddress(node.Get(values, "meshConfig", "defaultConfig", discoveryKey), discoveryKey, e.at)
	if t.source.revision != t.to.revision && node.IsMap(values) {
		t.setRevisionValue(e, values)
	}
}

// setRevisionValue writes the default revision as the charts do: empty, or absent from what the user typed.
func (t *repair) setRevisionValue(e embedded, values *node.Node) {
	t.Report(followed, fn.At(e.resource, e.text), "changed revision from %q to %q", t.source.revision, t.to.revision)
	switch {
	case t.to.revision != install.DefaultRevision:
		node.SetString(values, "revision", t.to.revision)
	case e.text == node.Get(e.resource.Root(), "data", originalValues):
		node.Delete(values, "revision")
	default:
		node.SetString(values, "revision", "")
	}
}
