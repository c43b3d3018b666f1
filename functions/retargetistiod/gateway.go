package retargetistiod

import (
	"slices"

	"meshpatch.dev/meshpatch/internal/edit/setting"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var gatewayConfigured = rules.Add(fn.Rule{
	Code: "istiod-gateway-configured", Severity: fn.Info,
	Summary: "A gateway now carries its proxy settings in an annotation.",
	Effect:  "It read them from the mesh config in its own namespace, which istiod has left. Without them it would look for istiod in `istio-system`.",
	Advice:  "Keep `proxy.istio.io/config` in step with `defaultConfig` of the mesh config.",
})

// keepGatewaysConfigured is for gateways that are not injected: they mount the mesh ConfigMap, and it is leaving.
func (t *repair) keepGatewaysConfigured() {
	meshes := t.ownMeshConfigs()
	if t.source.namespace == t.to.namespace || len(meshes) == 0 {
		return
	}
	defaults := meshes[0].Get("defaultConfig")
	isMesh := func(name *node.Node) bool { return name.Value == revisioned("istio", t.to) }
	for _, w := range podsMentioning(t.Set, "istio-proxy") {
		if node.IsMap(defaults) && t.home(w.Resource) == t.source.namespace && w.runsProxy() && slices.ContainsFunc(w.configMaps(), isMesh) {
			if place, ok := t.annotateProxy(w, defaults); ok {
				t.Report(gatewayConfigured, place, "copied defaultConfig here, since the mesh ConfigMap that this pod mounts moves to %s", t.to.namespace)
			}
		}
	}
}

// builtIn is the istiod that a proxy calls when nothing gives it a discovery address.
var builtIn = service{install.DefaultNamespace, istiodName}

func (t *repair) leavesBuiltIn() bool { return t.moving() && t.source.service() == builtIn }

func discoveryAddressOf(s service) string { return address{service: s, rest: ".svc:15012"}.String() }

// overrideBuiltInAddress is for proxies that would still ask the old istiod for their config.
func (t *repair) overrideBuiltInAddress() {
	if len(t.clients) == 0 || t.to.service() == builtIn {
		return
	}
	told := map[*manifest.Resource]bool{}
	meshes := map[object]bool{{"ConfigMap", t.to.namespace, revisioned("istio", t.to)}: true}
	for _, config := range proxyConfigs(t.Set) {
		if config.address() != "" {
			told[config.resource], meshes[t.objectOf(config.resource)] = true, true
		}
	}
	wanted := discoveryAddressOf(t.to.service())
	for _, w := range t.clients {
		isMesh := func(name *node.Node) bool { return meshes[object{"ConfigMap", t.home(w.Resource), name.Value}] }
		if told[w.Resource] || !w.runsProxy() || slices.ContainsFunc(w.configMaps(), isMesh) {
			continue
		}
		told[w.Resource] = true
		if place, ok := t.annotateProxy(w, node.Map(node.Entry(discoveryKey, node.String(wanted)))); ok {
			t.Report(addressMisdirected, place, "nothing gives this proxy a discoveryAddress, so it calls %s, but istiod is %s",
				discoveryAddressOf(builtIn), t.to).Changed("it is now %s", wanted)
		}
	}
}

// annotateProxy copies the settings that the pod does not override, and returns where they are.
func (t *repair) annotateProxy(w pods, defaults *node.Node) (fn.Place, bool) {
	text, err := setting.OfProxy(w.Pod, []string{"metadata", "annotations"}, func(config *node.Node) error {
		addMissing(config, defaults)
		return nil
	})
	if err != nil {
		t.Report(fn.Malformed, fn.At(w.Resource, w.Pod), "cannot annotate the pod: %v", err)
	}
	return fn.At(w.Resource, text), err == nil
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
