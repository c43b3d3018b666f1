package istio

// The order in which istiod applies EnvoyFilters.
var (
	// PriorityOrders is where spec.priority exists. Before, filters are applied in order of creation.
	PriorityOrders = Fact{From(11), istioSource("1.11.0", "pilot/pkg/model/push_context.go")}
)
