// Package enableiap puts an Istio ingress gateway on GKE behind Identity-Aware Proxy.
package enableiap

import (
	"cmp"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/node"
)

var rules fn.Rules

// Definition describes EnableIAP to the drivers.
var Definition = &fn.Definition{
	Kind:    "EnableIAP",
	Summary: "Put the Istio ingress gateway behind Identity-Aware Proxy on GKE",
	New:     func() fn.Function { return &Config{} },
	Rules:   &rules,
	Check:   check,
}

// job is the work on one gateway.
type job struct {
	*fn.Pass
	config  *Config
	stock   *inventory
	gateway *gateway.Gateway
	// front is what sends traffic to the gateway, and ports are those that the config asks for.
	front front
	ports []gateway.Port
}

func newJob(pass *fn.Pass, config *Config, stock *inventory, g *gateway.Gateway) *job {
	return &job{Pass: pass, config: config, stock: stock, gateway: g, front: frontOf(g, stock, config.LoadBalancer)}
}

// Run patches every copy of the gateway, generates what the config asks for, and audits the result.
func (c *Config) Run(pass *fn.Pass) {
	stock, gateways := takeInventory(pass), pass.Mesh.InputGateways()
	var j *job
	for _, g := range c.target(pass, stock, gateways) {
		j = newJob(pass, c, stock, g)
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
		j.stock = takeInventory(pass)
		j.demandToken(gateways)
	}
	if !pass.Failed() {
		j.stock = takeInventory(pass)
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

func (j *job) atGateway() fn.Place { return fn.At(j.gateway.Resource, j.gateway.Node) }

// atSpec points at a field of a rendered Service, and at any other shape of gateway as a whole.
func atSpec(g *gateway.Gateway, field string) fn.Place {
	return fn.At(g.Resource, cmp.Or(node.Get(g.Resource.Root(), "spec", field), g.Node))
}
