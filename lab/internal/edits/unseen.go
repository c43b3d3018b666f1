package edits

import (
	"regexp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var (
	workloadEntry = mesh.Kind{Group: "networking.istio.io", Name: "WorkloadEntry"}
	// endpointFields pick the pods behind a cluster, for which the lab has one stub.
	endpointFields = map[mesh.Kind][]node.Path{
		mesh.ServiceKind:     {node.PathOf("spec", "selector"), node.PathOf("spec", "externalName"), node.PathOf("spec", "ports", "targetPort")},
		mesh.DestinationRule: {node.PathOf("spec", "subsets", "labels")},
		mesh.ServiceEntry:    {node.PathOf("spec", "endpoints"), node.PathOf("spec", "workloadSelector")},
		workloadEntry:        {node.PathOf("spec", "address"), node.PathOf("spec", "ports"), node.PathOf("spec", "labels")},
	}
	accessKinds = []string{
		"AuthorizationPolicy", "RequestAuthentication", "PeerAuthentication", "EnvoyFilter", "WasmPlugin", "TrafficExtension",
		"VirtualService", "Gateway", "ListenerSet", "HTTPRoute", "GRPCRoute", "TCPRoute", "TLSRoute",
	}
)

// OfEndpoints returns an edit that sends requests to other pods or to another port of theirs, or nil.
func (c *Change) OfEndpoints() *Edit {
	fields := endpointFields[mesh.KindOf(c.Resource())]
	if c.relabelsSubset() {
		fields = []node.Path{node.PathOf("spec", "subsets")}
	}
	return c.first(func(e *Edit) bool { return slices.ContainsFunc(fields, node.PathOf(e.Field.Keys()...).Within) })
}

// relabelsSubset also finds two subsets that have traded names, where no edit is of a label.
func (c *Change) relabelsSubset() bool {
	if c.Before == nil || c.After == nil {
		return false
	}
	for _, was := range node.Items(c.Before.Root(), "spec", "subsets") {
		for _, is := range node.Items(c.After.Root(), "spec", "subsets") {
			if node.Text(was, "name") == node.Text(is, "name") && !node.Equal(node.Get(was, "labels"), node.Get(is, "labels")) {
				return true
			}
		}
	}
	return false
}

// bootstrapKey matches the settings of Envoy's bootstrap that can change what its filters do.
var bootstrapKey = regexp.MustCompile(`runtimeValues|envoy\.(reloadable|restart)_features\.` +
	`|sidecar\.istio\.io/bootstrapOverride|customConfigFile|proxyBootstrapTemplatePath`)

// OfBootstrap returns an edit of a proxy's runtime flags or bootstrap, or nil.
func (c *Change) OfBootstrap() *Edit {
	return c.first(func(e *Edit) bool {
		return !e.isWhole && !strings.Contains(e.text, "last-applied") && bootstrapKey.MatchString(e.text)
	})
}

// captureKey matches the labels and annotations that decide whether traffic passes a proxy or ztunnel.
var captureKey = regexp.MustCompile(`traffic\.sidecar\.istio\.io/(in|ex)clude|sidecar\.istio\.io/interceptionMode|bypass-inbound-capture` +
	`|istio\.io/(dataplane-mode|(ingress-)?use-waypoint|waypoint-for)`)

// OfCapture returns an edit that changes which traffic passes a proxy or ztunnel, or nil.
func (c *Change) OfCapture() *Edit {
	return c.first(func(e *Edit) bool {
		return !e.isWhole && slices.Contains(e.Field.Keys(), "metadata") && !strings.Contains(e.text, "last-applied") && captureKey.MatchString(e.text)
	})
}

// OfInjection returns an edit that may give pods a sidecar or take it away, or nil.
func (c *Change) OfInjection() *Edit {
	return c.first(func(e *Edit) bool {
		return strings.Contains(e.text, "inject") || strings.Contains(e.text, "istio.io/rev")
	})
}

// OfAccount returns an edit that gives pods another identity, or nil.
func (c *Change) OfAccount() *Edit {
	return c.first(func(e *Edit) bool { return e.Field.Is("spec", "template", "spec", "serviceAccountName") })
}

// OfPodLabels returns an edit of the labels of pods, or nil.
func (c *Change) OfPodLabels() *Edit {
	return c.first(func(e *Edit) bool { return e.Field.Within(node.PathOf("spec", "template", "metadata")) })
}

// OfAccess returns an edit of auth or routing config that is more than a new name or a new order, or nil.
func (c *Change) OfAccess() *Edit {
	if c.Renamed || !slices.Contains(accessKinds, c.Resource().Kind()) {
		return nil
	}
	isRoute := slices.Contains([]string{"VirtualService", "EnvoyFilter"}, c.Resource().Kind())
	return c.first(func(e *Edit) bool {
		isItemName := isHarmless(e.Field) && !strings.Contains(e.text, "istio.io/dry-run")
		return !isItemName && (!e.Reorders || isRoute && (e.Field.Is("spec", "http") || e.Field.Is("spec", "configPatches")))
	})
}

// references are the fields whose name picks something else.
var references = []string{
	"parentRefs", "backendRefs", "targetRef", "targetRefs", "provider", "headers", "fromHeaders", "queryParams", "subFilter", "delegate",
}

func isHarmless(field node.Path) bool {
	isReference := slices.ContainsFunc(references, func(key string) bool { return field.EndsIn(key, "name") })
	return field.Within(node.PathOf("metadata")) || field.Within(node.PathOf("spec", "infrastructure")) ||
		field.EndsIn("credentialName") || field.EndsIn("name") && !isReference
}

func (c *Change) first(fits func(*Edit) bool) *Edit {
	return lists.First(c.Edits, fits)
}
