// Package sandbox rewrites a proxy's config so that Envoy listens only on loopback, and reaches only the lab's stubs and files.
//
// It allows an extension only if it is listed as one that reaches out through clusters alone, and it replaces the endpoints of every cluster.
// Lua loses the functions that reach a file, a program or a socket.
package sandbox

import (
	"errors"
	"fmt"
	"slices"

	core "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	tls "github.com/envoyproxy/go-control-plane/envoy/extensions/transport_sockets/tls/v3"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/lab/internal/identity"
	"meshpatch.dev/meshpatch/lab/internal/proxyconfig"
)

// Loopback is the only address that Envoy is given.
const Loopback = "127.0.0.1"

// Options holds what stands in for the world outside the proxy.
type Options struct {
	// Port returns the loopback port of a cluster's stub.
	Port      func(cluster string) (int, error)
	Authority *identity.Authority
	// AccessLog is the file that every access logger writes to.
	AccessLog string
	// Files gives the content of a path in the pod, or of a URL.
	Files map[string][]byte
	// TrustLua leaves scripts as they are, with the rights of the user.
	TrustLua bool
}

// Plan is a config that is safe to give to Envoy.
type Plan struct {
	*proxyconfig.Config
	Secrets []*tls.Secret
	// Hosts gives, for each cluster that has a stub, the hosts that it stood for.
	Hosts map[string][]string
	// IstioFilters names those of Istio's own filters that were left out, and NotRun the other filters.
	IstioFilters []string
	NotRun       []NotRun
	StandIns     []string
	// Rejection is a fault that Envoy would find in a part that the plan has replaced.
	Rejection string
}

// NotRun is a filter that could not be kept on this machine.
type NotRun struct{ Name, Reason string }

// UnsafeError says why a part of the config cannot be given to Envoy.
type UnsafeError struct {
	reason string
	// istios is true of a filter that only Istio's build of Envoy has.
	istios bool
}

func (e *UnsafeError) Error() string { return e.reason }

func unsafef(format string, args ...any) error {
	return &UnsafeError{reason: fmt.Sprintf(format, args...)}
}

type rewriter struct {
	Options
	*Plan
	// lost holds the extension configs that cannot be run.
	lost map[string]error
	// targets holds the gRPC servers that the config dials by address.
	targets []string
	// behindBalancer is true within a listener that reads the PROXY protocol.
	behindBalancer bool
}

// Confine does not change config. It fails if something unsafe is not a filter, which could be left out.
func Confine(config *proxyconfig.Config, options Options) (*Plan, error) {
	r := &rewriter{Options: options, Plan: &Plan{Config: config.Clone(), Hosts: map[string][]string{}}, lost: map[string]error{}}
	if err := r.addSecrets(); err != nil {
		return nil, err
	}
	r.Extensions = slices.DeleteFunc(r.Extensions, func(extension *core.TypedExtensionConfig) bool {
		r.lost[extension.GetName()] = r.message(extension.ProtoReflect())
		return r.lost[extension.GetName()] != nil
	})
	for _, table := range r.Routes {
		if err := r.message(table.ProtoReflect()); err != nil {
			return nil, refusal("route table", table, err)
		}
	}
	if err := r.confineListeners(); err != nil {
		return nil, err
	}
	if err := r.confineClusters(); err != nil {
		return nil, err
	}
	slices.Sort(r.IstioFilters)
	return r.Plan, nil
}

func refusal(kind string, resource proxyconfig.Resource, err error) error {
	if errors.As(err, new(*UnsafeError)) {
		return fmt.Errorf("the lab will not run %s %s, because %w", kind, resource.GetName(), err)
	}
	return err
}

func (r *rewriter) standIn(text string) { r.StandIns = lists.AppendNew(r.StandIns, text) }

func socketAddress(port int) *core.Address {
	return &core.Address{Address: &core.Address_SocketAddress{SocketAddress: &core.SocketAddress{
		Address: Loopback, PortSpecifier: &core.SocketAddress_PortValue{PortValue: uint32(port)},
	}}}
}

func inline(data []byte) *core.DataSource {
	return &core.DataSource{Specifier: &core.DataSource_InlineBytes{InlineBytes: data}}
}
