package proxyconfig

import (
	"net/netip"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/workload"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/values"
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
	// Gateways names, as "namespace/name", the Istio Gateways of which it has a server.
	Gateways []string
	// StandIns says what was assumed about it.
	StandIns []string
	Workload *workload.Workload
	// MeshConfig is the place of that of its istiod, or zero. A generator without its resource uses the default one.
	MeshConfig fn.Place
}

// Assumed reports whether the input does not show that this proxy runs.
func (p *Proxy) Assumed() bool {
	return p.Workload.Resource == nil || p.Workload.Proxy == workload.UnknownProxy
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
	// ValueName is the name in its value, or "".
	ValueName string
	// ForVersion means that it matches on proxyVersion.
	ForVersion bool
}

// Deployment is what Istio makes of one input.
type Deployment struct {
	Proxies []*Proxy
	// Unproxied holds the workloads that run no Envoy, by the name that their proxy would have.
	Unproxied map[string]*workload.Workload
	// RootNamespace is where a policy for the whole mesh is.
	RootNamespace string
	// Patches holds those of every valid EnvoyFilter, in input order.
	Patches []*Patch
	// Addresses gives the address of each Service by its host name.
	Addresses map[string]netip.Addr
	// Findings holds what Istio's validation said.
	Findings fn.Findings
	// BadMeshConfig is set if Istio rejects a mesh config, and so runs on its defaults.
	BadMeshConfig *fn.Finding
	// ShowsProviders is true if a provider that the mesh configs lack is missing on the cluster too.
	ShowsProviders bool
	// InstallFiles holds the files of values that a verdict points into. They are in no input.
	InstallFiles []*manifest.Resource
	// Sources holds the resources of Istio and the Gateway API that istiod got. Unfilled holds those with a variable in them.
	Sources, Unfilled []*manifest.Resource
	// AssumedHosts are those of the Services that the input lacks.
	AssumedHosts []string
	// OtherMinor is that of an install which the lab's Istio only stands in for. Distant means that Istio has no profile for it.
	OtherMinor string
	Distant    bool
	StandIns   []string
	Generator
}

// Verdict is something that Istio says of the input. A line of its log has no Place.
type Verdict struct {
	fn.Place
	Message string
	// Fatal means that config is dropped. Absent means that the cause may only be that the input lacks something.
	Fatal, Absent bool
	// InSight means that the input holds the place where what is absent would be, so it is likely missing on the cluster too.
	InSight bool
	// Values is set for a fault somewhere in those of a release or an install.
	Values *values.Values
}

// Generator makes the config of a Deployment's proxies.
type Generator interface {
	// Generate leaves out the given patches. It is not safe for concurrent use.
	Generate(proxy *Proxy, without ...*Patch) (*Config, error)
	// Without returns a generator that does not see some of the Sources. It needs no Close of its own.
	Without(sources ...*manifest.Resource) Generator
	// Logged returns the warnings and errors that istiod has logged since the last call.
	Logged() []Verdict
	// Verdicts returns what would not be created and the bad conditions of the Gateway API's resources, and then the messages of Istio's analyzers.
	Verdicts() (statuses, analyses []Verdict)
	// HasHost reports whether a Service or a ServiceEntry has the host.
	HasHost(host string) bool
	Close()
}
