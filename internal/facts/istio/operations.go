package istio

import (
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
)

const (
	listenerPatch = "pilot/pkg/networking/core/envoyfilter/listener_patch.go"
	routePatch    = "pilot/pkg/networking/core/envoyfilter/rc_patch.go"
	clusterPatch  = "pilot/pkg/networking/core/envoyfilter/cluster_patch.go"
)

var (
	inListenerPatch = Fact{Always, istioSource("1.30.0", listenerPatch)}
	inRoutePatch    = Fact{Always, istioSource("1.30.0", routePatch)}
	inClusterPatch  = Fact{Always, istioSource("1.30.0", clusterPatch)}
	inExtensions    = Fact{Always, istioSource("1.30.0", "pilot/pkg/networking/core/envoyfilter/extension_configuration_patch.go")}
)

// operations lists all that istiod acts on. It admits every other pair of applyTo and operation, and does nothing with it.
// Each column is a list of words.
var operations = []struct {
	applyTo, operations string
	Fact
}{
	{"LISTENER FILTER_CHAIN", "ADD REMOVE MERGE", inListenerPatch},
	{"LISTENER_FILTER", "ADD INSERT_FIRST INSERT_BEFORE INSERT_AFTER REPLACE REMOVE", ListenerFilterPatches},
	{"LISTENER_FILTER", "MERGE", ListenerFilterMerge},
	{"NETWORK_FILTER HTTP_FILTER", "ADD INSERT_BEFORE INSERT_AFTER REPLACE REMOVE MERGE", inListenerPatch},
	{"NETWORK_FILTER", "INSERT_FIRST", inListenerPatch},
	{"HTTP_FILTER", "INSERT_FIRST", InsertFirstOfHTTPFilter},
	{"ROUTE_CONFIGURATION", "MERGE", inRoutePatch},
	{"VIRTUAL_HOST", "ADD REMOVE MERGE", inRoutePatch},
	{"VIRTUAL_HOST", "REPLACE", VirtualHostReplace},
	{"HTTP_ROUTE", "ADD INSERT_FIRST INSERT_BEFORE INSERT_AFTER REMOVE MERGE", inRoutePatch},
	{"CLUSTER", "ADD REMOVE MERGE", inClusterPatch},
	{"EXTENSION_CONFIG", "ADD", inExtensions},
	{"BOOTSTRAP", "MERGE", BootstrapPatches},
	{"LISTENER FILTER_CHAIN ROUTE_CONFIGURATION VIRTUAL_HOST HTTP_ROUTE CLUSTER", "MERGE_AND_REPLACE_LIST", MergeAndReplaceList},
}

func hasWord(words, word string) bool {
	for each := range strings.FieldsSeq(words) {
		if each == word {
			return true
		}
	}
	return false
}

// OperationAs gives the operation that istiod carries out: it turns an insertion into ADD where the objects have no order.
func OperationAs(applyTo, operation string) string {
	if strings.HasPrefix(operation, "INSERT_") && !strings.HasSuffix(applyTo, "_FILTER") && applyTo != "HTTP_ROUTE" {
		return "ADD"
	}
	return operation
}

// Applies is where istiod acts on a patch with an applyTo and an operation. It is empty if no Istio does.
func Applies(applyTo, operation string) Fact {
	operation = OperationAs(applyTo, operation)
	for _, row := range operations {
		if hasWord(row.applyTo, applyTo) && hasWord(row.operations, operation) {
			return row.Fact
		}
	}
	return Fact{}
}

// NeedsAnchor reports whether istiod skips the patch unless its match names a filter.
func NeedsAnchor(applyTo, operation string) bool {
	return strings.HasSuffix(applyTo, "_FILTER") && (operation == "REPLACE" || operation == "REMOVE") || applyTo == "LISTENER_FILTER" && operation == "MERGE"
}

// MatchField is a field of a patch's match that picks listeners, routes or clusters, or parts of them.
type MatchField struct {
	// Path is below match, such as listener.filterChain.sni.
	Path string
	// Of is the applyTo of the object that the field describes.
	Of string
	// GatewayOnly is true if istiod passes over the field for a sidecar or a waypoint.
	GatewayOnly bool
	// Fact is where istiod reads the field at all.
	Fact
}

// MatchFields lists them all. Besides what ReadOn says, cluster.name makes istiod pass over the other fields of cluster.
var MatchFields = []MatchField{
	{"listener.name", "LISTENER", false, inListenerPatch},
	{"listener.portNumber", "LISTENER", false, inListenerPatch},
	{"listener.portName", "LISTENER", false, Fact{0, inListenerPatch.Source}},
	{"listener.listenerFilter", "LISTENER_FILTER", false, ListenerFilterPatches},
	{"listener.filterChain.name", "FILTER_CHAIN", false, FilterChainNameMatch},
	{"listener.filterChain.sni", "FILTER_CHAIN", false, inListenerPatch},
	{"listener.filterChain.transportProtocol", "FILTER_CHAIN", false, inListenerPatch},
	{"listener.filterChain.applicationProtocols", "FILTER_CHAIN", false, ApplicationProtocolsMatch},
	{"listener.filterChain.destinationPort", "FILTER_CHAIN", false, inListenerPatch},
	{"listener.filterChain.transportSocket", "FILTER_CHAIN", false, TransportSocketMatch},
	{"listener.filterChain.filter.name", "NETWORK_FILTER", false, inListenerPatch},
	{"listener.filterChain.filter.subFilter.name", "HTTP_FILTER", false, inListenerPatch},
	{"routeConfiguration.name", "ROUTE_CONFIGURATION", false, inRoutePatch},
	{"routeConfiguration.portNumber", "ROUTE_CONFIGURATION", false, inRoutePatch},
	{"routeConfiguration.portName", "ROUTE_CONFIGURATION", true, inRoutePatch},
	{"routeConfiguration.gateway", "ROUTE_CONFIGURATION", true, inRoutePatch},
	{"routeConfiguration.vhost.name", "VIRTUAL_HOST", false, inRoutePatch},
	{"routeConfiguration.vhost.domainName", "VIRTUAL_HOST", false, DomainNameMatch},
	{"routeConfiguration.vhost.route.name", "HTTP_ROUTE", false, inRoutePatch},
	{"routeConfiguration.vhost.route.action", "HTTP_ROUTE", false, inRoutePatch},
	{"cluster.name", "CLUSTER", false, inClusterPatch},
	{"cluster.service", "CLUSTER", false, inClusterPatch},
	{"cluster.subset", "CLUSTER", false, inClusterPatch},
	{"cluster.portNumber", "CLUSTER", false, inClusterPatch},
}

// holders gives, for each applyTo, the objects that its object is a part of.
var holders = map[string][]string{
	"LISTENER_FILTER": {"LISTENER"}, "FILTER_CHAIN": {"LISTENER"}, "NETWORK_FILTER": {"LISTENER", "FILTER_CHAIN"},
	"HTTP_FILTER":  {"LISTENER", "FILTER_CHAIN", "NETWORK_FILTER"},
	"VIRTUAL_HOST": {"ROUTE_CONFIGURATION"}, "HTTP_ROUTE": {"ROUTE_CONFIGURATION", "VIRTUAL_HOST"},
}

// ReadOn gives the minors on which the field narrows a patch with an applyTo and an operation. On the others the patch
// applies as if the field were not there. istiod reads the fields of what holds the patched object, and those of the
// object's own kind unless the patch only adds one.
func (f MatchField) ReadOn(applyTo, operation string) Set {
	operation = OperationAs(applyTo, operation)
	switch {
	case slices.Contains(holders[applyTo], f.Of):
	case f.Of != applyTo, operation == "ADD", operation == "INSERT_FIRST" && applyTo != "HTTP_ROUTE":
		return 0
	// This MERGE needs the field, and then goes into every listener filter, whatever its name.
	case applyTo == "LISTENER_FILTER" && operation == "MERGE":
		return 0
	}
	return f.Set
}

// ReadsMatch is ReadOn for the field of a path.
func ReadsMatch(path, applyTo, operation string) Set {
	return lists.First(MatchFields, func(f MatchField) bool { return f.Path == path }).ReadOn(applyTo, operation)
}
