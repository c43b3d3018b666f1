package replaceenvoyfilters

import (
	"fmt"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// plan is the replacement of one patch, or the reason why the patch stays.
type plan struct {
	*job
	patch   *envoyfilter.Patch
	purpose *purpose
	// filter is the HTTP filter that the patch inserts, with the config that an EXTENSION_CONFIG patch may give it.
	filter *envoyfilter.HTTPFilter
	// companions are removed with the patch: its config, its cluster, its exempt routes.
	companions []*envoyfilter.Patch

	// proxies holds every side of the picked workloads, and reached those that the patch applies to.
	proxies, reached []envoyfilter.Proxy
	// port is that of the one listener which the patch matches, or 0.
	port       int
	placements []placement

	// kind and spec are those of the resources to write, one for each placement. The spec lacks the selector.
	kind mesh.Kind
	spec *node.Node
	// provider is the extension provider that they name, if they need one.
	provider *provider
	// topology holds the fields of gatewayTopology, for a patch that becomes no resource.
	topology *node.Node
	phase    envoyfilter.Phase
	priority int

	// refusal says why the patch stays, or is "".
	refusal   string
	refusedAt *node.Node
	// differences holds what the patch alone shows, and inChain what the last comparison of chains showed.
	differences, inChain instances
	// exempts is true if the policy leaves out some hosts or paths.
	exempts bool
}

// placement is how one resource picks its proxies.
type placement struct {
	namespace string
	selector  match.Labels
	targets   *node.Node
	// suffix tells the resources of one patch apart.
	suffix string
	// waypointOf is set if the selector picks pods in ambient mode. It lists the Services to attach to in its place.
	waypointOf []string
}

// refuse keeps the first reason. at may be nil, for the patch as a whole.
func (p *plan) refuse(at *node.Node, format string, args ...any) {
	if p.refusal == "" {
		p.refusal, p.refusedAt = fmt.Sprintf(format, args...), at
	}
}

// instances holds each way in which a difference shows. All are named, since one accept covers them all.
type instances map[difference][]instance

// instance is about a subject, such as another filter. Of those that differ only in the workload, the first stands for the rest.
type instance struct{ subject, text string }

func (all instances) add(name difference, subject, text string) {
	if !slices.ContainsFunc(all[name], func(known instance) bool { return known.subject == subject }) {
		all[name] = append(all[name], instance{subject, text})
	}
}

func (p *plan) differs(name difference, format string, args ...any) {
	subject := format
	if name == headerCase || name == clusterStays {
		subject = fmt.Sprintf(format, args...)
	}
	p.differences.add(name, subject, fmt.Sprintf(format, args...))
}

// described lists the differences that are accepted, or those that are not.
func (p *plan) described(accepted bool) (names, texts []string) {
	for _, name := range differences {
		parts := lists.Map(slices.Concat(p.differences[name], p.inChain[name]), func(each instance) string { return each.text })
		if len(parts) > 0 && slices.Contains(p.config.Accept, string(name)) == accepted {
			names = append(names, string(name))
			texts = append(texts, fmt.Sprintf("%s (%s)", strings.Join(parts, ", and "), name))
		}
	}
	return names, texts
}

// goes reports whether nothing stands in the way so far.
func (p *plan) goes() bool {
	open, _ := p.described(false)
	return p.refusal == "" && len(open) == 0 && (p.provider == nil || !p.provider.configMissing)
}

// only refuses each field of a message that is set and is not among those that the caller carries over.
func (p *plan) only(message *node.Node, carried ...string) {
	seen := map[string]bool{}
	for key, value := range node.Fields(message) {
		switch name := envoy.Snake(key); {
		case key == "@type" || node.IsNull(value):
		case seen[name]:
			p.refuse(node.Key(message, key), "%s is set under two spellings", name)
		case !slices.Contains(carried, name):
			p.refuse(node.Key(message, key), "%s has no equivalent of %s", p.purpose.api, key)
		default:
			seen[name] = true
		}
	}
}

func (p *plan) needs(fact istio.Fact, what string) {
	if !p.minors.Within(fact.Set) {
		p.refuse(nil, "%s needs Istio %s", what, fact.Set)
	}
}

// valid refuses a patch that Istio would not load as it is written, since its replacement would then start to run.
func (p *plan) valid(patch *envoyfilter.Patch) {
	for _, fault := range p.faultsOf(patch) {
		p.refuse(fault.Node, "the patch is not valid on Istio %s (%s); run TargetIstio first", p.minors, fault.Text)
	}
	switch version := patch.ProxyVersion; {
	case version.Err != nil || version.Partial || !p.minors.Within(version.Minors):
		p.refuse(patch.Match("proxy"), "its proxyVersion keeps the patch off some or all releases of Istio %s, and a replacement would run on all of them", p.minors)
	case patch.Match("proxy", "metadata") != nil:
		p.refuse(patch.Match("proxy"), "%s cannot pick proxies by their metadata", p.purpose.api)
	}
}

// take makes another patch a companion, to be removed with this one.
func (p *plan) take(other *envoyfilter.Patch) {
	p.valid(other)
	if why := p.outOfReach(other.Resource); why != "" {
		p.refuse(nil, "it works together with %s, which %s", other.Resource, why)
	}
	p.companions = append(p.companions, other)
}

// neighbours lists, each once, the other patches that may reach one of the proxies.
func (p *plan) neighbours(proxies []envoyfilter.Proxy) []*envoyfilter.Patch {
	patches := lists.Map(lists.FlatMap(proxies, p.filters.PatchesOf), func(a envoyfilter.Applied) *envoyfilter.Patch { return a.Patch })
	return lists.Filter(lists.Unique(patches), func(other *envoyfilter.Patch) bool { return other != p.patch })
}

// followsEverywhere reports whether another patch reaches every proxy that this one does.
func (p *plan) followsEverywhere(other *envoyfilter.Patch) bool {
	return !slices.ContainsFunc(p.reached, func(proxy envoyfilter.Proxy) bool { return other.Reaches(proxy) < p.patch.Reaches(proxy) })
}

// workloads lists, each once, those that the patch reaches.
func (p *plan) workloads() []*mesh.Workload {
	all := lists.Map(p.reached, func(proxy envoyfilter.Proxy) *mesh.Workload { return proxy.Workload })
	return slices.Compact(all)
}

// mode gives the WorkloadMode for the patch's context, or "" for both. To istiod a gateway is a client.
func (p *plan) mode() string {
	return map[envoyfilter.Context]string{
		envoyfilter.Gateway: "CLIENT", envoyfilter.SidecarOutbound: "CLIENT", envoyfilter.SidecarInbound: "SERVER",
	}[p.patch.Context()]
}

// text gives a string, or for "" nothing, which node.Map leaves out.
func text(value string) *node.Node {
	if value == "" {
		return nil
	}
	return node.String(value)
}

// filled gives a list or a map, or nothing if that is empty.
func filled(n *node.Node) *node.Node {
	if n == nil || len(n.Content) == 0 {
		return nil
	}
	return n
}

func describe(w *mesh.Workload) string {
	if w.Resource == nil && w.Name == "" {
		return "a " + string(w.Proxy) + " that is not in the input"
	}
	return w.String()
}

// difference names a way in which a replacement behaves otherwise than its patch. The config's accept lists those that may pass.
type difference string

// The function's page explains each.
const (
	authOrder         difference = "auth-order"
	authRewrite       difference = "auth-rewrite"
	filterOrder       difference = "filter-order"
	corsOrder         difference = "cors-order"
	anchorPresence    difference = "anchor-presence"
	unseenWorkloads   difference = "unseen-workloads"
	unseenServer      difference = "unseen-server"
	unseenRevision    difference = "unseen-revision"
	inputGatewaysOnly difference = "input-gateways-only"
	atWaypoint        difference = "waypoint"
	clusterStays      difference = "cluster-stays"
	meshCluster       difference = "mesh-cluster"
	headerCase        difference = "header-case"
	tcpChecked        difference = "tcp-checked"
	tcpLogged         difference = "tcp-logged"
	logNewline        difference = "log-newline"
	statNames         difference = "stat-names"
	wasmVM            difference = "wasm-vm"
	wasmFetch         difference = "wasm-fetch"
)

var differences = []difference{
	authOrder, authRewrite, filterOrder, corsOrder, anchorPresence, unseenWorkloads, unseenServer, unseenRevision,
	inputGatewaysOnly, atWaypoint, clusterStays, meshCluster, headerCase, tcpChecked, tcpLogged, logNewline, statNames, wasmVM, wasmFetch,
}
