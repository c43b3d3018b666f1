package retargetistiod

import (
	"slices"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// pods is a workload of the input, with the fields of its template that name istiod.
type pods struct{ *mesh.Workload }

// podsMentioning returns the workloads that may mention one of the words.
func podsMentioning(set *manifest.Set, words ...string) []pods {
	return lists.Map(mesh.Of(set).PodTemplates(words...), func(w *mesh.Workload) pods { return pods{w} })
}

func (w pods) containers() []*node.Node {
	return slices.Concat(node.Items(w.Pod, "spec", "initContainers"), node.Items(w.Pod, "spec", "containers"))
}

// env returns the literal values of the named variables, in all containers.
func (w pods) env(names ...string) []*node.Node {
	var values []*node.Node
	for _, container := range w.containers() {
		for _, variable := range node.Items(container, "env") {
			if value := node.Get(variable, "value"); node.IsScalar(value) && slices.Contains(names, node.Text(variable, "name")) {
				values = append(values, value)
			}
		}
	}
	return values
}

// configMaps returns the names of the ConfigMaps that the pod mounts.
func (w pods) configMaps() []*node.Node { return w.volumes("configMap", "name") }

func (w pods) volumes(path ...string) []*node.Node {
	var names []*node.Node
	for _, volume := range node.Items(w.Pod, "spec", "volumes") {
		if name := node.Get(volume, path...); node.IsScalar(name) {
			names = append(names, name)
		}
	}
	return names
}

// runsProxy reports whether the manifest itself holds Istio's proxy, as the gateways that are not injected do.
func (w pods) runsProxy() bool {
	return slices.ContainsFunc(w.containers(), func(c *node.Node) bool { return node.Text(c, "name") == "istio-proxy" })
}
