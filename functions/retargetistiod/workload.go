package retargetistiod

import (
	"cmp"
	"slices"

	"meshpatch.dev/meshpatch/internal/manifest"
	"meshpatch.dev/meshpatch/internal/mesh/istiod"
	"meshpatch.dev/meshpatch/internal/node"
)

const injectLabel = "sidecar.istio.io/inject"

// podPaths leads from each kind of workload to its pod.
var podPaths = map[string][]string{
	"Pod":         {},
	"Deployment":  {"spec", "template"},
	"DaemonSet":   {"spec", "template"},
	"StatefulSet": {"spec", "template"},
	"ReplicaSet":  {"spec", "template"},
	"Rollout":     {"spec", "template"},
	"Job":         {"spec", "template"},
	"CronJob":     {"spec", "jobTemplate", "spec", "template"},
}

// workload is a resource with the pod that it runs.
type workload struct {
	resource *manifest.Resource
	pod      *node.Node
}

// workloads returns those that may mention one of the words.
func workloads(set *manifest.Set, words ...string) []workload {
	var found []workload
	for _, r := range selectMentioning(set, func(id manifest.Identity) bool { return podPaths[id.Kind] != nil }, words...) {
		if pod := node.Get(r.Root(), podPaths[r.Kind()]...); node.IsMap(pod) {
			found = append(found, workload{r, pod})
		}
	}
	return found
}

func (w workload) labels() *node.Node { return node.Get(w.pod, "metadata", "labels") }

func (w workload) containers() []*node.Node {
	return slices.Concat(node.Items(w.pod, "spec", "initContainers"), node.Items(w.pod, "spec", "containers"))
}

// env returns the literal values of the named variables, in all containers.
func (w workload) env(names ...string) []*node.Node {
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
func (w workload) configMaps() []*node.Node { return w.volumes("configMap", "name") }

func (w workload) volumes(path ...string) []*node.Node {
	var names []*node.Node
	for _, volume := range node.Items(w.pod, "spec", "volumes") {
		if name := node.Get(volume, path...); node.IsScalar(name) {
			names = append(names, name)
		}
	}
	return names
}

// runsProxy reports whether the manifest itself holds Istio's proxy, as the gateways that are not injected do.
func (w workload) runsProxy() bool {
	return slices.ContainsFunc(w.containers(), func(c *node.Node) bool { return node.Text(c, "name") == "istio-proxy" })
}

// injectedBy returns the revision that the pod's own labels ask for, or "".
func (w workload) injectedBy() string {
	revision := node.Text(w.labels(), istiod.RevisionLabel)
	if node.Text(w.labels(), injectLabel) == "true" {
		return cmp.Or(revision, istiod.DefaultRevision)
	}
	return revision
}
