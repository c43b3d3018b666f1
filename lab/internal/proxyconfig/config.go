// Package proxyconfig holds the Envoy config of one proxy, and reads and compares it. It does not link Istio.
package proxyconfig

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	cluster "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	core "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	listener "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	route "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	hcm "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/report/labreport"
)

// Config is what istiod sends to a proxy.
type Config struct {
	Listeners  []*listener.Listener
	Routes     []*route.RouteConfiguration
	Clusters   []*cluster.Cluster
	Extensions []*core.TypedExtensionConfig
	// Subsets gives, for the cluster of each subset, a text that is the same for those that lead to the same pods and port.
	Subsets map[string]string
}

// Resource is a listener, route table, cluster or extension config, or a named part of one.
type Resource interface {
	proto.Message
	GetName() string
}

// Clone returns a config that shares nothing with c.
func (c *Config) Clone() *Config {
	return &Config{cloneAll(c.Listeners), cloneAll(c.Routes), cloneAll(c.Clusters), cloneAll(c.Extensions), maps.Clone(c.Subsets)}
}

func cloneAll[R Resource](resources []R) []R { return lists.Map(resources, proto.CloneOf) }

// Named returns the first resource of that name, or nil.
func Named[R Resource](resources []R, name string) (found R) {
	if i := slices.IndexFunc(resources, func(r R) bool { return r.GetName() == name }); i >= 0 {
		return resources[i]
	}
	return found
}

// FilterChains lists a listener's chains, with the default one last.
func FilterChains(l *listener.Listener) []*listener.FilterChain {
	if l.GetDefaultFilterChain() == nil {
		return l.GetFilterChains()
	}
	return append(slices.Clone(l.GetFilterChains()), l.GetDefaultFilterChain())
}

// Manager returns a copy of a chain's HTTP connection manager, or nil.
func Manager(chain *listener.FilterChain) *hcm.HttpConnectionManager {
	for _, filter := range chain.GetFilters() {
		if !Holds(filter.GetTypedConfig(), &hcm.HttpConnectionManager{}) {
			continue
		}
		if config, err := Unpack(filter.GetTypedConfig()); err == nil {
			manager, _ := config.(*hcm.HttpConnectionManager)
			return manager
		}
	}
	return nil
}

// Subscriptions returns the names of the route tables and extension configs that Envoy asks for once it has the listeners.
func Subscriptions(listeners []*listener.Listener) (routes, extensions []string) {
	for _, l := range listeners {
		for _, filter := range l.GetListenerFilters() {
			if filter.GetConfigDiscovery() != nil {
				extensions = append(extensions, filter.GetName())
			}
		}
		for _, chain := range FilterChains(l) {
			for _, filter := range chain.GetFilters() {
				if filter.GetConfigDiscovery() != nil {
					extensions = append(extensions, filter.GetName())
				}
			}
			manager := Manager(chain)
			if rds := manager.GetRds(); rds != nil {
				routes = append(routes, rds.GetRouteConfigName())
			}
			for _, filter := range manager.GetHttpFilters() {
				if filter.GetConfigDiscovery() != nil {
					extensions = append(extensions, filter.GetName())
				}
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(routes))), slices.Compact(slices.Sorted(slices.Values(extensions)))
}

// Chains lists the filters of each chain of each listener.
func (c *Config) Chains() []labreport.Chain {
	var chains []labreport.Chain
	for _, l := range c.Listeners {
		for _, chain := range FilterChains(l) {
			chains = append(chains, labreport.Chain{
				Listener: l.GetName(), Name: chainName(chain), ListenerFilters: names(l.GetListenerFilters()),
				NetworkFilters: names(chain.GetFilters()), HTTPFilters: names(Manager(chain).GetHttpFilters()),
			})
		}
	}
	return chains
}

// chainName falls back on the server names, since the chains of a gateway have no names.
func chainName(chain *listener.FilterChain) string {
	if servers := chain.GetFilterChainMatch().GetServerNames(); chain.GetName() == "" && len(servers) > 0 {
		return servers[0]
	}
	return chain.GetName()
}

func names[R Resource](resources []R) []string { return lists.Map(resources, R.GetName) }

// Dump returns the config as JSON.
func (c *Config) Dump() (*labreport.Config, error) {
	var failure error
	return &labreport.Config{
		Listeners: dumpAll(c.Listeners, &failure), Routes: dumpAll(c.Routes, &failure),
		Clusters: dumpAll(c.Clusters, &failure), Extensions: dumpAll(c.Extensions, &failure),
	}, failure
}

func dumpAll[R Resource](resources []R, failure *error) []json.RawMessage {
	texts := make([]json.RawMessage, len(resources))
	for i, r := range resources {
		var err error
		if texts[i], err = toJSON(r); err != nil {
			*failure = fmt.Errorf("cannot print %s: %w", r.GetName(), err)
		}
	}
	return texts
}

func toJSON(m proto.Message) ([]byte, error) {
	return protojson.MarshalOptions{UseProtoNames: true}.Marshal(m)
}
