// Package workload reads sets of pods: their labels, and the proxy that they run.
package workload

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/base/spell"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// Proxy is the kind of Envoy that a workload's pods run.
type Proxy string

// UnknownProxy is for pods that get a sidecar or none, by the labels of a namespace that is not in the input.
const (
	UnknownProxy Proxy = "unknown"
	NoProxy      Proxy = "no proxy"
	Sidecar      Proxy = "sidecar"
	Gateway      Proxy = "gateway"
	Waypoint     Proxy = "waypoint"
)

// Workload is a set of pods that get the same config from istiod.
type Workload struct {
	// Resource defines the pods. It is nil for pods that only a config names.
	Resource *manifest.Resource
	// Namespace is "" if it is unknown.
	Name, Namespace string
	// Labels is all that is known of the pods' labels.
	Labels match.Labels
	// AllLabels is true if the pods have no other labels than those that Kubernetes and Istio add.
	AllLabels bool
	// ByIstiod is true for the pods that istiod deploys for a Gateway API Gateway.
	ByIstiod bool
	// Pod is the pod template, or nil if the input does not hold it.
	Pod *node.Node
	// Annotations holds those of pods without a template in the input, as far as they are known.
	Annotations *node.Node
	Proxy       Proxy
	// Ambient tells whether ztunnel takes the pods' traffic.
	Ambient match.Answer
	// Minor is the Istio of the proxy, or 0 if the manifests do not tell.
	Minor istio.Minor
}

// String gives "namespace/name", or the name alone.
func (w *Workload) String() string { return strings.TrimPrefix(w.Namespace+"/"+w.Name, "/") }

// Annotation returns one annotation of the pods, or "".
func (w *Workload) Annotation(key string) string {
	return node.Text(cmp.Or(node.Get(w.Pod, "metadata", "annotations"), w.Annotations), key)
}

// addedLabel matches the keys that Kubernetes, Istio and Argo Rollouts put on pods.
var addedLabel = lazy.NewRegexp(`^(([a-z.]+\.)?istio\.io|gateway\.networking\.k8s\.io|(topology|batch|statefulset|apps)\.kubernetes\.io)/` +
	`|^((rollouts-)?pod-template-hash|pod-template-generation|controller-revision-hash|controller-uid|job-name)$`)

// IsAddedLabel reports whether pods may have a label that their template lacks.
func IsAddedLabel(key string) bool { return addedLabel().MatchString(key) }

// SelectedBy tells whether the pods have every label of the selector.
func (w *Workload) SelectedBy(selector match.Labels) match.Answer {
	if !w.Labels.Compatible(selector) {
		return match.No
	}
	answer := match.Yes
	for key := range selector {
		if _, has := w.Labels[key]; has {
			continue
		}
		// istiod puts a Gateway's name only on the pods that it deploys.
		namesGateway := key == GatewayNameLabel || key == OldGatewayNameLabel
		if w.AllLabels && (!addedLabel().MatchString(key) || namesGateway && !w.ByIstiod) {
			return match.No
		}
		answer = match.Unknown
	}
	return answer
}

// templatePaths leads, for each kind that runs pods, from the resource to its pod template.
var templatePaths = map[[2]string][]string{
	{"", "Pod"}:                   {},
	{"", "ReplicationController"}: {"spec", "template"},
	{"apps", "Deployment"}:        {"spec", "template"},
	{"apps", "DaemonSet"}:         {"spec", "template"},
	{"apps", "StatefulSet"}:       {"spec", "template"},
	{"apps", "ReplicaSet"}:        {"spec", "template"},
	{"extensions", "Deployment"}:  {"spec", "template"},
	{"extensions", "DaemonSet"}:   {"spec", "template"},
	{"argoproj.io", "Rollout"}:    {"spec", "template"},
	{"batch", "Job"}:              {"spec", "template"},
	{"batch", "CronJob"}:          {"spec", "jobTemplate", "spec", "template"},
}

// RunsPods reports whether Read takes resources of this kind. It needs no parse.
func RunsPods(r *manifest.Resource) bool {
	id := r.Identity()
	_, runs := templatePaths[[2]string{id.Group(), id.Kind}]
	return runs
}

// Read returns nil if the resource has no pod template. Proxy is UnknownProxy unless the template holds the proxy.
func Read(r *manifest.Resource) *Workload {
	id := r.Identity()
	pod := node.Get(r.Root(), templatePaths[[2]string{id.Group(), id.Kind}]...)
	if !node.IsMap(pod) {
		return nil
	}
	w := &Workload{
		Resource: r, Name: id.Name, Namespace: r.Namespace(), Pod: pod,
		Labels: node.TextMap(pod, "metadata", "labels"), AllLabels: !r.Partial() && !labelsByStage(r),
	}
	var container *node.Node
	w.Proxy, container = w.ownProxy()
	if name, tag := istio.SplitImage(node.Text(container, "image")); strings.HasSuffix(name, "proxyv2") {
		w.Minor = istio.MinorIn(tag)
	}
	return w
}

// labelsByStage reports whether a Rollout gives its pods further labels while they are the canary, the preview or the stable ones.
func labelsByStage(r *manifest.Resource) bool {
	has := func(strategy, stage string) bool {
		return node.Get(r.Root(), "spec", "strategy", strategy, stage+"Metadata", "labels") != nil
	}
	return has("canary", "canary") || has("canary", "stable") || has("blueGreen", "active") || has("blueGreen", "preview")
}

// Containers lists the pods' containers, and the init containers that keep running.
func (w *Workload) Containers() []*node.Node {
	keepsRunning := func(container *node.Node) bool { return node.Text(container, "restartPolicy") == "Always" }
	return slices.Concat(node.Items(w.Pod, "spec", "containers"), lists.Filter(node.Items(w.Pod, "spec", "initContainers"), keepsRunning))
}

// ContainerPorts gives the numbers of the pods' named ports.
func (w *Workload) ContainerPorts() map[string]int {
	ports := map[string]int{}
	for _, port := range w.ports() {
		ports[node.Text(port, "name")], _ = node.Number(port, "containerPort")
	}
	return ports
}

// DeclaresPort reports whether a container lists a port of the number, with a name or without.
func (w *Workload) DeclaresPort(number int) bool {
	return slices.ContainsFunc(w.ports(), func(port *node.Node) bool {
		own, _ := node.Number(port, "containerPort")
		return own == number
	})
}

func (w *Workload) ports() []*node.Node {
	return lists.FlatMap(w.Containers(), func(container *node.Node) []*node.Node { return node.Items(container, "ports") })
}

// Title names the resource that defines the pods, if there is one.
func (w *Workload) Title() string {
	if w.Resource == nil {
		return w.String()
	}
	return w.Resource.String()
}

// The labels that hold, on the pods that istiod deploys for a Gateway API Gateway, that Gateway's name.
const (
	GatewayNameLabel    = "gateway.networking.k8s.io/gateway-name"
	OldGatewayNameLabel = "istio.io/gateway-name"
)

// GatewayName returns the name of the Gateway API Gateway that the pods belong to, or "".
func (w *Workload) GatewayName() string {
	return cmp.Or(w.Labels[GatewayNameLabel], w.Labels[OldGatewayNameLabel])
}

// SelectedOn is SelectedBy on one minor, which decides how istiod labels the pods that it deploys.
func (w *Workload) SelectedOn(selector match.Labels, minor istio.Minor) match.Answer {
	if !w.ByIstiod {
		return w.SelectedBy(selector)
	}
	rest, answer := match.Labels{}, match.Yes
	for key, value := range selector {
		switch named := match.Is(value == w.GatewayName()); {
		case key == GatewayNameLabel:
			answer = min(answer, named, match.Is(istio.StandardGatewayNameLabel.Has(minor)))
		case key == OldGatewayNameLabel && istio.IstioGatewayNameLabel.Has(minor):
			answer = min(answer, named)
		case key == OldGatewayNameLabel:
			answer = min(answer, named, match.Unknown)
		default:
			rest[key] = value
		}
	}
	return min(answer, w.SelectedBy(rest))
}

// standardGateways are the values that Istio's charts give their gateways' labels.
var standardGateways = []string{"ingress", "egress", "eastwest"}

// OtherGateway reports whether two values of a label name different ones of Istio's standard gateways, so that neither is a misspelling.
func OtherGateway(a, b string) bool {
	role := func(value string) string { return strings.TrimSuffix(strings.TrimPrefix(value, "istio-"), "gateway") }
	return role(a) != role(b) && slices.Contains(standardGateways, role(a)) && slices.Contains(standardGateways, role(b))
}

// Resembles reports whether each label of a selector is one of the pods' but for its spelling,
// or has the workload's name or a label's value under another key.
func (w *Workload) Resembles(selector match.Labels) bool {
	for key, value := range selector {
		own, has := w.Labels[key]
		misspelt := has && spell.Nearest(value, []string{own}) != "" && !OtherGateway(value, own)
		if !misspelt && value != w.Name && (has || !slices.Contains(slices.Collect(maps.Values(w.Labels)), value)) {
			return false
		}
	}
	return true
}

// SharesLabel reports whether more speaks for a selector than that not all of the pods' labels are known.
func (w *Workload) SharesLabel(selector match.Labels) bool {
	return w.AllLabels || slices.ContainsFunc(selector.Keys(), func(key string) bool { return w.Labels[key] != "" })
}
