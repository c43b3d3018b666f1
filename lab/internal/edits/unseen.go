package edits

import (
	"regexp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/mesh"
)

var (
	// endpointFields pick the pods behind a cluster, for which the lab has one stub.
	endpointFields = map[mesh.Kind]*regexp.Regexp{
		mesh.ServiceKind:     regexp.MustCompile(`^spec\.(selector|externalName)`),
		mesh.DestinationRule: regexp.MustCompile(`^spec\.subsets\[\d+\]\.labels`),
		mesh.ServiceEntry:    regexp.MustCompile(`^spec\.(endpoints|workloadSelector)`),
	}
	accessKinds = []string{
		"AuthorizationPolicy", "RequestAuthentication", "PeerAuthentication", "EnvoyFilter", "WasmPlugin", "TrafficExtension",
		"VirtualService", "Gateway", "ListenerSet", "HTTPRoute", "GRPCRoute", "TCPRoute", "TLSRoute",
	}
	harmlessField = regexp.MustCompile(`^metadata\.|^spec\.infrastructure|\.name$|\.credentialName$`)
)

// OfEndpoints returns an edit that sends requests to other pods, or nil.
func (c *Change) OfEndpoints() *Edit {
	fields := endpointFields[mesh.KindOf(c.Resource())]
	return c.first(func(e *Edit) bool { return fields != nil && fields.MatchString(e.Field) })
}

// captureKey matches the labels and annotations that decide whether traffic passes a proxy or ztunnel.
var captureKey = regexp.MustCompile(`traffic\.sidecar\.istio\.io/(in|ex)clude|sidecar\.istio\.io/interceptionMode|bypass-inbound-capture` +
	`|istio\.io/(dataplane-mode|(ingress-)?use-waypoint|waypoint-for)`)

// OfCapture returns an edit that changes which traffic passes a proxy or ztunnel, or nil.
func (c *Change) OfCapture() *Edit {
	return c.first(func(e *Edit) bool {
		return !e.isWhole && strings.Contains(e.Field, "metadata") && !strings.Contains(e.text, "last-applied") && captureKey.MatchString(e.text)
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
	return c.first(func(e *Edit) bool { return e.Field == "spec.template.spec.serviceAccountName" })
}

// OfPodLabels returns an edit of the labels of pods, or nil.
func (c *Change) OfPodLabels() *Edit {
	return c.first(func(e *Edit) bool { return strings.HasPrefix(e.Field, "spec.template.metadata") })
}

// OfAccess returns an edit of auth or routing config that is more than a new name or a new order, or nil.
func (c *Change) OfAccess() *Edit {
	if c.Renamed || !slices.Contains(accessKinds, c.Resource().Kind()) {
		return nil
	}
	isRoute := slices.Contains([]string{"VirtualService", "EnvoyFilter"}, c.Resource().Kind())
	return c.first(func(e *Edit) bool {
		isItemName := harmlessField.MatchString(e.Field) && !referenceField.MatchString(e.Field) && !strings.Contains(e.text, "istio.io/dry-run")
		return !isItemName && (!e.Reorders || isRoute && orderedField.MatchString(e.Field))
	})
}

var (
	referenceField = regexp.MustCompile(`(parentRefs|backendRefs|targetRefs?|provider|headers|fromHeaders|queryParams|subFilter|delegate)(\[\d+\])?\.name$`)
	orderedField   = regexp.MustCompile(`^spec\.(http|configPatches)\[\d+\]$`)
)

func (c *Change) first(fits func(*Edit) bool) *Edit {
	if i := slices.IndexFunc(c.Edits, fits); i >= 0 {
		return c.Edits[i]
	}
	return nil
}
