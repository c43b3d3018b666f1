package generator

import (
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"meshpatch.dev/meshpatch/internal/mesh/workload"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var (
	// variable is what Flux or envsubst fills in before a resource is applied.
	variable = regexp.MustCompile(`\$\{\w+(:?[-=][^}"\\]*)?\}`)
	// placeholder also matches what kustomize's vars, a template and Argo CD's Vault plugin fill in.
	placeholder = regexp.MustCompile(`\$[{(]|\{\{|<path:`)
)

func standInValue(reference string) string {
	name := strings.Trim(reference, "${}")
	if i := strings.IndexAny(name, "-="); i >= 0 {
		return name[i+1:]
	}
	return strings.ToLower(strings.ReplaceAll(name, "_", "-"))
}

// hasUnfilledSetting looks only at Istio's annotations, since those of other tools hold scripts and templates.
func hasUnfilledSetting(annotations map[string]string) bool {
	for key, value := range annotations {
		if strings.Contains(key, "istio.io/") && placeholder.MatchString(value) {
			return true
		}
	}
	return false
}

// hasUnfilledValues looks at those that the templates get. They hold the user's templates, whose braces are no placeholders.
func (d *istiod) hasUnfilledValues() bool {
	r := d.injectorConfig
	return r != nil && (r.Partial() || variable.MatchString(node.Text(r.Root(), "data", "values")))
}

func (c *cluster) hasUnfilledConfig() bool {
	return slices.ContainsFunc(c.istiods, func(d *istiod) bool { return d.hasUnfilledConfig })
}

// hasUnfilledGateway reports whether a gateway's labels may still come to match any selector.
func (c *cluster) hasUnfilledGateway() bool {
	return slices.ContainsFunc(c.pods, func(p *pod) bool {
		return p.workload.Proxy == workload.Gateway && placeholder.MatchString(p.workload.Labels.String())
	})
}

// readableService is readable, unless a port would lose its number.
func readableService(root *node.Node) *node.Node {
	known := readable(root, func(root *node.Node) error { return node.Decode(root, &corev1.Service{}) })
	if slices.ContainsFunc(node.Items(known, "spec", "ports"), func(port *node.Node) bool { return node.Text(port, "port") == "" }) {
		return root
	}
	return known
}

// readable returns a copy with null for each placeholder that read cannot take, such as one that stands for a number.
func readable(root *node.Node, read func(*node.Node) error) *node.Node {
	root = node.Clone(root)
	var places []*node.Node
	var written []node.Node
	null := *node.Null()
	node.Walk(root, func(n *node.Node) {
		if node.IsString(n) && placeholder.MatchString(n.Value) {
			places, written = append(places, n), append(written, *n)
			*n = null
		}
	})
	for i, n := range places {
		*n = written[i]
		if read(root) != nil {
			*n = null
		}
	}
	return root
}
