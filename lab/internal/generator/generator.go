// Package generator runs istiod's own controllers and config generator over manifests, with no cluster.
// It is the only package of the lab that links Istio.
package generator

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	clusterv3 "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	route "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	networking "istio.io/api/networking/v1alpha3"
	"istio.io/istio/pilot/pkg/model"
	"istio.io/istio/pkg/config/host"
	"istio.io/istio/pkg/config/schema/collections"

	"meshpatch.dev/meshpatch/internal/base/crash"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/lab/internal/proxyconfig"
)

// Minor is the Istio that go.mod pins, and so the only one that the lab speaks for.
const Minor = "1.31"

// view generates config without some of the resources.
type view struct {
	cluster *cluster
	hidden  map[sourceKey]*manifest.Resource
	pushes  map[*istiod]*model.PushContext
	// whole holds the last proxy's config with every patch.
	whole struct {
		proxy  *proxyconfig.Proxy
		node   *model.Proxy
		config proxyconfig.Config
	}
}

// Start loads a deployment into an istiod for each of its revisions. A patch's proxyVersion is matched against the given one,
// or for "" that of the install. Istio's flags and log are global, so no two deployments may be used at the same moment.
func Start(m *mesh.Mesh, proxyVersion string) (*proxyconfig.Deployment, error) {
	logbook := istiodLog()
	c, err := readCluster(m)
	logbook.take() // the injector has logged what it also returns
	if err != nil {
		return nil, err
	}
	c.proxyVersion = proxyVersion
	v := &view{cluster: c, pushes: map[*istiod]*model.PushContext{}}
	c.deployment.Generator = v
	for _, d := range c.istiods {
		if err := d.start(c); err != nil {
			v.Close()
			return nil, fmt.Errorf("istiod cannot load the input: %w", err)
		}
	}
	if err := crash.Guard(v.describeProxies); err != nil {
		v.Close()
		return nil, err
	}
	return c.deployment, nil
}

func (v *view) Close() {
	for _, d := range v.cluster.istiods {
		if d.stop != nil {
			d.stop()
		}
	}
}

func (v *view) Without(sources ...*manifest.Resource) proxyconfig.Generator {
	hidden := map[sourceKey]*manifest.Resource{}
	maps.Copy(hidden, v.hidden)
	for _, r := range sources {
		hidden[keyOf(r)] = r
	}
	return &view{cluster: v.cluster, hidden: hidden, pushes: map[*istiod]*model.PushContext{}}
}

func (v *view) HasHost(name string) bool {
	return v.cluster.istiods[0].env.GetService(host.Name(name)) != nil
}

// Kinds lists those of Istio and the Gateway API that istiod reads.
var Kinds = sync.OnceValue(func() []mesh.Kind {
	var kinds []mesh.Kind
	for _, kind := range collections.All.All() {
		if isConfig(kind) || kind.Group() == gateway.APIGroup {
			kinds = append(kinds, mesh.Kind{Group: kind.Group(), Name: kind.Kind()})
		}
	}
	return kinds
})

func (v *view) Logged() []proxyconfig.Verdict {
	lines := istiodLog().take()
	if v.cluster.hasUnfilledConfig() {
		lines = slices.DeleteFunc(lines, func(line proxyconfig.Verdict) bool { return strings.Contains(line.Message, "provider") })
	}
	for i, line := range lines {
		lines[i].Absent = line.Absent || isAboutProvider(line) && !v.cluster.deployment.ShowsProviders
	}
	return lines
}

func (v *view) Verdicts() (statuses, analyses []proxyconfig.Verdict) {
	c := v.cluster
	d := cmp.Or(c.istiodNamed(install.DefaultRevision), c.istiods[0])
	return slices.Concat(c.refusals, d.statuses(c), c.unknownProviders()), d.analyze(c)
}

// connect does what istiod does when a pod's proxy connects.
func (v *view) connect(p *pod) (*model.Proxy, error) {
	d := p.istiod
	setFlags(d.flags)
	if v.pushes[d] == nil {
		v.pushes[d] = d.pushWithout(v.hidden)
	}
	push := v.pushes[d]
	node, err := p.node(push, cmp.Or(v.cluster.proxyVersion, Minor+".0"))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", p.proxy.Name, err)
	}
	if version := d.version; v.cluster.proxyVersion == "" && version != "" {
		// Only patches are matched against this text. The generator goes by IstioVersion, and supports no old proxy.
		node.Metadata.IstioVersion = version + strings.Repeat(".0", max(2-strings.Count(version, "."), 0))
	}
	node.LastPushContext = push
	node.SetServiceTargets(d.env.ServiceDiscovery)
	node.SetSidecarScope(push)
	node.SetGatewaysForProxy(push)
	node.DiscoverIPMode()
	return node, nil
}

// describeProxies fills in what istiod knows of each proxy.
func (v *view) describeProxies() error {
	for _, proxy := range v.cluster.deployment.Proxies {
		p := v.cluster.podOf[proxy]
		node, err := v.connect(p)
		if err != nil {
			return err
		}
		for _, target := range node.ServiceTargets {
			port := proxyconfig.Port{Host: string(target.Service.Hostname), Service: target.Port.Port, Pod: int(target.Port.TargetPort)}
			proxy.Ports = append(proxy.Ports, port)
		}
		slices.SortFunc(proxy.Ports, func(a, b proxyconfig.Port) int { return cmp.Or(cmp.Compare(a.Host, b.Host), a.Service-b.Service) })
		for _, wrapper := range patchesOf(node) {
			proxy.Patches = append(proxy.Patches, p.istiod.byMatch[wrapper.Match])
		}
		if node.MergedGateway != nil {
			proxy.Gateways = slices.Compact(slices.Sorted(maps.Values(node.MergedGateway.GatewayNameForServer)))
		}
	}
	return nil
}

// patchesOf returns istiod's own form of each patch that reaches a proxy.
func patchesOf(node *model.Proxy) []*model.EnvoyFilterConfigPatchWrapper {
	var wrappers []*model.EnvoyFilterConfigPatchWrapper
	if merged := node.LastPushContext.EnvoyFilters(node); merged != nil {
		for _, applyTo := range slices.Sorted(maps.Keys(merged.Patches)) {
			wrappers = append(wrappers, merged.Patches[applyTo]...)
		}
	}
	return wrappers
}

func (v *view) Generate(proxy *proxyconfig.Proxy, without ...*proxyconfig.Patch) (*proxyconfig.Config, error) {
	p := v.cluster.podOf[proxy]
	setFlags(p.istiod.flags)
	if v.whole.proxy != proxy {
		v.whole.proxy = nil
		err := crash.Guard(func() (err error) {
			v.whole.node, err = v.connect(p)
			return err
		})
		if err == nil {
			err = p.istiod.build(v.whole.node, &v.whole.config, true, true)
		}
		if err != nil {
			return nil, err
		}
		v.whole.proxy = proxy
	}
	config := v.whole.config
	var listeners, clusters bool
	for _, wrapper := range patchesOf(v.whole.node) {
		if !slices.Contains(without, p.istiod.byMatch[wrapper.Match]) {
			continue
		}
		// Istio's own switch for a patch that fits no proxy.
		wrapper.ProxyVersionNoMatch = true
		defer func() { wrapper.ProxyVersionNoMatch = false }()
		isCluster := wrapper.ApplyTo == networking.EnvoyFilter_CLUSTER
		listeners, clusters = listeners || !isCluster, clusters || isCluster
	}
	return &config, p.istiod.build(v.whole.node, &config, listeners, clusters)
}

// build replaces parts of the config. Routes and extensions go with the listeners that name them.
func (d *istiod) build(node *model.Proxy, config *proxyconfig.Config, listeners, clusters bool) error {
	push := node.LastPushContext
	builder, request := d.server.ConfigGen, &model.PushRequest{Push: push}
	return crash.Guard(func() (err error) {
		if listeners {
			config.Listeners = byName(builder.BuildListeners(node, push))
			routes, extensions := proxyconfig.Subscriptions(config.Listeners)
			config.Extensions = byName(builder.BuildExtensionConfiguration(node, push, extensions, nil))
			resources, _ := builder.BuildHTTPRoutes(node, request, routes)
			if config.Routes, err = unpack[*route.RouteConfiguration](resources); err != nil {
				return err
			}
		}
		if clusters {
			resources, _ := builder.BuildClusters(node, request)
			config.Clusters, err = unpack[*clusterv3.Cluster](resources)
			config.Subsets = subsetsOf(node, config.Clusters)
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
