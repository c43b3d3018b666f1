package replaceenvoyfilters

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/edit/setting"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/mesh/workload"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

const proxyConfig = mesh.ProxyConfigAnnotation

// connectionManager returns the settings that a patch merges into each HTTP connection manager.
func (p *plan) connectionManager() *node.Node {
	p.only(p.patch.Value(), "name", "typed_config")
	name := node.Text(p.patch.Value(), "name")
	if p.patch.ApplyTo() != "NETWORK_FILTER" || p.patch.Operation() != "MERGE" || p.patch.Anchor() == nil || name != "" && name != envoy.ConnectionManager {
		p.refuse(nil, "only a MERGE into %s can be replaced", envoy.ConnectionManager)
	}
	if p.port != 0 {
		p.refuse(p.patch.Match("listener", "port_number"), "%s cannot be limited to one port", p.purpose.api)
	}
	config := p.patch.Config()
	if config.Opaque || config.Name != envoy.ConfigOf(envoy.ConnectionManager) {
		p.refuse(config.URL, "istiod merges only a config of the connection manager's own v3 type; run TargetIstio first")
	}
	return config.Body
}

func (p *plan) convertTrustedHops() {
	config, carried := p.connectionManager(), []string{"xff_num_trusted_hops"}
	// istiod sets this on every gateway.
	if node.IsTrue(envoy.Get(config, "use_remote_address")) {
		carried = append(carried, "use_remote_address")
	}
	p.only(config, carried...)
	hops, isNumber := node.Number(envoy.Get(config, "xff_num_trusted_hops"))
	if !isNumber || hops <= 0 {
		p.refuse(config, "xff_num_trusted_hops is not a number above 0, and a MERGE of 0 changes nothing")
	}
	p.topology = node.Map(node.Entry("numTrustedProxies", node.Int(hops)))
	p.checkGateways()
}

// convertProxyProtocol also takes the form that Istio's docs once gave, which appends the filter and then a second TLS inspector.
func (p *plan) convertProxyProtocol() {
	filters := []*node.Node{p.patch.Value()}
	first := p.patch.InsertsAt(envoyfilter.Slot{})
	if p.patch.ApplyTo() == "LISTENER" {
		p.only(p.patch.Value(), "listener_filters")
		filters = node.Items(envoy.Get(p.patch.Value(), "listener_filters"))
		first = p.patch.Operation() == "MERGE" && len(filters) == 2 && envoyfilter.IsListenerFilter(filters[1], envoy.TLSInspector)
	}
	if !first || !envoyfilter.IsListenerFilter(filters[0], envoy.ProxyProtocol) {
		p.refuse(nil, "gatewayTopology reads the PROXY header ahead of the TLS inspector, and this patch does not put the filter there")
	}
	for _, filter := range filters {
		p.only(filter, "name", "typed_config")
		p.only(envoy.ConfigIn(filter).Body)
		if envoy.Get(filter, "typed_config") == nil && !p.minors.Within(istio.FiltersFoundByName.Set) {
			p.refuse(filter, "the filter has no typed_config; run TargetIstio first")
		}
	}
	if p.patch.Match("listener") != nil {
		p.refuse(p.patch.Match("listener"), "gatewayTopology cannot be limited to some listeners")
	}
	for _, w := range p.workloads() {
		if setting, from := p.view.ProxySetting(w, "gatewayTopology", "proxyProtocol"); !node.IsNull(setting) {
			p.refuse(nil, "%s already switches the PROXY protocol on for %s, which so expects two headers today", from, describe(w))
		}
	}
	p.topology = node.Map(node.Entry("proxyProtocol", node.Map()))
	p.checkGateways()
}

func (p *plan) checkGateways() {
	for _, proxy := range p.reached {
		switch w := proxy.Workload; {
		case w.Proxy != workload.Gateway:
			p.refuse(nil, "it also applies to %s, and gatewayTopology is for gateways only", describe(w))
		case w.Resource == nil || !p.view.InInput(w.Resource):
			p.refuse(nil, "gatewayTopology is an annotation of the gateway's pods, and these are not in the input")
		case p.patch.Reaches(proxy) != match.Yes:
			p.refuse(nil, "the input does not show whether it applies to %s", w)
		case !readsAnnotations(w):
			p.refuse(nil, "gatewayTopology is an annotation, and the proxy of %s is not injected and has no downwardAPI volume to read it from", w)
		default:
			if _, _, err := p.podAnnotations(w); err != nil {
				p.refuse(nil, "gatewayTopology is an annotation of the pods of %s, and %v", w, err)
			}
		}
	}
	for _, other := range p.neighbours(p.reached) {
		if purposeOf(other, p.minors) == p.purpose || setsHops(other) && p.purpose == trustedHops {
			p.refuse(nil, "%s has another patch for the same setting", other.Resource)
		}
	}
}

// readsAnnotations is false for a proxy that is spelt out in its pod template, without the volume in which the Istio agent looks.
func readsAnnotations(w *mesh.Workload) bool {
	speltOut := slices.ContainsFunc(w.Containers(), func(c *node.Node) bool {
		return node.Text(c, "name") == "istio-proxy" && cmp.Or(node.Text(c, "image"), "auto") != "auto"
	})
	injected := node.Get(w.Pod, "metadata", "annotations", "inject.istio.io/templates") != nil
	return !speltOut || injected || slices.ContainsFunc(node.Items(w.Pod, "spec", "volumes"), func(volume *node.Node) bool {
		return strings.Contains(node.JSON(volume), `"metadata.annotations"`)
	})
}

func setsHops(p *envoyfilter.Patch) (sets bool) {
	p.Walk(func(o *envoy.Object) { sets = sets || envoy.Get(o.Node, "xff_num_trusted_hops") != nil })
	return sets
}

// podAnnotations gives the way to the annotations of a gateway's pods, in the resource that defines them.
func (j *job) podAnnotations(w *mesh.Workload) (from *node.Node, keys []string, err error) {
	switch g := j.gatewayOf(w); {
	case w.Pod != nil:
		return w.Pod, []string{"metadata", "annotations"}, nil
	case g != nil && g.Shape == gateway.Operator && g.Node != nil && node.Text(g.Node, "name") != "":
		return g.Node, []string{"k8s", "podAnnotations"}, nil
	case g == nil || g.Shape != gateway.GatewayAPI:
		return nil, nil, errors.New("their template is not in the input")
	// istiod copies a Gateway's own annotations to its pods, unless it has infrastructure annotations.
	case node.Get(w.Resource.Root(), "spec", "infrastructure", "annotations") == nil:
		return w.Resource.Root(), []string{"metadata", "annotations"}, nil
	case j.minors.Within(istio.GatewayInfrastructure.Set):
		return w.Resource.Root(), []string{"spec", "infrastructure", "annotations"}, nil
	}
	return nil, nil, errors.New("not every one of the Istio versions reads its infrastructure annotations")
}

// writeTopology returns the gateways that it has edited.
func (p *plan) writeTopology() (edited []string) {
	for _, w := range p.workloads() {
		if err := p.annotate(w); err != nil {
			p.pass.Report(fn.Malformed, fn.At(w.Resource, nil), "cannot set gatewayTopology in the annotation %s: %v", proxyConfig, err)
		}
		edited = append(edited, w.Resource.String())
	}
	return slices.Compact(edited)
}

func (p *plan) annotate(w *mesh.Workload) error {
	from, keys, _ := p.podAnnotations(w) // checkGateways has seen that there are some.
	_, err := setting.OfProxy(from, keys, func(root *node.Node) error {
		// The annotation's gatewayTopology replaces that of the mesh's defaultConfig, so it starts as a copy.
		if config := p.view.ConfigOf(w); config != nil && node.Get(root, "gatewayTopology") == nil && node.IsMap(root) {
			node.Set(root, "gatewayTopology", cmp.Or(node.Detach(config.Get("defaultConfig", "gatewayTopology")), node.Map()))
		}
		topology, err := node.EnsureMap(root, "gatewayTopology")
		for key, value := range node.Fields(p.topology) {
			if err == nil {
				node.Set(topology, key, node.Detach(value))
			}
		}
		return err
	})
	if err != nil {
		return err
	}
	if w.Resource.Implied() != nil || slices.ContainsFunc(p.view.Charts(), func(c *install.Chart) bool { return c.Renders(w.Resource) }) {
		// The gateway charts have no value for the Deployment's annotations alone.
		return markReplaced(w.Pod, p.patch.Resource)
	}
	return markReplaced(w.Resource.Root(), p.patch.Resource)
}
