// Package generator runs istiod's own controllers and config generator over manifests, with no cluster.
// It is the only package of the lab that links Istio.
package generator

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"

	clusterv3 "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	route "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	networking "istio.io/api/networking/v1alpha3"
	"istio.io/istio/pilot/pkg/features"
	"istio.io/istio/pilot/pkg/model"
	"istio.io/istio/pilot/test/xds"
	"istio.io/istio/pkg/config/schema/gvk"
	"istio.io/istio/pkg/kube"
	"istio.io/istio/pkg/kube/kclient/clienttest"
	"istio.io/istio/pkg/log"
	"istio.io/istio/pkg/test"

	"meshpatch.dev/meshpatch/internal/base/crash"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/lab/internal/proxyconfig"
)

// Minor is the Istio that go.mod pins, and so the only one that the lab speaks for.
const Minor = "1.31"

var silence = sync.OnceFunc(func() {
	for _, scope := range log.Scopes() {
		scope.SetOutputLevel(log.NoneLevel)
	}
})

type generator struct {
	server *xds.FakeDiscoveryServer
	push   *model.PushContext
	nodes  map[*proxyconfig.Proxy]*model.Proxy
	// applied holds istiod's own form of each patch that reaches a proxy.
	applied map[*proxyconfig.Patch]*model.EnvoyFilterConfigPatchWrapper
	// whole holds the last proxy's config with every patch.
	whole struct {
		proxy  *proxyconfig.Proxy
		config *proxyconfig.Config
	}
	ambient bool
	stop    func()
}

// Start loads a deployment into istiod. Its proxies report proxyVersion, or for "" the first release of Minor.
// Istio's feature flags are global, so no two deployments may be used at the same moment.
func Start(m *mesh.Mesh, proxyVersion string) (*proxyconfig.Deployment, error) {
	silence()
	c, err := readCluster(m)
	if err != nil {
		return nil, err
	}
	g := &generator{ambient: c.hasWaypoint(), nodes: map[*proxyconfig.Proxy]*model.Proxy{}, applied: map[*proxyconfig.Patch]*model.EnvoyFilterConfigPatchWrapper{}}
	setAmbient(g.ambient)
	if err := g.serve(c); err != nil {
		return nil, fmt.Errorf("istiod cannot load the input: %w", err)
	}
	c.deployment.Generator = g
	if err := crash.Guard(func() error { return g.connect(c, cmp.Or(proxyVersion, Minor+".0")) }); err != nil {
		g.Close()
		return nil, err
	}
	return c.deployment, nil
}

// setAmbient does what PILOT_ENABLE_AMBIENT does when istiod starts.
func setAmbient(on bool) {
	if features.EnableAmbient == on && features.EnableAmbientWaypoints == on {
		return
	}
	features.EnableAmbient, features.EnableAmbientWaypoints, features.EnableIngressWaypointRouting = on, on, on
	features.EnableHBONESend, features.EnableSidecarHBONEListening = on, on
}

// serve keeps Istio's in-memory server running until Close.
func (g *generator) serve(c *cluster) error {
	ready, closed, done := make(chan struct{}), make(chan struct{}), make(chan error, 1)
	go func() {
		var panicked error
		failed := test.Wrap(func(t test.Failer) {
			panicked = crash.Guard(func() error {
				g.server = xds.NewFakeDiscoveryServer(t, xds.FakeOptions{
					Configs: c.configs, KubernetesObjects: c.objects, MeshConfig: c.meshConfig,
					KubeClientModifier: func(client kube.Client) {
						for resource := range c.crds {
							clienttest.MakeCRD(t, client, resource)
						}
					},
				})
				close(ready)
				<-closed
				return nil
			})
		})
		done <- cmp.Or(panicked, failed)
	}()
	select {
	case err := <-done:
		return err
	case <-ready:
		g.stop = sync.OnceFunc(func() { close(closed); <-done })
		return nil
	}
}

func (g *generator) Close() { g.stop() }

// connect does for each pod what istiod does when its proxy connects.
func (g *generator) connect(c *cluster, version string) error {
	// The server replaces its own push context in the background.
	env := g.server.Env()
	g.push = model.NewPushContext()
	g.push.JwtKeyResolver = g.server.Discovery.JwtKeyResolver
	g.push.InitContext(env, nil, nil)

	byMatch := map[*networking.EnvoyFilter_EnvoyConfigObjectMatch]*proxyconfig.Patch{}
	for _, filter := range env.List(gvk.EnvoyFilter, model.NamespaceAll) {
		spec, _ := filter.Spec.(*networking.EnvoyFilter)
		for i, patch := range spec.GetConfigPatches() {
			byMatch[patch.GetMatch()] = c.patches[filter.Namespace+"/"+filter.Name][i]
		}
	}
	for _, p := range c.pods {
		if p.proxy == nil {
			continue
		}
		node, err := p.node(g.push, version)
		if err != nil {
			return fmt.Errorf("%s: %w", p.proxy.Name, err)
		}
		node.LastPushContext = g.push
		node.SetServiceTargets(env.ServiceDiscovery)
		node.SetSidecarScope(g.push)
		node.SetGatewaysForProxy(g.push)
		node.DiscoverIPMode()
		g.nodes[p.proxy] = node
		for _, target := range node.ServiceTargets {
			p.proxy.Ports = append(p.proxy.Ports,
				proxyconfig.Port{Host: string(target.Service.Hostname), Service: target.Port.Port, Pod: int(target.Port.TargetPort)})
		}
		slices.SortFunc(p.proxy.Ports, func(a, b proxyconfig.Port) int { return cmp.Or(cmp.Compare(a.Host, b.Host), a.Service-b.Service) })
		if merged := g.push.EnvoyFilters(node); merged != nil {
			for _, applyTo := range slices.Sorted(maps.Keys(merged.Patches)) {
				for _, wrapper := range merged.Patches[applyTo] {
					patch := byMatch[wrapper.Match]
					g.applied[patch], p.proxy.Patches = wrapper, append(p.proxy.Patches, patch)
				}
			}
		}
	}
	return nil
}

func (g *generator) Generate(proxy *proxyconfig.Proxy, without ...*proxyconfig.Patch) (*proxyconfig.Config, error) {
	setAmbient(g.ambient)
	var config proxyconfig.Config
	if g.whole.proxy != proxy {
		if err := g.build(g.nodes[proxy], &config, true, true); err != nil {
			return nil, err
		}
		whole := config
		g.whole.proxy, g.whole.config = proxy, &whole
	}
	config = *g.whole.config
	var listeners, clusters bool
	for _, patch := range without {
		wrapper := g.applied[patch]
		// Istio's own switch for a patch that fits no proxy.
		wrapper.ProxyVersionNoMatch = true
		defer func() { wrapper.ProxyVersionNoMatch = false }()
		isCluster := wrapper.ApplyTo == networking.EnvoyFilter_CLUSTER
		listeners, clusters = listeners || !isCluster, clusters || isCluster
	}
	return &config, g.build(g.nodes[proxy], &config, listeners, clusters)
}

// build replaces parts of the config. Routes and extensions go with the listeners that name them.
func (g *generator) build(node *model.Proxy, config *proxyconfig.Config, listeners, clusters bool) error {
	builder, request := g.server.ConfigGen, &model.PushRequest{Push: g.push}
	return crash.Guard(func() (err error) {
		if listeners {
			config.Listeners = byName(builder.BuildListeners(node, g.push))
			routes, extensions := proxyconfig.Subscriptions(config.Listeners)
			config.Extensions = byName(builder.BuildExtensionConfiguration(node, g.push, extensions, nil))
			resources, _ := builder.BuildHTTPRoutes(node, request, routes)
			if config.Routes, err = unpack[*route.RouteConfiguration](resources); err != nil {
				return err
			}
		}
		if clusters {
			resources, _ := builder.BuildClusters(node, request)
			config.Clusters, err = unpack[*clusterv3.Cluster](resources)
		}
		return err
	})
}

func unpack[R proxyconfig.Resource](resources model.Resources) ([]R, error) {
	messages := make([]R, len(resources))
	for i, resource := range resources {
		message, err := resource.GetResource().UnmarshalNew()
		if err != nil {
			return nil, fmt.Errorf("cannot read %s from istiod: %w", resource.GetName(), err)
		}
		messages[i], _ = message.(R)
	}
	return byName(messages), nil
}

func byName[R proxyconfig.Resource](resources []R) []R {
	slices.SortStableFunc(resources, func(a, b R) int { return cmp.Compare(a.GetName(), b.GetName()) })
	return resources
}
