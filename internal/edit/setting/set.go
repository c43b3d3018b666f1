// Package setting changes a setting of Istio's charts where the repository declares it: inline, in a string or in a values file.
package setting

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/internal/yaml/values"
)

// Set gives a chart a value: where that is set already, or else in the layer that has most of its keys. A nil value unsets it.
// It returns the keys as it has spelled them. Like an edit of a setting's node, it counts only during a Draft.
// It stays out of the layers through which one of the others, or a chart that is not Istio's, would get the value too.
func Set(c *install.Chart, keys []string, value *node.Node, others []*install.Chart) ([]string, error) {
	keys = spelling(Again(c), keys)
	return keys, setIn(c, keys, value, func(layer values.Layer) bool {
		if written, _ := layer.Written(keys...); c.SharedGlobal(layer, written) != nil {
			return true
		}
		// Every release of a chart gets the version that it gives a dependency, so the value belongs in the chart too.
		parent := c.Release.Parent
		return parent != nil && parent.Dir != "" && layer.File != filepath.Join(parent.Dir, valuesFile) || reaches(layer, others, c, keys)
	})
}

// setIn passes over the layers that avoid picks, if another can override them.
func setIn(c *install.Chart, keys []string, value *node.Node, avoid func(values.Layer) bool) error {
	unrelated := lists.FlatMap(c.Unrelated(), func(r *values.Release) []values.Layer { return r.Layers })
	c = Again(c)
	keys = spelling(c, keys)
	if node.IsList(value) && !c.Values.Setting(keys...).Stated() && !c.Complete() {
		return fmt.Errorf("a list would replace whatever is in %s", c.Release.Missing[0])
	}
	layer, err := layerFor(c.Release, keys, func(layer values.Layer) bool {
		isShared := slices.ContainsFunc(unrelated, func(theirs values.Layer) bool { return sameLayer(layer, theirs, keys) })
		return layer.Parameter != nil && value != nil && !node.IsScalar(value) || isShared || avoid(layer)
	})
	if err != nil {
		return err
	}
	whole, _ := layer.Whole()
	path, _ := layer.Written(keys...)
	parent, err := node.EnsureMap(whole.Root, path[:len(path)-1]...)
	if err != nil {
		return err
	}
	key := path[len(path)-1]
	switch old := node.Get(parent, key); {
	case value == nil:
		if node.Delete(parent, key); Again(c).Values.Get(keys...) != nil {
			node.Set(parent, key, node.Null())
		}
	case old == nil:
		node.Set(parent, key, node.Detach(value))
	default:
		assign(old, value)
	}
	return nil
}

// assign gives a node a value, and keeps what it can of its lines, comments and quotes.
func assign(n, value *node.Node) {
	switch {
	case node.Equal(n, value):
	case node.IsString(n) && node.IsString(value):
		node.SetText(n, value.Value)
	case node.IsList(n) && node.IsList(value):
		items := node.Detach(value).Content
		for i := range min(len(items), len(n.Content)) {
			assign(n.Content[i], items[i])
			items[i] = n.Content[i]
		}
		n.Content = items
	case node.IsMap(n) && node.IsMap(value):
		Merge(node.Clone(n), value, n)
	default:
		line, column := n.Line, n.Column
		*n = *node.Detach(value)
		n.Line, n.Column = line, column
	}
}

// Again reads a chart as its values are now.
func Again(c *install.Chart) *install.Chart {
	for i, layer := range c.Release.Layers {
		c.Release.Layers[i] = layer.Again()
	}
	return install.Read(c.Release, c.Name)
}

// spelling returns the keys with or without the prefix pilot, as the user has them. The chart lets the prefixed one win.
func spelling(c *install.Chart, keys []string) []string {
	const legacy = "pilot"
	if len(c.Pilot()) > 0 || len(keys) < 2 {
		return keys
	}
	bare, stated := keys, values.Merge(c.Release.Layers)
	if keys[0] == legacy {
		bare = keys[1:]
	}
	prefixed := append([]string{legacy}, bare...)
	switch {
	case stated.Get(legacy, bare[0]) != nil:
		return prefixed
	case stated.Get(bare[0]) != nil || stated.Get(legacy) == nil:
		return bare
	}
	return keys
}

func layerFor(r *values.Release, keys []string, avoid func(values.Layer) bool) (values.Layer, error) {
	var best values.Layer
	bestDepth := -2
	for _, layer := range r.Layers {
		depth := -1
		for n := layer.Root; n != nil; n = node.Get(n, keys[min(depth, len(keys)-1)]) {
			if depth++; depth == len(keys) {
				break
			}
		}
		whole, _ := layer.Whole()
		_, fits := layer.Written(keys...)
		fits = fits && layer.Resource != nil && node.IsMap(whole.Root) && !isEncoded(whole) && (layer.Parameter == nil || depth == len(keys))
		switch fits = fits && !avoid(layer) && (len(r.Missing) == 0 || isInline(r, whole) || depth == len(keys)); {
		case fits && depth >= bestDepth:
			best, bestDepth = layer, depth
		case !fits && depth == len(keys):
			// Only a stronger layer can override this one.
			best, bestDepth = values.Layer{}, -2
		}
	}
	if best.Resource != nil {
		return best, nil
	}
	if values.Merge(r.Layers).Get(keys...) == nil || r.Deployer == values.Helmfile {
		if layer, added := addLayer(r); added {
			return layer, nil
		}
	}
	return best, errors.New("the release has no values of its own that could set " + strings.Join(keys, "."))
}

// isEncoded reports whether the values are in a Secret.
func isEncoded(l values.Layer) bool { return l.Text != nil && l.Resource.Kind() == "Secret" }

// isInline reports whether the declaration itself holds the layer, which then wins over any that is missing.
func isInline(r *values.Release, whole values.Layer) bool {
	return whole.Resource == r.Resource || r.Parent != nil && isInline(r.Parent, whole)
}

// addLayer makes room for the values of a release that has none: an item in a helmfile, or the values.yaml of a dependency's parent.
func addLayer(r *values.Release) (values.Layer, bool) {
	layer := values.Layer{Resource: r.Resource, Root: node.Map(), File: r.File}
	switch {
	case r.Parent != nil && r.Parent.Dir != "" && r.File != "":
		layer.Resource = manifest.StandIn(filepath.Join(filepath.Dir(r.Resource.Path()), valuesFile))
		layer.File = filepath.Join(r.Parent.Dir, valuesFile)
		if slices.ContainsFunc(r.Layers, func(other values.Layer) bool { return other.File == layer.File }) {
			return layer, false
		}
		layer = inSubchart(r, layer.Below(r.Alias))
		r.Layers = slices.Concat([]values.Layer{layer}, r.Layers)
	case r.Deployer == values.Helmfile && r.Parent == nil:
		list, err := node.EnsureList(r.Node, "values")
		if err != nil {
			return layer, false
		}
		node.Append(list, layer.Root)
		layer = inSubchart(r, layer)
		r.Layers = append(slices.Clip(r.Layers), layer)
	default:
		return layer, false
	}
	return layer, true
}

func inSubchart(r *values.Release, layer values.Layer) values.Layer {
	if r.Subchart == "" {
		return layer
	}
	return layer.Below(r.Subchart)
}

const valuesFile = "values.yaml"

// Merge makes in a third tree the changes that lead from before to after. It reports false if that tree has another value there.
func Merge(before, after, onto *node.Node) bool {
	switch {
	case node.Equal(before, after) || node.Equal(after, onto):
		return true
	case node.IsMap(before) && node.IsMap(after) && node.IsMap(onto):
		return mergeFields(before, after, onto)
	case node.IsList(before) && node.IsList(after) && node.IsList(onto) && len(before.Content) == len(onto.Content) &&
		len(after.Content) >= len(before.Content):
		for i, item := range after.Content {
			if i >= len(before.Content) {
				node.Append(onto, node.Detach(item))
			} else if !Merge(before.Content[i], item, onto.Content[i]) {
				return false
			}
		}
		return true
	case onto == nil || !node.Equal(before, onto):
		return false
	}
	assign(onto, after)
	return true
}

func mergeFields(before, after, onto *node.Node) bool {
	for key, old := range node.Fields(before) {
		if node.Get(after, key) == nil && node.Get(onto, key) != nil && !node.Equal(old, node.Delete(onto, key)) {
			return false
		}
	}
	for key, value := range node.Fields(after) {
		old, own := node.Get(before, key), node.Get(onto, key)
		switch {
		case old == nil && own == nil:
			node.Set(onto, key, node.Detach(value))
		case old == nil && node.IsMap(value):
			if !Merge(node.Map(), value, own) {
				return false
			}
		case !Merge(old, value, own):
			return false
		}
	}
	return true
}
