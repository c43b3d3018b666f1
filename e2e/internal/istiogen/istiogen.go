// Package istiogen runs Istio's own config generator over manifests, without a cluster.
package istiogen

import (
	"cmp"
	"testing"
	"time"

	listener "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	route "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	hcm "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	security "istio.io/api/security/v1beta1"
	"istio.io/istio/pilot/pkg/config/kube/crd"
	"istio.io/istio/pilot/pkg/model"
	"istio.io/istio/pilot/pkg/networking/core"
	"istio.io/istio/pkg/config/mesh"
	"istio.io/istio/pkg/log"
)

// Address is the IP address of every Proxy. A ServiceEntry with this endpoint gives a sidecar inbound listeners.
const Address = "192.0.2.1"

// Proxy is the workload to generate for.
type Proxy struct {
	// Gateway is false for a sidecar.
	Gateway bool
	// Namespace is also that of the resources that name none.
	Namespace string
	Labels    map[string]string
	// Version is what proxyVersion matches against, such as 1.14.6. It defaults to the generator's own.
	Version string
	// Mesh is YAML over the default mesh config.
	Mesh string
}

// Config is what istiod would send to a proxy, with every EnvoyFilter applied.
type Config struct {
	Listeners []*listener.Listener
	// Routes holds those that the listeners name, and those that they hold inline.
	Routes   []*route.RouteConfiguration
	managers []*hcm.HttpConnectionManager
}

func init() {
	for _, scope := range log.Scopes() {
		scope.SetOutputLevel(log.NoneLevel)
	}
}

// Generate fails the test if Istio's validation rejects a resource. Kinds that are not Istio's are ignored.
func Generate(t testing.TB, manifests string, proxy Proxy) *Config {
	t.Helper()
	resources, _, err := crd.ParseInputs(manifests)
	if err != nil {
		t.Fatalf("Istio rejects the manifests: %v", err)
	}
	namespace := cmp.Or(proxy.Namespace, "default")
	for index := range resources {
		resources[index].Namespace = cmp.Or(resources[index].Namespace, namespace)
		// Left alone, the store stamps each as it is added, which would order patches by their place in the stream.
		resources[index].CreationTimestamp = time.Unix(1, 0)
		// A rule without keys of its own would have Istio fetch them.
		if policy, ok := resources[index].Spec.(*security.RequestAuthentication); ok {
			for _, rule := range policy.GetJwtRules() {
				rule.Jwks = cmp.Or(rule.GetJwks(), `{"keys": []}`)
			}
		}
	}
	meshConfig, err := mesh.ApplyMeshConfigDefaults(proxy.Mesh)
	if err != nil {
		t.Fatalf("Istio rejects the mesh config: %v", err)
	}
	generator := core.NewConfigGenTest(t, core.TestOptions{Configs: resources, MeshConfig: meshConfig})
	node := &model.Proxy{
		Type: model.SidecarProxy, ConfigNamespace: namespace, Labels: proxy.Labels, IPAddresses: []string{Address},
		Metadata: &model.NodeMetadata{Labels: proxy.Labels, IstioVersion: cmp.Or(proxy.Version, "1.31.0")},
	}
	if proxy.Gateway {
		node.Type = model.Router
	}
	node = generator.SetupProxy(node)
	config := &Config{Listeners: generator.Listeners(node)}
	config.Routes = generator.RoutesFromListeners(node, config.Listeners)
	for _, each := range config.Listeners {
		config.addManagers(t, each)
	}
	return config
}

func (c *Config) addManagers(t testing.TB, from *listener.Listener) {
	t.Helper()
	for _, chain := range append([]*listener.FilterChain{from.GetDefaultFilterChain()}, from.GetFilterChains()...) {
		for _, filter := range chain.GetFilters() {
			manager := &hcm.HttpConnectionManager{}
			if !filter.GetTypedConfig().MessageIs(manager) {
				continue
			}
			if err := filter.GetTypedConfig().UnmarshalTo(manager); err != nil {
				t.Fatal(err)
			}
			c.managers = append(c.managers, manager)
			if inline := manager.GetRouteConfig(); inline != nil {
				c.Routes = append(c.Routes, inline)
			}
		}
	}
}

// Managers lists the HTTP connection managers of all listeners.
func (c *Config) Managers() []*hcm.HttpConnectionManager { return c.managers }

// RoutesNamed lists the routes of that name in all virtual hosts.
func (c *Config) RoutesNamed(name string) []*route.Route {
	var found []*route.Route
	for _, table := range c.Routes {
		for _, host := range table.GetVirtualHosts() {
			for _, each := range host.GetRoutes() {
				if each.GetName() == name {
					found = append(found, each)
				}
			}
		}
	}
	return found
}

// FilterNames lists a manager's HTTP filters in the order that a request meets them.
func FilterNames(manager *hcm.HttpConnectionManager) []string {
	var names []string
	for _, filter := range manager.GetHttpFilters() {
		names = append(names, filter.GetName())
	}
	return names
}
