package spec

import (
	"errors"
	"strings"
	"sync"

	"meshpatch.dev/meshpatch/functions/targetistio/internal/rewrite"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/facts/istio/crd"
	"meshpatch.dev/meshpatch/internal/facts/istio/table"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// legacyFilters describes spec.filters, as far as an item can become a patch. Istio read its keys in either spelling.
var legacyFilters = sync.OnceValue(func() *crd.Kind {
	rows := []table.Row{{Item: "spec", Fact: crd.Unpruned, Minors: istio.Always}, {Item: "spec", Fact: "array", Minors: istio.Always}}
	for fact, paths := range map[string]string{
		"object": "[] [].listenerMatch [].insertPosition [].filterConfig", crd.Open: "[].filterConfig",
		"array": "[].listenerMatch.address", "integer": "[].listenerMatch.portNumber",
		"string": "[].filterName [].filterType [].listenerMatch.listenerType [].listenerMatch.listenerProtocol [].listenerMatch.portNamePrefix " +
			"[].listenerMatch.address.[] [].insertPosition.index [].insertPosition.relativeTo",
	} {
		for path := range strings.FieldsSeq(paths) {
			rows = append(rows, table.Row{Item: "spec." + path, Fact: fact, Minors: istio.Always})
		}
	}
	return crd.New(rows)
})

func envoyFilterCRD() *crd.Kind { return crd.Lookup(mesh.EnvoyFilter.Group, mesh.EnvoyFilter.Name) }

func checkSpec(f rewrite.Filter) {
	checkShape(f, f.Spec, "spec", envoyFilterCRD())
	if problem := badSelector(f); problem != "" {
		f.Report(rewrite.SpecInvalid, envoy.Key(f.Spec, "workload_selector"), "Istio rejects this EnvoyFilter: %s", problem)
	}
	for _, p := range f.Patches {
		if problem := incomplete(p); problem != "" && node.IsMap(p.Node) {
			f.Report(rewrite.SpecInvalid, p.Node, "istiod rejects this patch: %s", problem)
		}
	}
}

// checkShape reports what no Istio accepts in a value, and whether there is nothing of that kind.
// What only some minors lack is for checkFeatures, once the rewrites are done.
func checkShape(f rewrite.Filter, value *node.Node, name string, kind *crd.Kind) bool {
	ok := true
	for _, fault := range kind.Check(value, name, f.Job.Target.Minors) {
		switch {
		case fault.Kind == crd.Malformed:
			f.Malformed(fault.Node, "%s", fault.Text)
		case fault.Kind == crd.Unknown && f.Job.Explained[fault.Node] == 0:
			f.Report(rewrite.SpecInvalid, fault.Node, "%s", fault.Text).Minors &^= fault.Has
		default:
			continue
		}
		ok = false
	}
	return ok
}

// checkPinnedValues covers the minors on which a patch does not apply. The API server checks it there all the same.
func checkPinnedValues(f rewrite.Filter) {
	for _, p := range f.Patches {
		elsewhere := f.Job.Target.Minors &^ p.Minors
		if elsewhere == 0 {
			continue
		}
		for _, fault := range envoyFilterCRD().Check(node.Map(node.Entry("configPatches", node.List(p.Node))), "spec", elsewhere) {
			if fault.Kind == crd.LackingValue && !elsewhere.Within(f.Job.Explained[fault.Node]|f.Job.Explained[p.Node]|fault.Has) {
				f.Report(featureIgnored, fault.Node, "the CRD of Istio %s lacks %s, so the API server rejects the whole EnvoyFilter, whatever proxyVersion says; "+
					"move this patch to an EnvoyFilter that is applied only from Istio %s", elsewhere&^fault.Has, fault.Node.Value, fault.Has.First())
			}
		}
	}
}

// badSelector says what Istio's validation finds wrong with the choice of workloads, or "".
func badSelector(f rewrite.Filter) string {
	selector := envoy.Get(f.Spec, "workload_selector")
	for key, value := range node.Fields(selector, "labels") {
		if key == "" || strings.Contains(key+node.Text(value), "*") {
			return "a label of its workloadSelector cannot have a wildcard or an empty key"
		}
	}
	if selector != nil && envoy.Get(f.Spec, "target_refs") != nil {
		return "it can have a workloadSelector or targetRefs, and not both"
	}
	return ""
}

// matchKinds gives the kind of match that goes with each applyTo.
var matchKinds = map[string]string{
	"LISTENER": "listener", "FILTER_CHAIN": "listener", "NETWORK_FILTER": "listener", "HTTP_FILTER": "listener", "CLUSTER": "cluster",
	"ROUTE_CONFIGURATION": "route_configuration", "VIRTUAL_HOST": "route_configuration", "HTTP_ROUTE": "route_configuration",
}

// incomplete says what istiod's validation finds missing or out of place, or "".
func incomplete(p *envoyfilter.Patch) string {
	for _, kind := range []string{"listener", "route_configuration", "cluster"} {
		if wanted := matchKinds[p.ApplyTo()]; wanted != "" && kind != wanted && p.Match(kind) != nil {
			return p.ApplyTo() + " takes a match on " + envoy.Camel(wanted) + ", not " + envoy.Camel(kind)
		}
	}
	filter := p.Match("listener", "filter_chain", "filter")
	sub := envoy.Get(filter, "sub_filter")
	switch {
	case p.ApplyTo() == "" || p.ApplyTo() == "INVALID":
		return "it has no applyTo"
	case p.Operation() == "" || p.Operation() == "INVALID":
		return "it has no patch.operation"
	case p.Operation() != "REMOVE" && p.Value() == nil:
		return "it has no patch.value"
	case p.ProxyVersion.Err != nil && !errors.Is(p.ProxyVersion.Err, envoyfilter.ErrTooLarge):
		return "its proxyVersion is no regular expression"
	case filter != nil && node.Text(filter, "name") == "", sub != nil && node.Text(sub, "name") == "":
		return "its match on a filter has no name"
	case sub != nil && (p.ApplyTo() != "HTTP_FILTER" || envoy.Canonical(envoy.NetworkFilter, node.Text(filter, "name")) != envoy.ConnectionManager):
		return "subFilter needs applyTo HTTP_FILTER, and the filter name " + envoy.ConnectionManager
	}
	return ""
}
