package setting

import (
	"cmp"
	"errors"
	"slices"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/internal/yaml/values"
)

// Draft lets functions edit the declarations of some charts, and the resources that those render, as they edit any other.
// When it ends, it takes the edits to the documents that people wrote.
type Draft struct {
	override bool
	set      *manifest.Set
	charts   []*install.Chart
	outputs  []*output
	// before holds a copy of each tree that an edit may be made in.
	before   map[*node.Node]*node.Node
	restore  []func()
	findings fn.Findings
}

// Edit is the new content of a document that the input does not hold.
type Edit struct {
	Resource *manifest.Resource
	// File is the resolved path of a document that is no manifest, such as a values file.
	File          string
	Before, After *node.Node
}

// Begin notes how everything is before the functions run.
// override keeps the edits out of every layer but a release's strongest, which other releases are least likely to share.
func Begin(in fn.Input, override bool) *Draft {
	d := &Draft{override: override, set: in.Set, charts: in.Charts, before: map[*node.Node]*node.Node{}}
	for _, c := range d.charts {
		for _, place := range placesOf(c.Release) {
			for _, root := range []*node.Node{place.Root, place.Resource.Root()} {
				if d.before[root] != nil {
					continue
				}
				d.before[root] = node.Clone(root)
				if !d.set.Holds(place.Resource) {
					d.restore = append(d.restore, save(root))
				}
			}
		}
		d.restore = append(d.restore, saveRelease(c.Release))
		d.outputs = append(d.outputs, newOutput(c, in.Set))
	}
	return d
}

// placesOf returns the whole layers and the other parts of a release's declaration.
func placesOf(r *values.Release) []values.Layer {
	places := []values.Layer{{Resource: r.Resource, Root: r.Node, File: r.File}}
	for _, at := range slices.Concat([]values.Setting{r.VersionAt, r.RepositoryAt}, r.Parameters, r.Images) {
		places = append(places, values.Layer{Resource: at.Resource, Root: at.Node, File: at.File})
	}
	for _, layer := range r.Layers {
		whole, _ := layer.Whole()
		places = append(places, whole)
	}
	return slices.DeleteFunc(places, func(l values.Layer) bool { return l.Resource == nil || l.Root == nil })
}

// save returns the function that makes the very nodes of a tree what they are now.
func save(root *node.Node) (restore func()) {
	saved := map[*node.Node]node.Node{}
	node.Walk(root, func(n *node.Node) {
		copied := *n
		copied.Content = slices.Clone(n.Content)
		saved[n] = copied
	})
	return func() {
		for n, was := range saved {
			*n = was
		}
	}
}

// saveRelease is save for the fields of a release that a draft changes.
func saveRelease(r *values.Release) (restore func()) {
	layers, namespace, renderers := slices.Clone(r.Layers), r.Namespace, r.PostRenderers
	return func() { r.Layers, r.Namespace, r.PostRenderers = layers, namespace, renderers }
}

// Discard ends a draft whose functions failed.
func (d *Draft) Discard() {
	for _, restore := range d.restore {
		restore()
	}
}

// End leaves the edits in the documents of the input. It returns those of all others, which it puts back as they were.
func (d *Draft) End() ([]Edit, fn.Findings) {
	defer d.Discard()
	for _, o := range d.outputs {
		d.toValues(o)
	}
	var places []values.Layer
	done := map[*node.Node]bool{}
	for _, c := range d.charts {
		for _, place := range placesOf(c.Release) {
			if done[place.Root] {
				continue
			}
			done[place.Root] = true
			if err := d.toDocument(place, c.Release.Parameters); err != nil {
				d.refuse(fn.AtSetting(values.Setting{Layer: place, Node: place.Root}), "%v; make the change by hand", err)
			}
			places = append(places, place)
		}
	}
	var edits []Edit
	for _, place := range lists.UniqueBy(places, func(l values.Layer) *manifest.Resource { return l.Resource }) {
		root := place.Resource.Root()
		before := cmp.Or(d.before[root], node.Map())
		if node.Equal(before, root) {
			continue
		}
		d.spareUnrelated(place.Resource, before)
		if !d.set.Holds(place.Resource) {
			edits = append(edits, Edit{place.Resource, place.File, before, node.Clone(root)})
		}
	}
	return edits, d.findings
}

// spareUnrelated refuses the edit of a document that would give a chart that is not Istio's another version or other values.
func (d *Draft) spareUnrelated(document *manifest.Resource, before *node.Node) {
	isDocument := func(r *manifest.Resource) bool { return SameDocument(r, document) }
	// A Sail resource knows no releases.
	i := slices.IndexFunc(d.charts, func(c *install.Chart) bool { return c.Release.Deployer != install.Sail })
	for _, r := range d.charts[max(i, 0)].Unrelated() {
		if !ReadsAlike(r, isDocument, before, document.Root()) {
			d.refuse(fn.At(document, nil),
				"the release %s, which is no part of Istio, would change too; give Istio's charts their own version and values", r.Name)
			return
		}
	}
}

// SameDocument holds for two readings of one document.
func SameDocument(a, b *manifest.Resource) bool {
	return a == b || a.Path() == b.Path() && a.FileLine(1) == b.FileLine(1) && a.Identity() == b.Identity()
}

func (d *Draft) refuse(at fn.Place, format string, args ...any) {
	d.findings = append(d.findings, fn.EditRefused.At(at, format, args...))
}

var errComputed = errors.New("a setting that has to change here is filled in by a template or a generator")

// toDocument makes the edits of a tree that was parsed from a string of a document, or copied from a part of it, in that document.
func (d *Draft) toDocument(place values.Layer, parameters []values.Setting) error {
	before, document := withParameters(d.before[place.Root], place.Root, parameters), place.Resource.Root()
	switch {
	case before == nil && place.Resource.Line() == 0:
		document.Content = place.Root.Content
		return nil
	case before == nil || node.Equal(before, place.Root):
		return nil
	case place.Text == nil:
		if twin := Twin(document, place.Root); twin != place.Root && !Merge(before, place.Root, twin) {
			return errComputed
		}
		return nil
	}
	text := Twin(document, place.Text)
	if text == nil {
		return errComputed
	}
	if place.Parameter != nil {
		return toParameter(document, text, place, before)
	}
	return toText(text, before, place.Root)
}

// withParameters returns before with the parameters that after has. They are edited where they are given, and not in the template.
func withParameters(before, after *node.Node, parameters []values.Setting) *node.Node {
	if before == nil || after == nil || len(parameters) == 0 {
		return before
	}
	if slices.ContainsFunc(parameters, func(p values.Setting) bool { return p.Node == after }) {
		return after
	}
	copied := *before
	copied.Content = slices.Clone(before.Content)
	for i, child := range before.Content {
		switch {
		case node.IsMap(before) && i%2 == 1:
			copied.Content[i] = withParameters(child, node.Get(after, before.Content[i-1].Value), parameters)
		case node.IsList(before) && i < len(after.Content):
			copied.Content[i] = withParameters(child, after.Content[i], parameters)
		}
	}
	return &copied
}

// toParameter changes the value of a parameter, or takes it out of its list.
func toParameter(document, text *node.Node, place values.Layer, before *node.Node) error {
	after := place.Root
	for node.IsMap(before) && len(before.Content) == 2 && node.IsMap(after) && len(after.Content) == 2 {
		before, after = before.Content[1], node.Get(after, before.Content[0].Value)
	}
	if node.IsScalar(after) && text.Value == place.Parameter.Value && place.Resource.Kind() != "Secret" {
		node.SetText(text, after.Value)
		return nil
	}
	removed := 0
	if node.IsMap(after) && len(after.Content) == 0 {
		node.Walk(document, func(list *node.Node) {
			removed += node.Remove(list, func(item *node.Node) bool { return node.Get(item, "value") == text })
		})
	}
	if removed == 0 {
		return errors.New("a parameter has to change in more than its value")
	}
	return nil
}

// Twin returns the node of a document that n is, or is a copy of, or nil.
func Twin(document, n *node.Node) *node.Node {
	var twin *node.Node
	node.Walk(document, func(own *node.Node) {
		isCopy := n.Line > 0 && own.Line == n.Line && own.Column == n.Column && own.Kind == n.Kind
		if own == n || twin == nil && isCopy {
			twin = own
		}
	})
	return twin
}

// ReadsAlike reports whether a release reads the same from two versions of one of its documents.
func ReadsAlike(r *values.Release, isDocument func(*manifest.Resource) bool, a, b *node.Node) bool {
	same := func(place values.Layer, keys ...string) bool {
		if place.Resource == nil || place.Root == nil || !isDocument(place.Resource) {
			return true
		}
		at := cmp.Or(place.Text, place.Root)
		if place.Text != nil {
			keys = nil
		}
		return node.Equal(node.Get(Twin(a, at), keys...), node.Get(Twin(b, at), keys...))
	}
	for _, layer := range r.Layers {
		if whole, keys := layer.Whole(); !same(whole, keys...) {
			return false
		}
	}
	return same(values.Layer{Resource: r.VersionAt.Resource, Root: r.VersionAt.Node})
}
