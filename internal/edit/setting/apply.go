package setting

import (
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/internal/yaml/values"
)

// MayEdit reports whether an edit of a document reaches the output: it is in the input, or it declares one of the charts.
func MayEdit(pass *fn.Pass, r *manifest.Resource) bool {
	return pass.Holds(r) || slices.ContainsFunc(pass.Mesh.Charts(), func(c *install.Chart) bool {
		return slices.ContainsFunc(placesOf(c.Release), func(place values.Layer) bool { return place.Resource == r })
	})
}

// Apply gives edit a tree that holds the setting's node. If that was parsed from a string, it then writes the string again.
func Apply(s values.Setting, edit func(root *node.Node) error) error {
	whole, _ := s.Whole()
	if whole.Text == nil || whole.Parameter != nil {
		return edit(node.List(whole.Root, s.Resource.Root()))
	}
	// The tree may have values already that the string has yet to get.
	before, err := manifest.ParseText(whole.Text.Value)
	if err == nil {
		err = edit(whole.Root)
	}
	if err != nil {
		return err
	}
	return toText(whole.Text, before, whole.Root)
}

func toText(text, before, after *node.Node) error {
	written := text.Value
	if strings.TrimSpace(written) == "{}" && len(after.Content) > 0 {
		written = "" // Otherwise the new values would be JSON on one line.
	}
	edited, err := manifest.EditText(written, func(root *node.Node) error {
		if !Merge(before, after, root) {
			return errComputed
		}
		return nil
	})
	if err != nil && strings.Contains(written, "{{") {
		return errComputed
	}
	node.SetText(text, edited)
	return err
}

// InString edits the YAML or JSON in a string, such as a ConfigMap's mesh config, and keeps the layout of the text.
func InString(text *node.Node, edit func(root *node.Node) error) error {
	edited, err := manifest.EditText(text.Value, edit)
	node.SetText(text, edited)
	return err
}

// OfProxy edits the ProxyConfig in the annotations at some keys, and returns its string. It adds what is missing.
func OfProxy(holder *node.Node, keys []string, edit func(config *node.Node) error) (*node.Node, error) {
	annotations, err := node.EnsureMap(holder, keys...)
	if err != nil {
		return nil, err
	}
	text, err := manifest.EditText(node.Text(annotations, mesh.ProxyConfigAnnotation), edit)
	node.SetString(annotations, mesh.ProxyConfigAnnotation, text)
	return node.Get(annotations, mesh.ProxyConfigAnnotation), err
}
