package spec

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"meshpatch.dev/meshpatch/functions/targetistio/internal/rewrite"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var legacySymptoms = []string{`unknown field \\?"(spec\.)?(filters|workloadLabels)\\?"`}

var legacySpec = rewrite.DeclareOldForm(istio.Always, fn.Rule{
	Code: "spec-legacy", Severity: fn.Info, Unfixed: fn.Error,
	Summary:  "The filter is not installed as written: Istio 1.6 removed `spec.filters` and `workloadLabels`.",
	Effect:   "The EnvoyFilter is rejected, or the filter is not inserted, or the patches reach every workload in the namespace.",
	Advice:   "Run `target-istio`, which writes `configPatches` and `workloadSelector`.",
	Symptoms: legacySymptoms,
	Source:   istio.LegacySpec.Source,
})

var legacyRefused = rewrite.DeclareOldForm(istio.Always, fn.Rule{
	Code: "spec-legacy-refused", Severity: fn.Error,
	Summary:  "The filter is not installed, and `configPatches` has no exact form for it.",
	Effect:   "The EnvoyFilter is rejected, or the filter is not inserted.",
	Advice:   "Replace the item of `spec.filters` by a patch under `configPatches` that you write by hand.",
	Symptoms: legacySymptoms,
	Source:   istio.LegacySpec.Source,
})

var legacyNamespace = rewrite.Declare(istio.Always, fn.Rule{
	Code: "spec-legacy-namespace", Severity: fn.Warning,
	Summary: "Workloads in other namespaces lose this filter.",
	Effect:  "`spec.filters` reached every namespace. `configPatches` reach only their own, unless it is the root namespace.",
	Advice:  "Put the EnvoyFilter in the namespace of its workloads, or in the root namespace.",
	Source:  istio.LegacySpec.Source,
})

func convertLegacySpec(f rewrite.Filter) {
	labels, items := envoy.Get(f.Spec, "workload_labels"), node.Get(f.Spec, "filters")
	convertFilters(f, items, node.TextMap(labels))
	switch key, selector := envoy.Key(f.Spec, "workload_labels"), envoy.Get(f.Spec, "workload_selector", "labels"); {
	case labels == nil:
	case selector != nil && !node.Equal(selector, labels):
		f.Report(legacyRefused, key, "workloadLabels and workloadSelector differ; make one EnvoyFilter for each")
	default:
		f.RefuseIfDead(key, "workloadLabels", istio.LegacySpec.Set)
		f.RefuseUnlessAsked(key, "workloadLabels", istio.LegacySpec.Set)
		f.Report(legacySpec, key, "Istio 1.6 removed workloadLabels").Changed("it is now workloadSelector")
		envoy.Delete(f.Spec, "workload_selector")
		envoy.Replace(f.Spec, "workload_labels", "workloadSelector", node.Map(node.Entry("labels", labels)))
	}
}

func convertFilters(f rewrite.Filter, items *node.Node, labels map[string]string) {
	if node.IsNull(items) {
		return
	}
	key := node.Key(f.Spec, "filters")
	if !checkShape(f, items, "filters", legacyFilters()) {
		f.Job.Explained[key] = istio.Always
		return
	}
	var patches []*node.Node
	for _, item := range items.Content {
		converted, err := legacyPatch(f, item, labels)
		if err != nil {
			f.Report(legacyRefused, item, "Istio 1.6 removed spec.filters, and %v", err)
			f.Job.Explained[key] = istio.Always
		}
		patches = append(patches, converted)
	}
	if f.Job.Explained[key] != 0 {
		return
	}
	f.RefuseIfDead(key, "spec.filters", istio.LegacySpec.Set)
	f.RefuseUnlessAsked(key, "spec.filters", istio.LegacySpec.Set)
	f.Report(legacySpec, key, "Istio 1.6 removed spec.filters").Changed("they are now configPatches")
	if !f.InRoot() {
		f.Report(legacyNamespace, key, "these filters reached every namespace, and now reach only their own unless that is %s", strings.Join(f.Job.Mesh.RootNamespaces(), " or "))
	}
	patches = append(patches, node.Items(envoy.Delete(f.Spec, "config_patches"))...)
	envoy.Replace(f.Spec, "filters", "configPatches", node.List(patches...))
}

func legacyPatch(f rewrite.Filter, item *node.Node, labels map[string]string) (*node.Node, error) {
	listener := envoy.Get(item, "listener_match")
	if err := rewrite.OnlyFields(listener, "port_number", "listener_type", "listener_protocol"); err != nil {
		return nil, err
	}
	operation, anchor, err := legacyPosition(item)
	if err != nil {
		return nil, err
	}
	context := envoy.Get(listener, "listener_type")
	port, err := legacyPort(f, envoy.Get(listener, "port_number"), node.Text(context), labels)
	if err != nil {
		return nil, err
	}
	var chain *node.Node
	kind, protocol := node.Text(envoy.Get(item, "filter_type")), cmp.Or(node.Text(envoy.Get(listener, "listener_protocol")), "ALL")
	switch terminal := envoy.Canonical(envoy.NetworkFilter, node.Text(anchor, "name")); {
	case kind == "HTTP" && protocol != "TCP":
		chain = node.Map(node.Entry("name", node.String(envoy.ConnectionManager)), node.Entry("subFilter", anchor))
	case kind != "NETWORK":
		return nil, errors.New("this filter was never inserted; it needs filterType NETWORK, or HTTP on an HTTP listener")
	case protocol == "ALL" || protocol == "HTTP" && terminal == envoy.ConnectionManager || protocol == "TCP" && terminal == envoy.TCPProxy:
		chain = anchor
	default:
		return nil, fmt.Errorf("a patch cannot match listenerProtocol; insert the filter BEFORE %s for HTTP, or %s for TCP", envoy.ConnectionManager, envoy.TCPProxy)
	}
	if chain != nil {
		chain = node.Map(node.Entry("filter", chain))
	}
	config := cmp.Or(envoy.Get(item, "filter_config"), node.Map())
	value := node.Map(node.Entry("name", envoy.Get(item, "filter_name")), node.Entry("config", config))
	node.Key(value, "config").Line = cmp.Or(envoy.Key(item, "filter_config"), item).Line
	where := node.Map(node.Entry("context", context), node.Entry("listener", node.Map(node.Entry("portNumber", port), node.Entry("filterChain", chain))))
	return envoyfilter.NewPatch(kind+"_FILTER", operation, where, value), nil
}

// legacyPosition gives the operation, and the match for the filter that it is relative to, if any.
func legacyPosition(item *node.Node) (operation string, anchor *node.Node, err error) {
	relative := envoy.Get(item, "insert_position", "relative_to")
	switch index := node.Text(envoy.Get(item, "insert_position", "index")); {
	case index == "" || index == "FIRST":
		return "INSERT_BEFORE", nil, nil
	case (index == "BEFORE" || index == "AFTER") && relative != nil:
		return "INSERT_" + index, node.Map(node.Entry("name", relative)), nil
	default:
		return "", nil, fmt.Errorf("index %s does not put this filter where it can run; use FIRST, or BEFORE with relativeTo: %s", index, envoy.Router)
	}
}

// legacyPort turns the port of a Gateway's server, which spec.filters matched, into the port of the pod, which patches match.
func legacyPort(f rewrite.Filter, port *node.Node, context string, labels map[string]string) (*node.Node, error) {
	number, isNumber := node.Number(port)
	if !isNumber || context != "GATEWAY" {
		return port, nil
	}
	var podPorts []int
	for _, g := range f.Job.Mesh.Gateways() {
		if served, ok := g.Port(strconv.Itoa(number)); ok && g.SelectedBy(labels) && !slices.Contains(podPorts, served.PodPort) {
			podPorts = append(podPorts, served.PodPort)
		}
	}
	const firstUnprivileged = 1024
	switch {
	case len(podPorts) == 1 && podPorts[0] != 0:
		return node.Int(podPorts[0]), nil
	case len(podPorts) == 0 && number >= firstUnprivileged:
		return port, nil
	}
	return nil, fmt.Errorf("a patch matches the pod's port, which for %d may be another; add the gateway's Service to the input, or remove portNumber", number)
}
