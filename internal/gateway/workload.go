package gateway

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"meshpatch.dev/meshpatch/internal/manifest"
	"meshpatch.dev/meshpatch/internal/node"
)

const (
	routerArgument  = "router"
	injectTemplates = "inject.istio.io/templates"
)

// workload is a Deployment or DaemonSet that runs Istio's proxy as a gateway.
type workload struct {
	Gateway
	containerPorts map[string]int
	// served is set when a Service in the input stands for these pods.
	served bool
}

type workloads struct {
	all []*workload
	// byLabel holds each workload under each of its labels, and under none.
	byLabel map[podLabel][]*workload
}

// podLabel is a label in one namespace, or in anyNamespace.
type podLabel struct{ namespace, key, value string }

const anyNamespace = "*"

func workloadsOf(resources []*manifest.Resource) *workloads {
	found := &workloads{byLabel: map[podLabel][]*workload{}}
	for _, r := range resources {
		w := readWorkload(r)
		if w == nil {
			continue
		}
		found.all = append(found.all, w)
		for _, namespace := range []string{w.Namespace, anyNamespace} {
			file := func(label podLabel) { found.byLabel[label] = append(found.byLabel[label], w) }
			file(podLabel{namespace: namespace})
			for key, value := range w.PodLabels {
				file(podLabel{namespace, key, value})
			}
		}
	}
	return found
}

func readWorkload(r *manifest.Resource) *workload {
	pod := node.Get(r.Root(), "spec", "template")
	proxy, labels := gatewayProxy(pod), node.TextMap(pod, "metadata", "labels")
	if proxy == nil || len(labels) == 0 {
		return nil
	}
	w := &workload{containerPorts: map[string]int{}, Gateway: Gateway{
		Shape: Workload, Resource: r, Name: r.Name(), Namespace: r.Namespace(),
		Selector: node.TextMap(r.Root(), "spec", "selector", "matchLabels"), PodLabels: labels,
	}}
	if len(w.Selector) == 0 {
		w.Selector = labels
	}

	if _, tag, ok := strings.Cut(node.Text(proxy, "image"), "proxyv2:"); ok {
		w.IstioMinor = minorOf(tag)
	}
	for _, port := range node.Items(proxy, "ports") {
		w.containerPorts[node.Text(port, "name")], _ = node.Number(port, "containerPort")
	}
	w.Role = roleOf(&w.Gateway, r.Labels())
	return w
}

// gatewayProxy returns the container that runs the proxy, if the pod is a gateway.
func gatewayProxy(pod *node.Node) *node.Node {
	templates := strings.Split(strings.ReplaceAll(node.Text(pod, "metadata", "annotations", injectTemplates), " ", ""), ",")
	for _, container := range node.Items(pod, "spec", "containers") {
		args := node.Texts(container, "args")
		isProxy := node.Text(container, "name") == "istio-proxy"
		if isProxy && slices.Contains(templates, "gateway") ||
			slices.Contains(args, "proxy") && slices.Contains(args, routerArgument) {
			return container
		}
	}
	return nil
}

var istioTag = regexp.MustCompile(`^1\.(\d+)\b`)

func minorOf(tag string) int {
	match := istioTag.FindStringSubmatch(tag)
	if match == nil {
		return 0
	}
	minor, _ := strconv.Atoi(match[1]) // out of range is unknown
	return minor
}

// near returns the namespaces under which a workload that may be in namespace is filed.
func near(namespace string) []string {
	if namespace == "" {
		return []string{anyNamespace}
	}
	return []string{namespace, ""}
}

// selectedBy looks only at the workloads that have the rarest label of the selector.
func (ws *workloads) selectedBy(namespace string, selector map[string]string) []*workload {
	if ws == nil || len(selector) == 0 {
		return nil
	}
	var selected []*workload
	for _, namespace := range near(namespace) {
		fewest := ws.all
		for key, value := range selector {
			if labelled := ws.byLabel[podLabel{namespace, key, value}]; len(labelled) <= len(fewest) {
				fewest = labelled
			}
		}
		selected = append(selected, fewest...)
	}
	return slices.DeleteFunc(selected, func(w *workload) bool { return !w.SelectedBy(selector) })
}

// areSelectedBy reads no more of the Service than its selector, and that only if a gateway is near.
func (ws *workloads) areSelectedBy(service *manifest.Resource) bool {
	namespace := service.Namespace()
	return slices.ContainsFunc(near(namespace), func(n string) bool { return len(ws.byLabel[podLabel{namespace: n}]) > 0 }) &&
		len(ws.selectedBy(namespace, node.TextMap(service.Peek("spec", "selector")))) > 0
}

func (ws *workloads) withoutService() []*Gateway {
	var gateways []*Gateway
	for _, w := range ws.all {
		if !w.served {
			gateways = append(gateways, &w.Gateway)
		}
	}
	return gateways
}
