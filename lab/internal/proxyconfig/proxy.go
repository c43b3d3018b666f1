package proxyconfig

import (
	"net/netip"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/workload"
)

// Proxy is the Envoy of one workload, and the way that requests reach it.
type Proxy struct {
	// Name is "namespace/name".
	Name string
	Kind workload.Proxy
	// Ingress is true of a gateway that takes traffic from outside the mesh.
	Ingress bool
	Address netip.Addr
	// Ports holds those of the Services that select the workload.
	Ports []Port
	// Runtime holds the runtimeValues of its ProxyConfig.
	Runtime map[string]string
	// Patches holds those that istiod gives to it, in the order in which they apply.
	Patches []*Patch
	// StandIns says what was assumed about it.
	StandIns []string
}

// Port is a port of a Service, and the port of the pod behind it.
type Port struct {
	Host         string
	Service, Pod int
}

// Patch is one item of an EnvoyFilter's configPatches.
type Patch struct {
	fn.Place
	// EnvoyFilter is "namespace/name".
	EnvoyFilter        string
	Index              int
	ApplyTo, Operation string
}

// Deployment is what Istio makes of one input.
type Deployment struct {
	Proxies []*Proxy
	// Patches holds those of every valid EnvoyFilter, in input order.
	Patches []*Patch
	// Addresses gives the address of each Service by its host name.
	Addresses map[string]netip.Addr
	// Findings holds what Istio's validation said.
	Findings fn.Findings
	StandIns []string
	Generator
}

// Generator makes the config of a Deployment's proxies.
type Generator interface {
	// Generate leaves out the given patches. It is not safe for concurrent use.
	Generate(proxy *Proxy, without ...*Patch) (*Config, error)
	Close()
}
