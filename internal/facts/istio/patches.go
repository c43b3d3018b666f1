package istio

// What istiod does with an EnvoyFilter's spec.
var (
	// LegacySpec is where spec.filters and spec.workloadLabels exist.
	LegacySpec = Fact{UpTo(5), istioSource("1.5.0", "pkg/config/validation/validation.go")}
	// InsertFirstOfHTTPFilter is where INSERT_FIRST applies to an HTTP filter.
	InsertFirstOfHTTPFilter = Fact{From(10), istioSource("1.10.0", "releasenotes/notes/31573.yaml")}
	// FilterChainNameMatch is where a match on a filter chain's name narrows a patch.
	FilterChainNameMatch = Fact{From(10), istioSource("1.10.0", "releasenotes/notes/31168.yaml")}
	// BootstrapPatches is where applyTo BOOTSTRAP does something.
	BootstrapPatches = Fact{Range{11, 20}.Set(), istioSource("1.21.0", "releasenotes/notes/bds-removal.yaml")}
	// VirtualHostReplace is where REPLACE applies to a virtual host.
	VirtualHostReplace = Fact{From(14), istioSource("1.14.0", "pilot/pkg/networking/core/v1alpha3/envoyfilter/rc_patch.go")}
	// ListenerFilterPatches is where applyTo LISTENER_FILTER exists.
	ListenerFilterPatches = Fact{From(17), istioSource("1.17.0", "pilot/pkg/networking/core/v1alpha3/envoyfilter/listener_patch.go")}
	// OldNamesMatch is where a match on a name such as envoy.router finds the filter of the canonical name.
	OldNamesMatch = Fact{UpTo(18), istioSource("1.18.0", "pilot/pkg/networking/core/v1alpha3/envoyfilter/listener_patch.go")}
	// ApplicationProtocolsMatch is where a match on applicationProtocols narrows a patch.
	ApplicationProtocolsMatch = Fact{From(21), istioSource("1.21.0", "pilot/pkg/networking/core/v1alpha3/envoyfilter/listener_patch.go")}
	// DomainNameMatch is where a match on vhost.domainName narrows a patch.
	DomainNameMatch = Fact{From(26), istioSource("1.26.0", "releasenotes/notes/54892.yaml")}
	// ListenerFilterMerge is where MERGE applies to a listener filter.
	ListenerFilterMerge = Fact{From(27), istioSource("1.27.0", "pilot/pkg/networking/core/envoyfilter/listener_patch.go")}
	// MergeAndReplaceList is where the operation MERGE_AND_REPLACE_LIST exists.
	MergeAndReplaceList = Fact{From(31), istioSource("1.31.0-rc.0", "releasenotes/notes/envoyfilter-merge-and-replace-list.yaml")}
	// TransportSocketMatch is where a match on filterChain.transportSocket exists.
	TransportSocketMatch = Fact{From(32), "https://github.com/istio/api/blob/v1.32.0/releasenotes/notes/envoyfilter-transport-socket-match.yaml"}
)

// What istiod accepts in a patch's value.
var (
	// V2Values is where a value is a message of Envoy's v2 API, with its untyped config and its other fields that v3 lacks.
	V2Values = Fact{UpTo(6), istioSource("1.6.0", "pkg/config/xds/xds.go")}
	// V2TypesAdmitted is where istiod admits an "@type" of Envoy's v2 API, and reads it as v3 in a MERGE.
	V2TypesAdmitted = Fact{UpTo(18), istioSource("1.19.0", "releasenotes/notes/drop-xds-v2.yaml")}
	// FiltersFoundByName is where a filter needs no typed_config.
	FiltersFoundByName = Fact{UpTo(18), istioSource("1.19.0", "releasenotes/notes/no_extension_lookup_by_name.yaml")}
)

// The order in which istiod applies EnvoyFilters.
var (
	// PriorityOrders is where spec.priority exists. Before, filters are applied in order of creation.
	PriorityOrders = Fact{From(11), istioSource("1.11.0", "pilot/pkg/model/push_context.go")}
	// PrioritySpansRoot is where priority also orders a filter of the root namespace and one of a workload's. Before, the root's come first.
	PrioritySpansRoot = Fact{From(22), istioSource("1.22.0", "releasenotes/notes/49555.yaml")}
	// RemovesFirst is where a REMOVE of an HTTP or network filter goes before all other patches of the chain.
	RemovesFirst = Fact{UpTo(13), istioSource("1.13.0", "pilot/pkg/networking/core/v1alpha3/envoyfilter/listener_patch.go")}
	// RemovesInOrder is where it takes its turn. Between the two, it comes after every insertion.
	RemovesInOrder = Fact{From(19), istioSource("1.19.0", "pilot/pkg/networking/core/v1alpha3/envoyfilter/listener_patch.go")}
)
