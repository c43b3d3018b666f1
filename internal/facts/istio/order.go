package istio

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
