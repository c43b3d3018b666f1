package edits

import (
	"regexp"
	"slices"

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

// OfAccess returns an edit of auth or routing config that is more than a new name or a new order, or nil.
func (c *Change) OfAccess() *Edit {
	if c.Renamed || !slices.Contains(accessKinds, c.Resource().Kind()) {
		return nil
	}
	isRoute := slices.Contains([]string{"VirtualService", "EnvoyFilter"}, c.Resource().Kind())
	return c.first(func(e *Edit) bool {
		isItemName := harmlessField.MatchString(e.Field) && !referenceField.MatchString(e.Field)
		return !isItemName && (!e.Reorders || isRoute && orderedField.MatchString(e.Field))
	})
}

var (
	referenceField = regexp.MustCompile(`(parentRefs|backendRefs|targetRefs?|provider|headers|subFilter|delegate)(\[\d+\])?\.name$`)
	orderedField   = regexp.MustCompile(`^spec\.(http|configPatches)\[\d+\]$`)
)

func (c *Change) first(fits func(*Edit) bool) *Edit {
	if i := slices.IndexFunc(c.Edits, fits); i >= 0 {
		return c.Edits[i]
	}
	return nil
}
