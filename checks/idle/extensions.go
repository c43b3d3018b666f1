package idle

import (
	"cmp"
	"fmt"
	"slices"

	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/mesh/policy"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/mesh/workload"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// checkExtension is for a WasmPlugin or a TrafficExtension.
func (c *checker) checkExtension(f *envoyfilter.Filter) {
	a := f.Attachment
	miss, at := policy.Miss{}, a.Field()
	for _, r := range c.model.Reaches(f) {
		if len(a.Targets) == 0 && onlyGuessed(f, r) {
			miss = a.WhyUnreached(r.Minors.First())
		} else if !c.versionKnown {
			miss = policy.Miss{}
			break
		}
	}
	if len(a.Targets) > 0 {
		miss = a.WhyUnreached(c.filters.Minors.Last())
	}
	if miss.Cause == 0 {
		miss, at = c.whyNoTraffic(f), node.Key(f.Spec, "match")
	}
	// The ambient check speaks for pods that have left their sidecars.
	if miss.Cause == 0 || miss.Cause == policy.NoProxy && slices.ContainsFunc(a.Picked(), func(w *mesh.Workload) bool { return w.Ambient.Possible() }) {
		c.checkClusters(f.Patches...)
		return
	}
	rule := missRules[miss.Cause]
	if miss.Proven && (doesAuth(f) || miss.Cause == policy.NoWorkload && !c.Mesh.IsWhole()) {
		rule = authRules[rule]
	}
	c.report(rule, f, at, "%s", miss.Why)
}

// whyNoTraffic compares an extension's match with the listeners of its workloads. The ambient check does so for a waypoint.
func (c *checker) whyNoTraffic(f *envoyfilter.Filter) policy.Miss {
	a := f.Attachment
	asClient, asServer := envoyfilter.ExtensionPorts(f.Spec, envoyfilter.Gateway), envoyfilter.ExtensionPorts(f.Spec, envoyfilter.SidecarInbound)
	if slices.Contains(asClient, 0) || !a.Selects() {
		return policy.Miss{}
	}
	var first policy.Miss
	for _, w := range a.Picked() {
		var why string
		switch {
		case w.Proxy == workload.Gateway && len(asClient) == 0:
			why = fmt.Sprintf("%s is a gateway, whose listeners istiod counts as CLIENT; write that mode, or leave match out", w.Title())
		case w.Proxy == workload.Gateway:
			why = wrongPort(w, asClient, c.model.Routes.ServicePorts(w))
		case w.Proxy != workload.Waypoint && len(asClient) == 0:
			why = wrongPort(w, asServer, c.model.Routes.ServicePorts(w))
		}
		if why == "" {
			return policy.Miss{}
		}
		first = cmp.Or(first, policy.Miss{Cause: policy.NoWorkload, Proven: true, Why: "this match holds on no listener: " + why})
	}
	return first
}

// wrongPort says that each of the ports is a Service's, where a listener has the pod's, or gives "".
func wrongPort(w *mesh.Workload, wanted []int, ports []gateway.Port) (why string) {
	for _, number := range wanted {
		i := slices.IndexFunc(ports, func(p gateway.Port) bool { return p.Number == number && p.PodPort != 0 })
		if i < 0 || slices.ContainsFunc(ports, func(p gateway.Port) bool { return p.PodPort == number }) {
			return ""
		}
		why = cmp.Or(why, fmt.Sprintf("port %d is the Service's, and %s listens on its targetPort, %d", number, w.Title(), ports[i].PodPort))
	}
	return why
}
