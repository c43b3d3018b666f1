package splice

import (
	"slices"

	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// stands reports whether the text of old, left as it is, reads as want after the edits made so far.
func (w *splicer) stands(old, want *node.Node) bool {
	if !w.aliases {
		return node.Equal(old, want)
	}
	return node.Equal(w.reading(old), want)
}

// reading returns what the text of old reads as after the edits made so far, or nil if it lost an anchor.
func (w *splicer) reading(old *node.Node) *node.Node {
	relinked, ok := w.relink(old)
	if !ok {
		return nil
	}
	return expanded(relinked)
}

// relink copies n with each alias pointing at what its anchor now holds.
func (w *splicer) relink(n *node.Node) (*node.Node, bool) {
	clone := *n
	if n.Alias != nil {
		clone.Alias = w.anchors[n.Alias]
		return &clone, clone.Alias != nil
	}
	clone.Content = make([]*node.Node, len(n.Content))
	complete := true
	for i, child := range n.Content {
		var ok bool
		clone.Content[i], ok = w.relink(child)
		complete = complete && ok
	}
	if complete {
		w.anchor(n, &clone)
	}
	return &clone, complete
}

// anchor records what the anchor on old, if it has one, holds from here on. Nil means that it is gone.
func (w *splicer) anchor(old, value *node.Node) {
	if old.Anchor != "" {
		w.anchors[old] = value
	}
}

// forget records that the text of old is gone, and its anchors with it.
func (w *splicer) forget(old *node.Node) {
	if w.aliases {
		node.Walk(old, func(n *node.Node) { w.anchor(n, nil) })
	}
}

// alignMerged is alignKeys for a map that may have a merge key. The merge key stays if every key that
// it brings is still wanted; those wanted with another value are then overridden after it.
func (w *splicer) alignMerged(old, want []entry) []change {
	at := slices.IndexFunc(old, func(e entry) bool { return node.IsMergeKey(e.key) })
	if at < 0 || !w.anchorsStand(old[:at], want) {
		return alignKeys(old, want)
	}
	merge := node.Map()
	merge.Content = []*node.Node{old[at].key, old[at].value}
	inherited := w.reading(merge)
	if inherited == nil || !w.mergeCanStay(old[:at], inherited, want) {
		return alignKeys(old, want)
	}
	explicit := slices.DeleteFunc(slices.Clone(want), func(e entry) bool {
		return !hasKey(old, e.key.Value) && node.Equal(node.Get(inherited, e.key.Value), e.value)
	})
	var changes, overrides []change
	for _, c := range alignKeys(old, explicit) {
		switch {
		case c.inserts():
			overrides = append(overrides, c)
		case c.index == at:
			changes = append(changes, change{at, entry{old[at].key, w.reading(old[at].value)}})
		default:
			changes = append(changes, c)
		}
	}
	return append(changes, overrides...)
}

// mergeCanStay is also false where readers would disagree on whether an earlier key or the merged one counts.
func (w *splicer) mergeCanStay(earlier []entry, inherited *node.Node, want []entry) bool {
	for key := range node.Fields(inherited) {
		// An override is written as a string, which kubectl takes for another key than the number 7.
		if !hasKey(want, key) || hasKey(earlier, key) || !node.IsString(node.Key(inherited, key)) {
			return false
		}
	}
	return true
}

// anchorsStand reports whether the entries before a merge key keep their anchors' values, and records those.
func (w *splicer) anchorsStand(earlier, want []entry) bool {
	wanted := node.Map()
	for _, e := range want {
		wanted.Content = append(wanted.Content, e.key, e.value)
	}
	return !slices.ContainsFunc(earlier, func(e entry) bool {
		anchored := node.Find(e.value, func(n *node.Node) bool { return n.Anchor != "" }) != nil
		value := node.Get(wanted, keyName(e.key))
		return anchored && (value == nil || !w.stands(e.value, value))
	})
}

func hasKey(entries []entry, name string) bool {
	return slices.ContainsFunc(entries, func(e entry) bool { return keyName(e.key) == name })
}
