package install

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/facts/istio/settings"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/internal/yaml/values"
)

// Implied is a resource that a chart renders, with the fields that bear on the mesh.
type Implied struct {
	Root *node.Node
	// Fields holds those that an edit of one value changes, outer ones first.
	Fields []Field

	chart *Chart
	// places holds the settings by field path, and textPlaces by line of the mesh config's text.
	places     map[node.Path]values.Setting
	textPlaces map[int]values.Setting
}

// Field is a field of an implied resource that a value sets, or would set: the resource may lack it.
type Field struct {
	// Path leads to it from the top of the resource. An item of a list is its index in decimal.
	Path []string
	// Keys leads to the value in Chart.Values. What is below the field is below the value.
	Keys []string
	// Text is true if the field holds the value as YAML in a string.
	Text bool
}

// At returns the node at a Field's Path in a copy of the resource, or nil.
func At(root *node.Node, path []string) *node.Node {
	for _, key := range path {
		if i, err := strconv.Atoi(key); err == nil && i < len(node.Items(root)) {
			root = node.Items(root)[i]
		} else {
			root = node.Get(root, key)
		}
	}
	return root
}

// Implied returns, as new trees, the chart's resources that bear on the mesh:
// the workloads and Services of istiod and the gateways, the mesh config and the webhooks.
func (c *Chart) Implied() []*Implied {
	b := &builder{Chart: c, settings: map[*node.Node]values.Setting{}, fields: map[*node.Node]Field{}, textPlaces: map[int]values.Setting{}}
	var roots []*node.Node
	switch c.Name {
	case settings.Base:
		roots = b.defaultValidator()
	case settings.Istiod:
		roots = b.istiod()
	case settings.Gateway:
		roots = b.gateway()
	case settings.Ingress:
		roots = b.oldGateway("istio-ingressgateway", "IngressGateways")
	case settings.Egress:
		roots = b.oldGateway(DefaultEgressGateway, "EgressGateways")
	}
	return lists.Map(roots, func(root *node.Node) *Implied {
		implied := &Implied{Root: root, chart: c, places: map[node.Path]values.Setting{}, textPlaces: b.textPlaces}
		b.index(implied, root, nil, node.Path{})
		return implied
	})
}

// AddTo puts the resource into a set as root, which is Root or what a post-renderer made of it.
// It does nothing if the set holds a resource of that name, which is then the chart's real output.
func (i *Implied) AddTo(set *manifest.Set, root *node.Node, unit string) {
	if namesake := set.Namesake(root); namesake != nil && namesake.Implied() == nil {
		return
	}
	if mesh := node.Get(root, "data", "mesh"); mesh != nil && node.Equal(mesh, node.Get(i.Root, "data", "mesh")) {
		mesh.Style, mesh.Line, node.Key(node.Get(root, "data"), "mesh").Line = yaml.LiteralStyle, 1, 1
	}
	set.Imply(root, &manifest.Implied{By: i.chart.Release.Resource, Unit: unit, Partial: !i.chart.Complete(), Trace: i.trace})
}

// trace goes to the nearest setting at or above the field, or else to the release.
func (i *Implied) trace(field node.Path, line int) manifest.Origin {
	if setting, found := i.textPlaces[line]; found && field.Is("data", "mesh") {
		return setting.Origin()
	}
	for ; !field.IsTop(); field = field.Parent() {
		if setting, found := i.places[field]; found {
			return setting.Origin()
		}
	}
	return i.chart.Origin()
}

// builder makes a chart's resources, and remembers which values each node comes from.
type builder struct {
	*Chart
	settings   map[*node.Node]values.Setting
	fields     map[*node.Node]Field
	textPlaces map[int]values.Setting
}

func (b *builder) index(into *Implied, n *node.Node, path []string, field node.Path) {
	if setting := b.settings[n]; setting.Stated() {
		into.places[field] = setting
	}
	if f, found := b.fields[n]; found {
		f.Path = slices.Clone(path)
		into.Fields = append(into.Fields, f)
	}
	for key, value := range node.Fields(n) {
		b.index(into, value, append(path, key), field.Key(key))
	}
	for i, item := range node.Items(n) {
		b.index(into, item, append(path, strconv.Itoa(i)), field.Item(i))
	}
}

// copyOf returns a copy of a node of the values, or nil.
func (b *builder) copyOf(value *node.Node) *node.Node {
	var copied *node.Node
	switch {
	case value == nil:
		return nil
	case node.IsMap(value):
		copied = node.Map()
		for key, field := range node.Fields(value) {
			node.Set(copied, key, b.copyOf(field))
		}
	case node.IsList(value):
		copied = node.List(lists.Map(value.Content, b.copyOf)...)
	default:
		copied = node.Detach(value)
	}
	b.settings[copied] = b.Values.SettingOf(value)
	return copied
}

// value returns a field that is the value at the keys, or nil if that is unset or empty.
func (b *builder) value(keys ...string) *node.Node {
	if value := b.Values.Get(keys...); node.Text(value) != "" || value != nil && len(value.Content) > 0 {
		return b.setBy(b.copyOf(value), keys...)
	}
	return nil
}

// mapOf is value for a map, which is there even if it is empty.
func (b *builder) mapOf(keys ...string) *node.Node {
	if value := b.value(keys...); node.IsMap(value) {
		return value
	}
	return b.setBy(node.Map(), keys...)
}

func (b *builder) setBy(n *node.Node, keys ...string) *node.Node {
	b.fields[n] = Field{Keys: keys}
	return n
}

// textFrom returns a string that follows from the value at the keys.
func (b *builder) textFrom(text string, keys ...string) *node.Node {
	n := node.String(text)
	b.settings[n] = b.Values.Setting(keys...)
	return n
}

// addTexts copies a map of the values into m, as the strings that a template's quotes make of them.
func (b *builder) addTexts(m *node.Node, keys ...string) *node.Node {
	for key, value := range node.Fields(b.Values.Get(keys...)) {
		node.Delete(m, key)
		node.Set(m, key, b.textFrom(node.Text(value), append(slices.Clip(keys), key)...))
	}
	return m
}

// env turns a map of the values into a container's variables.
func (b *builder) env(list *node.Node, keys ...string) *node.Node {
	for name, value := range node.Fields(b.addTexts(node.Map(), keys...)) {
		variable := variable(name, b.setBy(value, append(slices.Clip(keys), name)...))
		b.settings[variable] = b.settings[value]
		node.Append(list, variable)
	}
	return list
}

func variable(name string, value *node.Node) *node.Node {
	return node.Map(text("name", name), node.Entry("value", value))
}

func text(key, value string) node.Pair { return node.Entry(key, node.String(value)) }

func nested(key string, entries ...node.Pair) node.Pair { return node.Entry(key, node.Map(entries...)) }

// isOn tells whether a template's "if" takes the value.
func (b *builder) isOn(keys ...string) bool {
	value := b.Values.Get(keys...)
	return node.IsTrue(value) || node.IsString(value) && value.Value != ""
}

// standardLabels adds those that every chart shares from some minor on.
func (b *builder) standardLabels(labels *node.Node, name string) *node.Node {
	if istio.ChartsShareLabels.Has(b.Minor) {
		b.helmLabels(labels, name)
		node.Set(labels, "app.kubernetes.io/instance", node.String(b.Release.Name))
		node.Set(labels, "app.kubernetes.io/part-of", node.String("istio"))
	}
	return labels
}

func (b *builder) helmLabels(labels *node.Node, name string) {
	node.Set(labels, "app.kubernetes.io/name", node.String(name))
	node.Set(labels, "app.kubernetes.io/managed-by", node.String("Helm"))
	if b.Version != "" {
		node.Set(labels, "app.kubernetes.io/version", node.String(b.Version))
		node.Set(labels, "helm.sh/chart", node.String(string(b.Name)+"-"+b.Version))
	}
}

// image leaves out the hub unless the values name one, since a release fills in its own.
func (b *builder) image(name string, hub, image, tag []string) *node.Node {
	if strings.Contains(b.Values.Text(image...), "/") {
		return b.value(image...)
	}
	stated := func(own []string, global string) []string {
		if b.Values.Setting(own...).Stated() && b.Values.Text(own...) != "" {
			return own
		}
		return []string{"global", global}
	}
	hub, tag = stated(hub, "hub"), stated(tag, "tag")
	name, version := cmp.Or(b.Values.Text(image...), name), b.Version
	if b.Values.Setting(tag...).Stated() {
		version = cmp.Or(b.Values.Text(tag...), version)
	}
	if version != "" {
		name += ":" + version
	}
	if b.Values.Setting(hub...).Stated() {
		return b.textFrom(b.Values.Text(hub...)+"/"+name, hub...)
	}
	return b.textFrom(name, tag...)
}

// resource takes entries of its metadata and then those beside it.
func resource(apiVersion, kind string, metadata *node.Node, rest ...node.Pair) *node.Node {
	return node.Map(append([]node.Pair{text("apiVersion", apiVersion), text("kind", kind), node.Entry("metadata", metadata)}, rest...)...)
}

// metadata is that of a resource in the release's namespace. annotations may be nil.
func (b *builder) metadata(name, labels, annotations *node.Node) *node.Node {
	var namespace *node.Node
	if b.Namespace != "" {
		namespace = node.String(b.Namespace)
	}
	return node.Map(node.Entry("name", name), node.Entry("namespace", namespace), node.Entry("labels", labels), node.Entry("annotations", annotations))
}

func podSpec(selector, labels, annotations *node.Node, spec ...node.Pair) node.Pair {
	return nested("spec",
		nested("selector", node.Entry("matchLabels", selector)),
		nested("template", nested("metadata", node.Entry("labels", labels), node.Entry("annotations", annotations)), nested("spec", spec...)))
}
