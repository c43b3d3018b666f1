package idle

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/spell"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/lua"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/xds"
	"meshpatch.dev/meshpatch/internal/mesh/workload"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

const clusterEffect = "Each call fails. A script that fails lets the request through, ext_authz and ext_proc refuse it unless they fail open, and a rate limit lets it pass."

var clusterElsewhere = rules.Add(fn.Rule{
	Code: "cluster-added-elsewhere", Severity: fn.Error,
	Summary:  "A filter calls a cluster that is added only in another context.",
	Effect:   clusterEffect,
	Advice:   "Give the patch that adds the cluster the context of the filter that calls it.",
	Symptoms: []string{`http call cluster invalid\. Must be configured`, `Unknown gRPC client cluster`},
})

var clusterUnknown = rules.Add(fn.Rule{
	Code: "cluster-unknown", Severity: fn.Warning, Verdict: fn.NotChecked,
	Summary:  "A filter calls a cluster that neither Istio nor the input gives the proxy.",
	Effect:   clusterEffect,
	Advice:   "Name the Service's cluster as `outbound|PORT||NAME.NAMESPACE.svc.cluster.local`, or add the cluster with a `CLUSTER` patch.",
	Symptoms: []string{`http call cluster invalid\. Must be configured`, `Unknown gRPC client cluster`},
})

// clusterFields gives the field that names a cluster, for each message that has one.
var clusterFields = map[string]string{
	"envoy.config.core.v3.GrpcService.EnvoyGrpc":             "cluster_name",
	"envoy.config.core.v3.HttpUri":                           "cluster",
	"envoy.config.route.v3.RouteAction":                      "cluster",
	"envoy.config.route.v3.RouteAction.RequestMirrorPolicy":  "cluster",
	"envoy.config.route.v3.WeightedCluster.ClusterWeight":    "name",
	"envoy.extensions.filters.network.tcp_proxy.v3.TcpProxy": "cluster",
}

// checkClusters takes patches that have one value, and reports each of its clusters once.
func (c *checker) checkClusters(patches ...*envoyfilter.Patch) {
	if len(patches) == 0 || patches[0].Minors == 0 {
		return
	}
	p, seen := patches[0], map[string]bool{}
	check := func(name string, at func() fn.Place) {
		if name == "" || seen[name] {
			return
		}
		seen[name] = true
		for _, each := range patches {
			if rule, text := c.whyNoCluster(each, name); rule != nil {
				c.Report(rule, at(), "%s", text).Minors = c.filters.Minors
				return
			}
		}
	}
	p.Walk(func(o *envoy.Object) {
		if field := clusterFields[o.Message]; field != "" {
			name := envoy.Get(o.Node, field)
			check(node.Text(name), func() fn.Place { return fn.At(p.Resource, name) })
		}
		if o.Message != envoy.LuaType && o.Message != envoy.LuaPerRouteType {
			return
		}
		for _, script := range envoyfilter.Scripts(o.Node) {
			if !strings.Contains(script.Text, "httpCall") {
				continue
			}
			if parsed, err := lua.Parse(script.Text); err == nil {
				for _, call := range parsed.CalledClusters() {
					check(call.Name, func() fn.Place { return fn.InText(p.Resource, script.Node, call.Line) })
				}
			}
		}
	})
}

// givesTo reports whether a patch that adds a cluster is for the kind of proxy. A sidecar has one list of clusters for both sides.
func givesTo(p *envoyfilter.Patch, gateway bool) bool {
	if gateway {
		return p.HasContext(envoyfilter.Gateway)
	}
	return p.HasContext(envoyfilter.SidecarInbound) || p.HasContext(envoyfilter.SidecarOutbound)
}

func (c *checker) whyNoCluster(p *envoyfilter.Patch, name string) (*fn.Rule, string) {
	r := c.reachOf(p)
	miss := r.MissingCluster(name)
	if miss == nil || slices.ContainsFunc(r.Workloads, overridesBootstrap) {
		return nil, ""
	}
	added := c.additions().clusters[name]
	if len(added) == 0 {
		hint := realValues(miss)
		if miss.Mistake != "" {
			hint = ": " + miss.Mistake
		} else if len(c.additions().clusters) <= mostClusters {
			hint = cmp.Or(spell.Hint(name, slices.Sorted(maps.Keys(c.additions().clusters))), hint)
		}
		rule := clusterUnknown
		// Only the Service of that host could give the proxy the cluster, and the input holds it.
		if host := name[strings.LastIndex(name, "|")+1:]; r.Selected && (miss.Mistake != "" || c.model.Services(host) != nil || c.Mesh.IsWhole()) {
			rule = c.weigh(rule, p)
		}
		return rule, fmt.Sprintf("neither Istio nor the input gives the proxy a cluster %q%s", name, hint)
	}
	reaching := c.additions().reachingClusters[name].Meeting(p.Workloads)
	lacking, isGateway := lackingProxy(p, r, reaching)
	if lacking == "" {
		return nil, ""
	}
	if i := slices.IndexFunc(reaching, func(other *envoyfilter.Patch) bool { return !givesTo(other, isGateway) }); i >= 0 {
		c.explained[reaching[i]] = true
		meant := "SIDECAR_OUTBOUND"
		if isGateway {
			meant = "GATEWAY"
		}
		return clusterElsewhere, fmt.Sprintf("%s has no cluster %q: %s adds it only in the context %s; write %s there",
			lacking, name, fn.At(reaching[i].Resource, reaching[i].Match("context")), reaching[i].Context(), meant)
	}
	fix := "add it in this EnvoyFilter too"
	if mesh.KindOf(p.Resource) != mesh.EnvoyFilter {
		fix = "add it for this extension's workloads too"
	}
	return clusterUnknown, fmt.Sprintf("the input gives %s no cluster %q: %s adds it only to other workloads; %s", lacking, name, added[0].Resource, fix)
}

// lackingProxy names a proxy that gets the patch and none of the others, or gives "".
func lackingProxy(p *envoyfilter.Patch, r *xds.Reach, others []*envoyfilter.Patch) (name string, isGateway bool) {
	onGateways, onSidecars := givesTo(p, true), givesTo(p, false)
	if !r.Selected || len(r.ContextsFor(p)) == 0 {
		if slices.ContainsFunc(others, func(other *envoyfilter.Patch) bool {
			return onGateways && givesTo(other, true) || onSidecars && givesTo(other, false)
		}) {
			return "", false
		}
		if onGateways {
			return "the gateway", true
		}
		return "the sidecar", false
	}
	minor := (p.Minors & r.Minors).Last()
	for _, context := range r.ContextsFor(p) {
		isGateway = context == envoyfilter.Gateway
		if slices.ContainsFunc(others, func(other *envoyfilter.Patch) bool {
			return other.Workloads.Covers(p.Workloads) && givesTo(other, isGateway)
		}) {
			continue
		}
		for _, w := range r.In(context) {
			if w.Proxy != workload.UnknownProxy && !slices.ContainsFunc(others, func(other *envoyfilter.Patch) bool {
				return givesTo(other, isGateway) && other.Attachment.ReachesOn(w, minor).Possible()
			}) && r.MatchesOn(p, w, context) {
				return w.Title(), isGateway
			}
		}
	}
	return "", false
}

func overridesBootstrap(w *mesh.Workload) bool {
	return node.Text(w.Pod, "metadata", "annotations", "sidecar.istio.io/bootstrapOverride") != "" ||
		slices.ContainsFunc(w.Containers(), func(container *node.Node) bool {
			return slices.ContainsFunc(node.Items(container, "env"), func(v *node.Node) bool { return node.Text(v, "name") == "ISTIO_BOOTSTRAP_OVERRIDE" })
		})
}

// mostClusters bounds the names that a cluster's is compared with.
const mostClusters = 200
