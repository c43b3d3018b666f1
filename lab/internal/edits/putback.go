package edits

import (
	"slices"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/lab/internal/probe"
)

// site is a value in a map or a list of the second input, as it was and as it is. One of the two may be nil.
type site struct {
	parent *node.Node
	// key is that of the value or of its list, and index the place that an item had.
	key           string
	index         int
	before, after *node.Node
	// replaces is the field that a new one has taken the place of, or nil.
	replaces *site
}

// oldContent returns the parent's content with the value as it was.
func (s site) oldContent() []*node.Node {
	content := slices.Clone(s.parent.Content)
	at, isMap := slices.Index(content, s.after), node.IsMap(s.parent)
	switch {
	case s.after == nil && isMap:
		return append(content, node.String(s.key), s.before)
	case s.after == nil:
		return slices.Insert(content, min(s.index, len(content)), s.before)
	case s.before == nil && isMap:
		return slices.Delete(content, at-1, at+1)
	case s.before == nil:
		return slices.Delete(content, at, at+1)
	}
	content[at] = s.before
	return content
}

// PutBack runs read while the second input is as it would be without the edit. Read must add a resource that was deleted.
func (e *Edit) PutBack(second *manifest.Set, read func(deleted ...*manifest.Resource)) {
	switch c, parent := e.change, e.site.parent; {
	case c.After == nil:
		read(c.Before)
	case c.Before == nil:
		second.Without([]*manifest.Resource{c.After}, func() { read() })
	default:
		content := parent.Content
		parent.Content = e.site.oldContent()
		if old := e.site.replaces; old != nil {
			parent.Content = old.oldContent()
		}
		read()
		parent.Content = content
	}
}

// Suspects lists every edit, first those of auth or routing config.
func Suspects(changes []*Change) []*Edit {
	var likely, others []*Edit
	for _, c := range changes {
		if kind := c.Resource().Kind(); !c.Renamed && (kind == "ConfigMap" || slices.Contains(accessKinds, kind)) {
			likely = append(likely, c.Edits...)
		} else {
			others = append(others, c.Edits...)
		}
	}
	return append(likely, others...)
}

// PlaceFor gives the line to show for a difference, which may be nil. In a resource that has come or gone, that is a rule, a route or a patch.
func (e *Edit) PlaceFor(d *probe.Difference) fn.Place {
	if !e.isWhole || d == nil {
		return e.Place
	}
	place, top, words := e.Place, 0, distinctWords(d.Words)
	for _, list := range []string{"rules", "http", "configPatches", "jwtRules"} {
		for i, item := range node.Items(e.Resource.Root(), "spec", list) {
			score := (&Edit{text: node.JSON(item)}).mentions(words)
			if list == "rules" && i == d.Item && e.change.leaves(d.Marks) {
				score += sameRule
			}
			if score > top {
				place, top = fn.At(e.Resource, item), score
			}
		}
	}
	return place
}
