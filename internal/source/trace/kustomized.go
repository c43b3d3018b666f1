package trace

import (
	"cmp"
	"regexp"
	"slices"
	"sort"
	"strings"

	"sigs.k8s.io/kustomize/api/types"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/source/render"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// kustomized is the output of a kustomization.
type kustomized struct {
	*Sources
	root   *render.Kustomization
	stream []byte

	rendered []*manifest.Resource
	// listed holds the resources of the kustomizations' files by kind, and is nil until the first question.
	listed  map[string][]listed
	sources map[*manifest.Resource][]sourceNode
	items   map[*node.Node][][]sourceNode
}

// listed is a resource of a file, with what the kustomizations above it do to it.
type listed struct {
	text     *text
	resource *manifest.Resource
	// names holds each name that it has on the way up, and namespace is its last.
	names     []string
	namespace string
	// through holds the kustomizations and components that may patch it, in order.
	through []*render.Kustomization
}

// Kustomized returns the Output for the stream that a kustomization rendered to. It reads nothing until it is asked.
func (s *Sources) Kustomized(root *render.Kustomization, stream []byte) Output {
	return &kustomized{Sources: s, root: root, stream: stream, sources: map[*manifest.Resource][]sourceNode{}, items: map[*node.Node][][]sourceNode{}}
}

// resourceAt returns the rendered resource that holds a line, or nil.
func (k *kustomized) resourceAt(line int) *manifest.Resource {
	if k.listed == nil {
		k.listed, k.rendered = map[string][]listed{}, parseText("", k.stream).set.All()
		for _, l := range k.accumulate(k.root, nil, nil) {
			k.listed[l.resource.Kind()] = append(k.listed[l.resource.Kind()], l)
		}
	}
	after := sort.Search(len(k.rendered), func(i int) bool { return k.rendered[i].FileLine(1) > line })
	if after == 0 {
		return nil
	}
	return k.rendered[after-1]
}

// accumulate follows kustomize: a component works on what its parent has so far.
func (k *kustomized) accumulate(from *render.Kustomization, resources []listed, above []*render.Kustomization) []listed {
	if slices.Contains(above, from) {
		return resources
	}
	for _, read := range from.Reads {
		if read.Role == render.Resource {
			t := k.open(read.Path)
			for _, r := range t.set.All() {
				resources = append(resources, listed{text: t, resource: r, names: []string{r.Name()}, namespace: r.Namespace()})
			}
		}
	}
	for _, included := range from.Includes {
		if included.IsComponent() {
			resources = k.accumulate(included, resources, append(above, from))
		} else {
			resources = append(resources, k.accumulate(included, nil, append(above, from))...)
		}
	}
	for i := range resources {
		l := &resources[i]
		l.names = append(l.names, from.NamePrefix+l.names[len(l.names)-1]+from.NameSuffix)
		l.namespace, l.through = cmp.Or(from.Namespace, l.namespace), append(l.through, from)
	}
	return resources
}

// listedAs returns the listed resource that became a rendered one, or false if a generator made it.
func (k *kustomized) listedAs(r *manifest.Resource) (listed, bool) {
	candidates := k.listed[r.Kind()]
	for _, fits := range []func(listed) bool{
		func(l listed) bool { return l.names[len(l.names)-1] == r.Name() && l.namespace == r.Namespace() },
		func(l listed) bool { return slices.Contains(l.names, r.Name()) },
		// A patch, a replacement or a variable has changed the name.
		func(l listed) bool { return likeness(l.resource.Root(), r.Root()) > 2 },
	} {
		if fitting := lists.Filter(candidates, fits); len(fitting) > 0 {
			return slices.MaxFunc(fitting, func(a, b listed) int {
				return likeness(a.resource.Root(), r.Root()) - likeness(b.resource.Root(), r.Root())
			}), true
		}
	}
	return listed{}, false
}

// sourcesOf returns the source of a rendered resource, then the patches that may apply to it.
func (k *kustomized) sourcesOf(r *manifest.Resource) []sourceNode {
	if sources, done := k.sources[r]; done || r == nil {
		return sources
	}
	var sources []sourceNode
	if l, found := k.listedAs(r); found {
		root := l.resource.Root()
		sources = []sourceNode{{fragment: &fragment{text: l.text, document: l.resource}, node: root, line: root.Line}}
		for _, through := range l.through {
			for _, patch := range through.Applies {
				if patch.Target == nil || l.mayBe(patch.Target) {
					sources = append(sources, l.patchSources(k.patch(patch), patch.Target != nil)...)
				}
			}
		}
	}
	k.sources[r] = sources
	return sources
}

// mayBe goes by kind and name. A patch that its other selectors keep away loses when values are compared.
func (l listed) mayBe(target *types.Selector) bool {
	matches := func(pattern string, texts ...string) bool {
		compiled, err := regexp.Compile("^(?:" + pattern + ")$")
		return pattern == "" || err == nil && slices.ContainsFunc(texts, compiled.MatchString)
	}
	return matches(target.Kind, l.resource.Kind()) && matches(target.Name, l.names...)
}

func (l listed) patchSources(t *text, targeted bool) []sourceNode {
	if t == nil {
		return nil
	}
	var sources []sourceNode
	for _, document := range t.documents {
		root := document.Root()
		for _, operation := range node.Items(root) {
			if h, writes := operationSource(t, document, operation); writes {
				sources = append(sources, h)
			}
		}
		if node.IsMap(root) && (targeted || document.Kind() == l.resource.Kind() && slices.Contains(l.names, document.Name())) {
			sources = append(sources, sourceNode{fragment: &fragment{text: t, document: document}, node: root, line: root.Line})
		}
	}
	return sources
}

func (k *kustomized) itemSources(r *manifest.Resource, sources []sourceNode, list *node.Node) [][]sourceNode {
	return lazy.Entry(k.items, list, func() [][]sourceNode {
		group := r.Identity().Group()
		return itemSources(sources, list, !strings.Contains(group, ".") || strings.HasSuffix(group, ".k8s.io"))
	})
}

// Trace implements manifest.Tracer.
func (k *kustomized) Trace(line int, field node.Path) manifest.Origin {
	r := k.resourceAt(line)
	sources := k.sourcesOf(r)
	if len(sources) == 0 {
		return k.declared(r)
	}
	at, line := r.Root(), line-r.FileLine(1)+1
	if field.IsTop() && line <= at.Line {
		return k.origin(sources[0], sources[0].line)
	}
	// A strategic merge patch only repeats these, to find its resource.
	if field.Is("apiVersion") || field.Is("kind") || field.Is("metadata", "name") {
		sources = slices.DeleteFunc(slices.Clone(sources), func(h sourceNode) bool { return h != sources[0] && h.operation == nil })
	}
	nearest := sources[0]
	for path := (node.Path{}); path.IsTop() || path != field; {
		if key, value := fieldAt(at, line); value != nil {
			at, sources, path = value, fieldSources(sources, key), path.Key(key)
		} else if i := itemAt(at, line); i >= 0 {
			at, sources, path = node.Items(at)[i], k.itemSources(r, sources, at)[i], path.Item(i)
		} else {
			break
		}
		if h, found := closest(sources, at); found {
			nearest = h
		}
	}
	h, found := closest(sources, at)
	switch {
	case found && node.IsLiteral(at) && node.IsLiteral(h.node) && line > at.Line && node.Equal(h.node, at):
		return k.origin(h, h.node.Line+line-at.Line)
	case found && (!node.IsScalar(at) || node.Equal(h.node, at)):
		return k.origin(h, h.line)
	case found:
		return k.setBy(node.Text(at), k.origin(h, h.line))
	}
	return k.setBy(node.Text(at), manifest.Origin{Path: k.files.Name(nearest.text.file)})
}

func (k *kustomized) origin(h sourceNode, line int) manifest.Origin {
	return manifest.Origin{Path: k.files.Name(h.text.file), Line: h.fileLine(line)}
}

// declared points at the name of a resource that a generator makes.
func (k *kustomized) declared(r *manifest.Resource) manifest.Origin {
	if r == nil {
		return manifest.Origin{Path: k.files.Name(k.root.File)}
	}
	withoutHash := r.Name()[:max(strings.LastIndex(r.Name(), "-"), 0)]
	return k.setBy(r.Name(), k.setBy(withoutHash, k.inflated(r)))
}

// setBy returns the one place where a kustomization has a value, as it does a namespace or a label that it sets.
func (k *kustomized) setBy(value string, otherwise manifest.Origin) manifest.Origin {
	found := lists.FlatMap(k.root.Closure(), func(each *render.Kustomization) []sourceNode { return k.open(each.File).find(value) })
	if value == "" || len(found) != 1 {
		return otherwise
	}
	return k.origin(found[0], found[0].line)
}

// fieldAt returns the field of a map in block style that spans a line.
func fieldAt(m *node.Node, line int) (key string, value *node.Node) {
	for i := 0; node.IsMap(m) && i+1 < len(m.Content) && m.Content[i].Line <= line; i += 2 {
		key, value = m.Content[i].Value, m.Content[i+1]
	}
	return key, value
}

// itemAt is fieldAt for a list. It returns -1 for none.
func itemAt(list *node.Node, line int) int {
	items := node.Items(list)
	return sort.Search(len(items), func(i int) bool { return items[i].Line > line }) - 1
}

// inflated points at the entry of helmCharts that a resource comes from, or at the list if its names do not tell which.
// Without helmCharts it names the kustomization.
func (k *kustomized) inflated(r *manifest.Resource) manifest.Origin {
	origin := manifest.Origin{Path: k.files.Name(k.root.File)}
	signs, longest := r.Name()+node.JSON(node.Get(r.Root(), "metadata", "labels")), -1
	for _, each := range k.root.Closure() {
		t := k.open(each.File)
		for _, document := range t.documents {
			entries := node.Items(document.Root(), "helmCharts")
			at := func(n *node.Node) manifest.Origin {
				return k.origin(sourceNode{fragment: &fragment{text: t, document: document}}, n.Line)
			}
			switch {
			case longest >= 0 || len(entries) == 0:
			case len(entries) == 1:
				origin, longest = at(entries[0]), 0
			default:
				origin, longest = at(node.Key(document.Root(), "helmCharts")), 0
			}
			for _, entry := range entries {
				for _, name := range []string{node.Text(entry, "releaseName"), node.Text(entry, "name")} {
					if len(name) > max(longest, 0) && strings.Contains(signs, name) {
						origin, longest = at(entry), len(name)
					}
				}
			}
		}
	}
	return origin
}
