package retargetistiod

import (
	"slices"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/manifest"
	"meshpatch.dev/meshpatch/internal/node"
)

var gatewayConfigured = rules.Add(fn.Rule{
	Code: "istiod-gateway-configured", Severity: fn.Info,
	Summary: "A gateway read the mesh config from its own namespace, which istiod has left. It now carries the proxy settings in an annotation.",
	Advice:  "Without them it would look for istiod in `istio-system`. Keep the annotation in step with `defaultConfig` of the mesh config.",
})

// keepGatewaysConfigured is for gateways that are not injected: they mount the mesh ConfigMap, and it is leaving.
func (t *repair) keepGatewaysConfigured() {
	meshes := t.ownData("istio", "mesh")
	if t.source.namespace == t.to.namespace || len(meshes) == 0 {
		return
	}
	defaults := node.Get(meshes[0].read(), "defaultConfig")
	isMesh := func(name *node.Node) bool { return name.Value == revisioned("istio", t.to) }
	for _, w := range workloads(t.Set, "istio-proxy") {
		if node.IsMap(defaults) && t.home(w.resource) == t.source.namespace && w.runsProxy() && slices.ContainsFunc(w.configMaps(), isMesh) {
			if err := t.annotateProxy(w, defaults); err != nil {
				t.Report(fn.Malformed, fn.At(w.resource, w.pod), "cannot annotate the pod: %v", err)
			}
		}
	}
}

// annotateProxy copies the settings that the pod does not override.
func (t *repair) annotateProxy(w workload, defaults *node.Node) error {
	annotations, err := node.EnsureMap(w.pod, "metadata", "annotations")
	if err != nil {
		return err
	}
	text, err := manifest.EditText(node.Text(annotations, proxyConfigAnnotation), func(config *node.Node) error {
		addMissing(config, defaults)
		return nil
	})
	if err != nil {
		return err
	}
	setText(annotations, proxyConfigAnnotation, text)
	t.Report(gatewayConfigured, fn.At(w.resource, node.Get(annotations, proxyConfigAnnotation)),
		"copied defaultConfig here, since the mesh ConfigMap that this pod mounts moves to %s", t.to.namespace)
	return nil
}

func addMissing(config, defaults *node.Node) {
	if !node.IsMap(config) {
		return
	}
	for key, value := range node.Fields(defaults) {
		if own := node.Get(config, key); own != nil {
			addMissing(own, value)
		} else {
			node.Set(config, key, node.Detach(value))
		}
	}
}
