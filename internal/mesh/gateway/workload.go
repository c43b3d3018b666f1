package gateway

import (
	"slices"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/workload"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// deployment is a resource with a pod template that runs Istio's proxy as a gateway.
type deployment struct {
	Gateway
	// served is set when a Service in the input stands for these pods.
	served bool
}

type deployments struct {
	all     []*deployment
	byLabel match.Namespaced[*deployment]
}

func readDeployments(resources []*manifest.Resource) *deployments {
	found := &deployments{}
	for _, r := range resources {
		pods := workload.Read(r)
		if pods == nil || pods.Proxy != workload.Gateway || len(pods.Labels) == 0 {
			continue
		}
		d := &deployment{Gateway: Gateway{
			Shape: Workload, Resource: r, Name: r.Name(), Namespace: r.Namespace(),
			Selector: node.TextMap(r.Root(), "spec", "selector", "matchLabels"), PodLabels: pods.Labels, pods: pods,
		}}
		if len(d.Selector) == 0 {
			d.Selector = pods.Labels
		}
		d.Role = roleOf(&d.Gateway, r.Labels())
		found.all = append(found.all, d)
		found.byLabel.Add(d.Namespace, d.PodLabels, d)
	}
	return found
}

// selectedBy takes a Service's selector, which picks nothing if it is empty.
func (ds *deployments) selectedBy(namespace string, selector match.Labels) []*deployment {
	if ds == nil || len(selector) == 0 {
		return nil
	}
	return ds.byLabel.SelectedBy(namespace, selector)
}

// areSelectedBy reads no more of the Service than its selector, and that only if a gateway may be in its namespace.
func (ds *deployments) areSelectedBy(service *manifest.Resource) bool {
	return ds.byLabel.Has(service.Namespace()) && len(ds.selectedBy(service.Namespace(), node.TextMap(service.Peek("spec", "selector")))) > 0
}

// Pods returns the gateway as a workload.
func (g *Gateway) Pods() *workload.Workload {
	if g.pods == nil {
		g.pods = &workload.Workload{
			Resource: g.Resource, Name: g.Name, Namespace: g.Namespace, Labels: g.PodLabels, Proxy: workload.Gateway, Minor: g.podMinor,
			AllLabels: g.Shape == GatewayAPI && ParametersRef(g.Resource) == nil, ByIstiod: g.Shape == GatewayAPI, Annotations: g.podAnnotations,
		}
	}
	return g.pods
}

// AllPods is Pods, with the others that the gateway's Service picks, such as a canary.
func (g *Gateway) AllPods() []*workload.Workload {
	if len(g.selected) > 0 {
		return g.selected
	}
	return []*workload.Workload{g.Pods()}
}

// DistinctPods keeps the first gateway for each set of pods.
func DistinctPods(gateways []*Gateway) []*Gateway {
	type kept struct{ byPodLabels, bySelector match.Index[*Gateway] }
	byNamespace := map[string]*kept{}
	return slices.DeleteFunc(slices.Clone(gateways), func(g *Gateway) bool {
		k := lazy.Entry(byNamespace, g.Namespace, func() *kept { return &kept{} })
		if len(k.byPodLabels.SelectedBy(g.Selector)) > 0 || len(k.bySelector.Selecting(g.PodLabels)) > 0 {
			return true
		}
		k.byPodLabels.Add(g.PodLabels, g)
		k.bySelector.Add(g.Selector, g)
		return false
	})
}
