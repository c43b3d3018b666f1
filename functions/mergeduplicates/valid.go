package mergeduplicates

import (
	"slices"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var invalid = rules.Add(fn.Rule{
	Code: "merge-result-invalid", Severity: fn.Error,
	Summary: "The API server would reject the merged resource.",
	Effect:  "Fields from two copies cannot stand together, and `onConflict` cannot choose between them.",
	Advice:  "Remove one of the two fields from its copy.",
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

// resolveDependencies looks for fields that were each valid in their own copy, and are not together.
func (m *merger) resolveDependencies(root *node.Node, index int) {
	spec := node.Get(root, "spec")
	for _, d := range dependencies {
		decider := node.Get(spec, d.on...)
		if !slices.Contains(d.kinds, m.id.Kind) || !node.IsScalar(decider) || slices.Contains(d.allowed, decider.Value) {
			continue
		}
		parent := node.Get(spec, d.on[:len(d.on)-1]...)
		for _, field := range d.fields {
			// The ports were looked at for the earlier copies, so only a new type or node port calls for another look.
			if field == "nodePort" && m.sourceOf(decider).index != index && !hasNodePort(m.copies[index].Root()) {
				continue
			}
			for _, object := range parentsOf(parent, field) {
				m.resolveDependent(object, field, decider)
			}
		}
	}
	if m.kind == service && node.Text(spec, "clusterIP") == "None" && slices.Contains(exposed, node.Text(spec, "type")) {
		m.resolveDependent(spec, "clusterIP", node.Get(spec, "type"))
	}
}

// checkResult looks for faults that a later copy could still have mended, so it runs after the last.
func (m *merger) checkResult(root *node.Node) {
	spec := node.Get(root, "spec")
	if m.kind == service {
		m.checkPortNames(node.Items(spec, "ports"))
	}
	if slices.Contains(workloads, m.id.Kind) {
		m.checkTemplateLabels(spec)
	}
}

func hasNodePort(root *node.Node) bool {
	return slices.ContainsFunc(node.Items(root, "spec", "ports"), func(port *node.Node) bool { return node.Get(port, "nodePort") != nil })
}

// parentsOf returns the maps in which a dependent field is out of place.
func parentsOf(parent *node.Node, field string) []*node.Node {
	switch {
	case field == "nodePort":
		return node.Items(parent, "ports")
	case field == "externalTrafficPolicy" && len(node.Items(parent, "externalIPs")) > 0:
		return nil
	default:
		return []*node.Node{parent}
	}
}

// resolveDependent drops a field together with the value that lost a conflict to decider. Without such a conflict it fails.
func (m *merger) resolveDependent(object *node.Node, field string, decider *node.Node) {
	value := node.Get(object, field)
	if node.IsNull(value) {
		return
	}
	from, by := m.sourceOf(value), m.sourceOf(decider)
	switch {
	case from.index == by.index:
		return
	case !m.wonConflict[decider]:
		m.fail(invalid, from, "%s is not valid beside the %s of %s; remove one of them", field, decider.Value, m.describe(by))
	case m.onConflict != refuse:
		m.pass.Report(dropped, m.place(from), "%s is not valid beside the %s of %s; dropped %s from %s",
			field, decider.Value, m.describe(by), m.show(node.PathOf(field), value, nil), m.describe(from))
	}
	node.Delete(object, field)
}

func (m *merger) checkPortNames(ports []*node.Node) {
	if len(ports) < 2 || m.stopped() {
		return
	}
	for _, port := range ports {
		if node.Text(port, "name") == "" {
			m.fail(invalid, m.sourceOf(port), "port %s has no name, and the merged Service has %d ports; give it one",
				node.Text(port, "port"), len(ports))
		}
	}
}

func (m *merger) checkTemplateLabels(spec *node.Node) {
	for key, wanted := range node.Fields(spec, "selector", "matchLabels") {
		label := node.Get(spec, "template", "metadata", "labels", key)
		if label != nil && !node.Equal(label, wanted) && !m.stopped() {
			m.fail(invalid, m.sourceOf(wanted), "the selector wants %s=%s, but the pods are labelled %s in %s; make them agree",
				key, node.Text(wanted), node.Text(label), m.describe(m.sourceOf(label)))
		}
	}
}
