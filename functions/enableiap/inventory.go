package enableiap

import (
	"slices"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/gateway"
	"meshpatch.dev/meshpatch/internal/manifest"
	"meshpatch.dev/meshpatch/internal/node"
)

// kind is a kind of resource, in the version that is written when one is generated.
type kind struct{ group, name, version string }

var (
	serviceKind           = kind{name: "Service"}
	secretKind            = kind{name: "Secret"}
	ingressKind           = kind{group: "networking.k8s.io", name: "Ingress"}
	oldIngressKind        = kind{group: "extensions", name: "Ingress"}
	gatewayKind           = kind{group: gateway.APIGroup, name: "Gateway"}
	httpRouteKind         = kind{group: gateway.APIGroup, name: "HTTPRoute"}
	istioGatewayKind      = kind{group: "networking.istio.io", name: "Gateway"}
	backendConfigKind     = kind{"cloud.google.com", "BackendConfig", "v1"}
	backendPolicyKind     = kind{"networking.gke.io", "GCPBackendPolicy", "v1"}
	healthCheckPolicyKind = kind{"networking.gke.io", "HealthCheckPolicy", "v1"}
	// v1beta1 is the one version that every Istio since 1.5 serves.
	authenticationKind = kind{"security.istio.io", "RequestAuthentication", "v1beta1"}
	authorizationKind  = kind{"security.istio.io", "AuthorizationPolicy", "v1beta1"}
)

// build returns a new resource of this kind.
func (k kind) build(name, namespace string, spec *node.Node) *node.Node {
	metadata := node.Map(node.Entry("name", node.String(name)))
	if namespace != "" {
		node.Set(metadata, "namespace", node.String(namespace))
	}
	return node.Map(
		node.Entry("apiVersion", node.String(k.group+"/"+k.version)), node.Entry("kind", node.String(k.name)),
		node.Entry("metadata", metadata), node.Entry("spec", spec),
	)
}

// inventory indexes the resources by kind and namespace, without parsing them.
type inventory struct {
	shelves map[shelf][]*manifest.Resource
	// live is the cluster snapshot, which may be empty.
	live *inventory
	// gkeGateways are the Gateways from which GKE makes a load balancer.
	gkeGateways []*manifest.Resource
}

// shelf is one kind, in one namespace or in all.
type shelf struct {
	group, kind, namespace string
	everywhere             bool
}

func takeInventory(pass *fn.Pass) *inventory {
	stock := index(pass.All())
	stock.live = index(nil)
	if pass.Live != nil {
		stock.live = index(pass.Live.All())
	}
	stock.gkeGateways = slices.Concat(gkeGatewaysIn(stock), gkeGatewaysIn(stock.live))
	return stock
}

func index(resources []*manifest.Resource) *inventory {
	stock := &inventory{shelves: map[shelf][]*manifest.Resource{}}
	for _, r := range resources {
		id := r.Identity()
		for _, s := range []shelf{{id.Group(), id.Kind, r.Namespace(), false}, {id.Group(), id.Kind, "", true}} {
			stock.shelves[s] = append(stock.shelves[s], r)
		}
	}
	return stock
}

// in returns the resources that may be in the namespace, or for "" in any, and that mention word.
func (stock *inventory) in(namespace string, k kind, word string) []*manifest.Resource {
	near := stock.shelves[shelf{k.group, k.name, "", true}]
	if namespace != "" {
		near = slices.Concat(stock.shelves[shelf{k.group, k.name, namespace, false}], stock.shelves[shelf{k.group, k.name, "", false}])
	}
	var found []*manifest.Resource
	for _, r := range near {
		if r.Mentions(word) && !r.LocalConfig() {
			found = append(found, r)
		}
	}
	return found
}

// named returns the resources of this name. There are several if the input has duplicates.
func (stock *inventory) named(namespace string, k kind, name string) []*manifest.Resource {
	return slices.DeleteFunc(stock.in(namespace, k, name), func(r *manifest.Resource) bool { return r.Name() != name })
}

// surviving leaves out what this config generated earlier, unless it still asks for that.
func (j *job) surviving(resources []*manifest.Resource, stillWanted bool) []*manifest.Resource {
	if stillWanted || j.Checking {
		return resources
	}
	return slices.DeleteFunc(resources, j.Owns)
}
