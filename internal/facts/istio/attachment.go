package istio

const policyAttachment = "pilot/pkg/model/policyattachment.go"

// How a policy or an EnvoyFilter picks its proxies. Where istiod does not know the field that names a target,
// the resource has no selector, and so reaches its whole namespace.
var (
	// PolicyTargetRef is where policies, WasmPlugins and Telemetry have targetRef.
	PolicyTargetRef = Fact{From(20), istioSource("1.20.0", policyAttachment)}
	// PolicyTargetRefs is where they have the list targetRefs, which can name a waypoint's Service.
	PolicyTargetRefs = Fact{From(22), istioSource("1.22.0", policyAttachment)}
	// PolicyTargetsServiceEntry is where targetRefs can name a waypoint's ServiceEntry.
	PolicyTargetsServiceEntry = Fact{From(24), istioSource("1.24.0", policyAttachment)}
	// PolicyTargetsGatewayClass is where a policy in the root namespace can name the class of all waypoints.
	PolicyTargetsGatewayClass = Fact{From(25), istioSource("1.25.0", policyAttachment)}
	// EnvoyFilterAttachesAsPolicy is where istiod reads an EnvoyFilter's targetRefs, and gives waypoints no other EnvoyFilter.
	// It matches without the waypoint's Services, so a reference to one never attaches.
	EnvoyFilterAttachesAsPolicy = Fact{From(27), istioSource("1.27.0", "releasenotes/notes/56476.yaml")}
)

// How traffic gets to a waypoint, and which clusters that has.
var (
	// WaypointAllowsRoutes is where a waypoint serves only the namespaces that its allowedRoutes admit.
	WaypointAllowsRoutes = Fact{From(23), istioSource("1.23.0", "pilot/pkg/serviceregistry/kube/controller/ambient/waypoints.go")}
	// IngressWaypointLabel is where a label on a Service sends the requests of ingress gateways through its waypoint.
	IngressWaypointLabel = Fact{From(24), istioSource("1.24.0", "pilot/pkg/xds/endpoints/endpoint_builder.go")}
	// IngressWaypointNamespaceLabel is where that label also counts on the Service's namespace.
	IngressWaypointNamespaceLabel = Fact{From(25), istioSource("1.25.0", "pilot/pkg/serviceregistry/kube/controller/ambient/sidecar_interop.go")}
	// ReferencedServices is where an annotation on an EnvoyFilter gives a waypoint or a gateway the clusters of more services.
	ReferencedServices = Fact{From(26), istioSource("1.26.0", "pilot/pkg/model/envoyfilter.go")}
)
