package mergeduplicates

import (
	"slices"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/node"
)

var invalid = rules.Add(fn.Rule{
	Code: "merge-result-invalid", Severity: fn.Error,
	Summary: "Fields from two copies cannot stand together, and `onConflict` cannot choose between them.",
	Effect:  "The API server would reject the merged resource.",
	Advice:  "Change one of the copies as the message says.",
})

// dependency says that some fields are valid only beside certain values of another.
type dependency struct {
	kinds []string
	// on is the path of the deciding field below spec, and allowed its values.
	on      []string
	allowed []string
	// fields are siblings of the deciding field.
	fields []string
}

var (
	services  = []string{"Service"}
	workloads = []string{"Deployment", "StatefulSet", "DaemonSet", "ReplicaSet"}
	exposed   = []string{"NodePort", "LoadBalancer"}
)

var dependencies = []dependency{
	{services, []string{"type"}, exposed, []string{"nodePort", "externalTrafficPolicy"}},
	{services, []string{"type"}, []string{"LoadBalancer"},
		[]string{"loadBalancerSourceRanges", "loadBalancerClass", "allocateLoadBalancerNodePorts", "healthCheckNodePort"}},
	{services, []string{"type"}, append([]string{"ClusterIP"}, exposed...),
		[]string{"clusterIP", "clusterIPs", "ipFamilies", "ipFamilyPolicy"}},
	{services, []string{"externalTrafficPolicy"}, []string{"Local"}, []string{"healthCheckNodePort"}},
	{workloads, []string{"strategy", "type"}, []string{"RollingUpdate"}, []string{"rollingUpdate"}},
	{workloads, []string{"updateStrategy", "type"}, []string{"RollingUpdate"}, []string{"rollingUpdate"}},
}

// checkValid looks for fields that were each valid in their own copy, and are not together.
func (f *folder) checkValid(root *node.Node) {
	spec := node.Get(root, "spec")
	for _, d := range dependencies {
		decider := node.Get(spec, d.on...)
		if !slices.Contains(d.kinds, f.id.Kind) || !node.IsScalar(decider) || slices.Contains(d.allowed, decider.Value) {
			continue
		}
		parent := node.Get(spec, d.on[:len(d.on)-1]...)
		for _, field := range d.fields {
			for _, holder := range holdersOf(parent, field) {
				f.settleDependent(holder, field, decider)
			}
		}
	}
	if f.kind == service {
		if kind := node.Get(spec, "type"); node.Text(spec, "clusterIP") == "None" && slices.Contains(exposed, node.Text(kind)) {
			f.settleDependent(spec, "clusterIP", kind)
		}
		f.checkPortNames(node.Items(spec, "ports"))
	}
	if slices.Contains(workloads, f.id.Kind) {
		f.checkTemplateLabels(spec)
	}
}

// holdersOf returns the maps in which a dependent field is out of place.
func holdersOf(parent *node.Node, field string) []*node.Node {
	switch {
	case field == "nodePort":
		return node.Items(parent, "ports")
	case field == "externalTrafficPolicy" && len(node.Items(parent, "externalIPs")) > 0:
		return nil
	default:
		return []*node.Node{parent}
	}
}

// settleDependent drops a field together with the value that lost a conflict to decider. Without such a conflict it fails.
func (f *folder) settleDependent(holder *node.Node, field string, decider *node.Node) {
	value := node.Get(holder, field)
	if node.IsNull(value) {
		return
	}
	from, by := f.sourceOf(value), f.sourceOf(decider)
	switch {
	case from.index == by.index:
		return
	case !f.contested[decider]:
		f.fail(invalid, from, "%s is not valid beside the %s of %s; remove one of them", field, decider.Value, f.describe(by))
	case f.onConflict != refuse:
		f.pass.Report(dropped, f.place(from), "%s is not valid beside the %s of %s; dropped %s from %s",
			field, decider.Value, f.describe(by), f.show(field, value, nil), f.describe(from))
	}
	node.Delete(holder, field)
}

func (f *folder) checkPortNames(ports []*node.Node) {
	if len(ports) < 2 || f.halted() {
		return
	}
	for _, port := range ports {
		if node.Text(port, "name") == "" {
			f.fail(invalid, f.sourceOf(port), "port %s has no name, and the merged Service has %d ports; give it one",
				node.Text(port, "port"), len(ports))
		}
	}
}

func (f *folder) checkTemplateLabels(spec *node.Node) {
	for key, wanted := range node.Fields(spec, "selector", "matchLabels") {
		label := node.Get(spec, "template", "metadata", "labels", key)
		if label != nil && !node.Equal(label, wanted) && !f.halted() {
			f.fail(invalid, f.sourceOf(wanted), "the selector wants %s=%s, but the pods are labelled %s in %s; make them agree",
				key, node.Text(wanted), node.Text(label), f.describe(f.sourceOf(label)))
		}
	}
}
