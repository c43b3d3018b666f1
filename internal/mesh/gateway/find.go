package gateway

import (
	"slices"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/mesh/workload"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

// Find returns every gateway, whatever its role. It parses only documents that may define one.
// Functions do not call this: they ask the mesh.
func Find(set *manifest.Set, operators []*install.Operator, versions Versions) []*Gateway {
	found := candidatesIn(set)
	pods := readDeployments(found.workloads)
	var gateways []*Gateway
	for _, r := range found.services {
		if !slices.ContainsFunc(serviceWords, r.Mentions) && !pods.areSelectedBy(r) || r.LocalConfig() {
			continue
		}
		if g, recognised := fromService(r, pods); recognised {
			gateways = append(gateways, g)
		}
	}
	for _, d := range pods.all {
		if !d.served {
			gateways = append(gateways, &d.Gateway)
		}
	}
	return slices.Concat(gateways, lists.Map(install.Gateways(operators), fromOperator), fromGatewayAPI(found, versions))
}

// Ingress keeps the gateways that take traffic from outside the mesh.
func Ingress(gateways []*Gateway) []*Gateway {
	return slices.DeleteFunc(slices.Clone(gateways), func(g *Gateway) bool { return g.Role != RoleIngress })
}

// serviceWords holds a word of each mark by which a gateway's Service is known.
var serviceWords = []string{"gateway", "Gateway", "ingress", statusPortName}

// candidates are the resources that may define a gateway.
type candidates struct {
	services, workloads, gateways, classes []*manifest.Resource
	// configMaps, by namespace and name, may hold a Gateway's parameters.
	configMaps map[manifest.Identity]*manifest.Resource
}

func candidatesIn(set *manifest.Set) candidates {
	found := candidates{configMaps: map[manifest.Identity]*manifest.Resource{}}
	for _, r := range set.All() {
		id := r.Identity()
		switch group := id.Group(); {
		case group == "" && id.Kind == "Service":
			found.services = append(found.services, r)
		case group == "" && id.Kind == "ConfigMap":
			found.configMaps[manifest.Identity{Namespace: r.Namespace(), Name: id.Name}] = r
		case workload.RunsPods(r) && id.Kind != "Pod" && id.Kind != "ReplicaSet":
			found.workloads = appendIf(found.workloads, r, workload.GatewayWords...)
		case group == APIGroup && id.Kind == "Gateway":
			found.gateways = appendIf(found.gateways, r, "gatewayClassName")
		case group == APIGroup && id.Kind == "GatewayClass":
			found.classes = appendIf(found.classes, r, istioController)
		}
	}
	return found
}

func appendIf(list []*manifest.Resource, r *manifest.Resource, anyWord ...string) []*manifest.Resource {
	if slices.ContainsFunc(anyWord, r.Mentions) && !r.LocalConfig() {
		return append(list, r)
	}
	return list
}
