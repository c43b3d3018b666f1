// Package values merges layers of settings, such as a Helm release's values, and keeps the place that sets each one.
package values

import (
	"cmp"
	"slices"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// Layer is one source of values: a file, a field of a resource, a parameter, or a chart's defaults.
type Layer struct {
	// Resource is the document that holds the layer, which for a values file is no Kubernetes object. It is nil for defaults.
	Resource *manifest.Resource
	// Root is the map of values. Its nodes are those of Resource's tree, as far as that has them.
	Root *node.Node
	// Text is the string in Resource's tree that Root was parsed from, or nil.
	Text *node.Node
	// File is the resolved path of a values file, or "".
	File string
	// Parameter is set for a single value that is given as to --set. Text is then the node of that value, and holds no YAML.
	Parameter *Parameter

	// view is set by Below and Under.
	view *view
}

// Parameter is one value as Helm's --set takes it, or --set-string.
type Parameter struct {
	Name, Value string
	IsString    bool
}

// Below returns the layer as it is seen from a key, such as a subchart's name.
func (l Layer) Below(keys ...string) Layer {
	l.view = &view{Layer: l, below: keys}
	l.Root = node.Get(l.Root, keys...)
	return l
}

// Under returns the layer with its values moved under the keys.
func (l Layer) Under(keys ...string) Layer {
	l.view = &view{Layer: l, under: keys}
	for _, key := range slices.Backward(keys) {
		l.Root = node.Map(node.Entry(key, l.Root))
	}
	return l
}

// Setting is a place that sets a value. The zero Setting is that of a value which nothing sets.
type Setting struct {
	Layer
	// Node is the value in the layer. Other layers may add to a map.
	Node *node.Node
}

// Stated reports whether the user sets the value, and not a default.
func (s Setting) Stated() bool { return s.Resource != nil }

// Values is the result of Merge. A nil Values has no settings.
type Values struct {
	// Layers holds the weakest first.
	Layers []Layer

	root       *node.Node
	settings   map[*node.Node]Setting
	namedLists []string
}

// Merge lays each layer over those before it, as Helm does: maps are merged, anything else is replaced, and null unsets.
// The items of a list whose key is among namedLists are merged by their names.
func Merge(layers []Layer, namedLists ...string) *Values {
	v := &Values{root: node.Map(), settings: map[*node.Node]Setting{}, namedLists: namedLists}
	for _, layer := range layers {
		if node.IsMap(layer.Root) {
			v.Layers = append(v.Layers, layer)
			v.root = v.overlay(v.root, layer.Root, layer, "")
		}
	}
	return v
}

// overlay edits base, which is the merged tree's own, and returns it or its replacement.
func (v *Values) overlay(base, top *node.Node, layer Layer, key string) *node.Node {
	switch {
	case node.IsMap(top):
		if !node.IsMap(base) {
			base = node.Map()
		}
		for name, value := range node.Fields(top) {
			merged := v.overlay(node.Get(base, name), value, layer, name)
			if node.IsNull(merged) {
				node.Delete(base, name)
			} else {
				node.Set(base, name, merged)
			}
		}
	case node.IsList(top):
		base = v.overlayList(base, top, layer, slices.Contains(v.namedLists, key))
	default:
		base = top
	}
	v.settings[base] = Setting{layer, top}
	return base
}

func (v *Values) overlayList(base, top *node.Node, layer Layer, byName bool) *node.Node {
	var earlier, items []*node.Node
	if byName {
		earlier = slices.Clone(node.Items(base))
	}
	for _, item := range node.Items(top) {
		var namesake *node.Node
		if i := slices.IndexFunc(earlier, func(n *node.Node) bool { return node.Text(n, "name") == node.Text(item, "name") }); i >= 0 {
			namesake = earlier[i]
			earlier = slices.Delete(earlier, i, i+1)
		}
		items = append(items, v.overlay(namesake, item, layer, ""))
	}
	return node.List(append(items, earlier...)...)
}

// Get returns the merged value at the keys, or nil. It is for reading only: edit a Setting's Node.
func (v *Values) Get(keys ...string) *node.Node {
	if v == nil {
		return nil
	}
	return node.Get(v.root, keys...)
}

// Text returns the scalar at the keys as it was typed, or "".
func (v *Values) Text(keys ...string) string { return node.Text(v.Get(keys...)) }

// Setting returns the strongest place that sets the value at the keys.
func (v *Values) Setting(keys ...string) Setting { return v.SettingOf(v.Get(keys...)) }

// SettingOf is Setting for a node at or below one that Get returned, such as an item of a list.
func (v *Values) SettingOf(n *node.Node) Setting {
	if v == nil {
		return Setting{}
	}
	return v.settings[n]
}

// Below returns the layers as they are seen from the keys.
func (v *Values) Below(keys ...string) []Layer {
	return lists.Map(v.Layers, func(layer Layer) Layer { return layer.Below(keys...) })
}

// Origin returns the file and line that a person would edit. It is zero for a default.
func (s Setting) Origin() manifest.Origin {
	if !s.Stated() {
		return manifest.Origin{}
	}
	field, line := s.Locate()
	return s.Resource.Origin(line, field)
}

// Locate returns the field of Resource that holds a stated setting, and its line in Resource's file.
func (s Setting) Locate() (field node.Path, line int) {
	at, found := s.Resource.Locate(cmp.Or(s.Text, s.Node))
	if !found {
		return field, s.Resource.Line()
	}
	if inText, found := new(node.Locator).Locate(s.Root, s.Node); found && s.Text != nil && node.IsLiteral(s.Text) && s.Text.Line > 0 {
		at.Line = s.Text.Line + inText.Line
	}
	return at.Path, s.Resource.FileLine(at.Line)
}

// view is the layer that Below or Under was called on, with their keys.
type view struct {
	Layer
	below, under []string
}

// Whole returns the layer as it is written, and the keys below which this one starts in it.
func (l Layer) Whole() (Layer, []string) {
	if l.view == nil {
		return l, nil
	}
	whole, keys := l.view.Whole()
	return whole, slices.Concat(keys, l.view.below)
}

// Written returns the keys that a value has in the whole layer, or false if the layer cannot hold it.
func (l Layer) Written(keys ...string) ([]string, bool) {
	if l.view == nil {
		return keys, true
	}
	under := l.view.under
	if len(keys) < len(under) || !slices.Equal(keys[:len(under)], under) {
		return nil, false
	}
	return l.view.Written(slices.Concat(l.view.below, keys[len(under):])...)
}

// Again returns the layer as it is after edits of the whole.
func (l Layer) Again() Layer {
	if l.view == nil {
		return l
	}
	if l.view.under != nil {
		return l.view.Again().Under(l.view.under...)
	}
	return l.view.Again().Below(l.view.below...)
}
