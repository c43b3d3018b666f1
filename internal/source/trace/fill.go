package trace

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// Fill is a piece of a rendered resource that its source does not hold as it stands.
type Fill struct {
	Value string
	// Expression is the action or variable that gives the value, or "" if there is none that could be written elsewhere.
	Expression string
	// Derived is, for a value that a function made of another, the expression of that one.
	Derived string
	// Where names the field and its resource, for messages.
	Where string
	// Resource is the resource that holds the value, Node its scalar, and Offset the value's place in that.
	Resource *manifest.Resource
	Node     *node.Node
	Offset   int
	// IsName is true in the name or namespace of the resource, and IsLabel in a label or a selector.
	IsName, IsLabel bool
	// Foreign is true if it is to be written into another unit.
	Foreign bool

	// file is the template of an expression, or the patch that holds the value.
	file string
	// quotes is true if the source has quotes around the expression.
	quotes bool
}

// isReference reports whether another resource can only refer to this one by the value.
func (f Fill) isReference() bool {
	return (f.IsName || f.IsLabel) && !placeholder().MatchString(f.Value) && !placeholder().MatchString(f.Derived)
}

// placeholder matches the variables of Flux, envsubst and kustomize, and the references of Argo CD's Vault plugin.
var placeholder = lazy.NewRegexp(`\$?\$\{[^}\n]+\}|\$\(\w+\)|<path:[^>\n]+>`)

// labelField matches the path of a label or of an entry of a selector.
var labelField = lazy.NewRegexp(`(^|\.)(labels|matchLabels|selector)[.\[]`)

func newFill(r *manifest.Resource, n *node.Node, path string) Fill {
	return Fill{
		Value: n.Value, Where: path + " of " + r.String(), Resource: r, Node: n,
		IsName: path == "metadata.name" || path == "metadata.namespace", IsLabel: labelField().MatchString(path),
	}
}

// hasFills leaves out CRDs, which are large, and of which no function copies anything.
func hasFills(r *manifest.Resource) bool { return r.Kind() != "CustomResourceDefinition" }

func itemPath(path string, index int) string { return path + "[" + strconv.Itoa(index) + "]" }

// capture is what one expression of a text rendered to.
type capture struct {
	expression, value string
	offset            int
}

// captures matches a source text, with expressions at the spans, against what it rendered to.
func captures(source string, spans [][]int, rendered string) ([]capture, bool) {
	var joined [][]int
	for _, span := range spans {
		if last := len(joined) - 1; last >= 0 && joined[last][1] == span[0] {
			joined[last][1] = span[1]
		} else {
			joined = append(joined, slices.Clone(span))
		}
	}
	pattern, at := "(?s)^", 0
	for _, span := range joined {
		literal := source[at:span[0]]
		if strings.HasPrefix(source[span[0]:], "{{- ") {
			literal = trimEnd(literal)
		}
		pattern += regexp.QuoteMeta(literal) + "(.*?)"
		at = span[1]
	}
	compiled, err := regexp.Compile(pattern + regexp.QuoteMeta(source[at:]) + "$")
	if err != nil {
		return nil, false
	}
	match := compiled.FindStringSubmatchIndex(rendered)
	if match == nil {
		return nil, false
	}
	var found []capture
	for i, span := range joined {
		start, end := match[2*i+2], match[2*i+3]
		found = append(found, capture{source[span[0]:span[1]], rendered[start:end], start})
	}
	return found, true
}

// variables returns what the placeholders of a source's scalar rendered to, or false if they do not explain the rendered one.
func variables(source, rendered *node.Node) ([]capture, bool) {
	spans := placeholder().FindAllStringIndex(source.Value, -1)
	if len(spans) == 0 || !node.IsScalar(source) || !node.IsScalar(rendered) {
		return nil, node.Equal(source, rendered)
	}
	return captures(source.Value, spans, rendered.Value)
}

// Fills implements Output.
func (k *kustomized) Fills(resources []*manifest.Resource) []Fill {
	stated := map[string]bool{}
	for _, each := range k.root.Closure() {
		for _, pairs := range statedPairs(each) {
			for _, value := range pairs {
				stated[value] = !placeholder().MatchString(value)
			}
		}
	}
	var fills []Fill
	for _, r := range resources {
		if hasFills(r) {
			sources := k.sourcesOf(k.resourceAt(r.Line()))
			w := fillWalk{kustomized: k, resource: r, stated: stated, roots: sources}
			fills = append(fills, w.walk(r.Root(), sources, "")...)
		}
	}
	return fills
}

// fillWalk finds the fills of one resource of a kustomization.
type fillWalk struct {
	*kustomized
	resource *manifest.Resource
	// stated holds the values of the labels and annotations that the kustomizations spell out.
	stated map[string]bool
	// roots are the sources of the resource.
	roots []sourceNode
}

func (w fillWalk) walk(rendered *node.Node, sources []sourceNode, path string) []Fill {
	if node.IsScalar(rendered) {
		return w.scalar(rendered, sources, path)
	}
	var fills []Fill
	for key, value := range node.Fields(rendered) {
		below, path := fieldSources(sources, key), node.JoinPath(path, key)
		if len(below) == 0 {
			below, fills = w.filledKey(rendered, key, sources, path, fills)
		}
		fills = append(fills, w.walk(value, below, path)...)
	}
	for i, item := range node.Items(rendered) {
		fills = append(fills, w.walk(item, w.itemSources(w.resource, sources, rendered)[i], itemPath(path, i))...)
	}
	return fills
}

// filledKey returns the sources of a field whose key has a variable, and adds that to the fills.
func (w fillWalk) filledKey(m *node.Node, key string, sources []sourceNode, path string, fills []Fill) ([]sourceNode, []Fill) {
	for _, parent := range sources {
		for written := range node.Fields(parent.node) {
			if _, fits := variables(node.Key(parent.node, written), node.Key(m, key)); fits && node.Get(m, written) == nil {
				keySource := sourceNode{fragment: parent.fragment, node: node.Key(parent.node, written)}
				return fieldSources(sources, written), append(fills, w.scalar(node.Key(m, key), []sourceNode{keySource}, path)...)
			}
		}
	}
	return nil, fills
}

func (w fillWalk) scalar(rendered *node.Node, sources []sourceNode, path string) []Fill {
	whole := newFill(w.resource, rendered, path)
	for _, source := range written(sources) {
		found, explains := variables(source.node, rendered)
		if !explains {
			continue
		}
		if source.fragment != w.roots[0].fragment && len(found) == 0 {
			whole.file = source.text.file
			return []Fill{whole}
		}
		var fills []Fill
		for _, c := range found {
			fill := whole
			fill.Value, fill.Expression, fill.Offset = c.value, c.expression, c.offset
			fills = append(fills, fill)
		}
		return fills
	}
	if w.stated[rendered.Value] && len(sources) == 0 {
		return nil
	}
	return []Fill{whole}
}
