// Package enableiap puts an Istio ingress gateway on GKE behind Identity-Aware Proxy.
package enableiap

import (
	"cmp"
	"slices"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var rules fn.Rules

// Definition describes EnableIAP to the drivers.
var Definition = &fn.Definition{
	Kind:    "EnableIAP",
	Topic:   fn.IAP,
	Summary: "Put the Istio ingress gateway behind Identity-Aware Proxy on GKE",
	New:     func() fn.Function { return &Config{} },
	Rules:   &rules,
	Check:   check,

	Withdraw: withdraw,
}

// job is the work on one gateway.
type job struct {
	*fn.Pass
	config *Config
	// wanted names the BackendConfig that the user asks for. It is "" in an audit of a gateway that need not have IAP.
	wanted  string
	gateway *gateway.Gateway
	// front is what sends traffic to the gateway, and ports are those that the config asks for.
	front front
	ports []gateway.Port
}

func newJob(pass *fn.Pass, config *Config, g *gateway.Gateway) *job {
	return &job{Pass: pass, config: config, gateway: g, front: frontOf(g, pass.Mesh, config.LoadBalancer)}
}

// Run patches every copy of the gateway, generates what the config asks for, and audits the result.
func (c *Config) Run(pass *fn.Pass) {
	var j *job
	for _, g := range c.target(pass) {
		j = newJob(pass, c, g)
		j.wanted = c.backendConfig()
		j.patchService()
	}
	if j == nil || pass.Failed() {
		return
	}
	j.doubtFront()
	j.guardOtherCopies()
	// The last copy is the one that an applier or istioctl would keep.
	if j.front.viaIngress && c.Generate {
		j.generateBackendConfig()
	}
	if j.front.viaGateway && c.Generate {
		j.generatePolicies()
	}
	if len(c.Audience) > 0 && !pass.Failed() {
		j.Mesh = j.Mesh.Again()
		j.demandToken()
	}
	if !pass.Failed() {
		j.Mesh = j.Mesh.Again()
		j.audit()
	}
}

func (j *job) patchService() {
	if !j.findPorts() || !j.front.viaIngress {
		return
	}
	j.annotate()
	if j.config.NEG != nil {
		j.setNEG(*j.config.NEG)
	}
}

// pods are the gateway's, in the namespace that the config may have supplied.
func (j *job) pods() *mesh.Workload {
	pods := *j.gateway.Pods()
	pods.Namespace = j.gateway.Namespace
	return &pods
}

// services returns the Services that lead to the gateway's pods, its own first.
func (j *job) services() []*gateway.Gateway {
	services := []*gateway.Gateway{j.gateway}
	for _, service := range j.Mesh.ServicesOf(j.pods()) {
		if service.Name() != j.gateway.Name {
			other := gateway.FromService(service)
			other.Ports = gateway.PortsOf(service.Root(), j.pods())
			services = append(services, other)
		}
	}
	return services
}

// surviving leaves out what this config generated earlier, unless that is in the input and still wanted.
func (j *job) surviving(resources []*manifest.Resource, stillWanted bool) []*manifest.Resource {
	return slices.DeleteFunc(resources, func(r *manifest.Resource) bool {
		return !j.Checking && j.Owns(r) && (!stillWanted || !j.Mesh.InInput(r))
	})
}

func (j *job) atGateway() fn.Place { return fn.At(j.gateway.Resource, j.gateway.Node) }

// atSpec points at a field of a rendered Service, and at any other shape of gateway as a whole.
func atSpec(g *gateway.Gateway, field string) fn.Place {
	return fn.At(g.Resource, cmp.Or(node.Get(g.Resource.Root(), "spec", field), g.Node))
}

var (
	secretKind            = mesh.Kind{Name: "Secret"}
	ingressKind           = mesh.Kind{Group: "networking.k8s.io", Name: "Ingress"}
	oldIngressKind        = mesh.Kind{Group: "extensions", Name: "Ingress"}
	backendConfigKind     = mesh.Kind{Group: "cloud.google.com", Name: "BackendConfig"}
	backendPolicyKind     = mesh.Kind{Group: "networking.gke.io", Name: "GCPBackendPolicy"}
	healthCheckPolicyKind = mesh.Kind{Group: "networking.gke.io", Name: "HealthCheckPolicy"}
	serviceImportKind     = mesh.Kind{Group: "net.gke.io", Name: "ServiceImport"}
	multiClusterKind      = mesh.Kind{Group: "networking.gke.io", Name: "MultiClusterService"}
)

// build returns a new resource of a kind.
func build(k mesh.Kind, name, namespace string, spec *node.Node) *node.Node {
	version := "v1"
	if k.Group == mesh.AuthorizationPolicy.Group {
		version = "v1beta1" // the one version that every Istio with these kinds serves
	}
	return node.Resource(k.Group+"/"+version, k.Name, namespace, name, node.Entry("spec", spec))
}
