package workload

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

const (
	routerArgument  = "router"
	injectTemplates = "inject.istio.io/templates"
	dataplaneLabel  = "istio.io/dataplane-mode"
)

// GatewayWords holds a word of each mark by which a gateway's pod template is known, to spare parsing the others.
var GatewayWords = []string{routerArgument, injectTemplates}

// ownProxy finds the proxy that the template itself holds, and its container.
func (w *Workload) ownProxy() (Proxy, *node.Node) {
	templates := strings.Split(strings.ReplaceAll(w.Annotation(injectTemplates), " ", ""), ",")
	for _, container := range w.Containers() {
		args := node.Texts(container, "args")
		runs := func(mode string) bool { return slices.Contains(args, "proxy") && slices.Contains(args, mode) }
		switch {
		case runs(routerArgument) || node.Text(container, "name") == "istio-proxy" && slices.Contains(templates, "gateway"):
			return Gateway, container
		case runs("waypoint"):
			return Waypoint, container
		case runs("sidecar"):
			return Sidecar, container
		}
	}
	return UnknownProxy, nil
}

// Settle fills in Proxy and Ambient for pods whose template holds no proxy.
func (w *Workload) Settle(ns Namespace) {
	if w.Proxy != UnknownProxy {
		return
	}
	injected := w.Injected(ns)
	w.Proxy = map[match.Answer]Proxy{match.Yes: Sidecar, match.No: NoProxy, match.Unknown: UnknownProxy}[injected]
	mode := cmp.Or(w.Labels[dataplaneLabel], ns.Labels[dataplaneLabel])
	switch {
	case injected == match.Yes || node.IsTrue(w.Pod, "spec", "hostNetwork"):
		w.Ambient = match.No
	case mode == "" && !ns.Known:
		w.Ambient = match.Unknown
	default:
		w.Ambient = match.Is(mode == "ambient")
	}
}

// Captures reports whether a sidecar gets the connections to a port of its pod.
func (w *Workload) Captures(port int) bool {
	listed := func(annotation string) bool {
		return slices.Contains(strings.Split(strings.ReplaceAll(w.Annotation(annotation), " ", ""), ","), strconv.Itoa(port))
	}
	const include, exclude = "traffic.sidecar.istio.io/includeInboundPorts", "traffic.sidecar.istio.io/excludeInboundPorts"
	limited := node.Get(w.Pod, "metadata", "annotations", include) != nil && w.Annotation(include) != "*"
	return !listed(exclude) && (!limited || listed(include))
}
