package trace

import (
	"slices"

	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// carrier takes the edits of one rendered resource to its holders. What has no holder is left out, and shows when the unit is rendered again.
type carrier struct {
	*kustomized
	resource *manifest.Resource
	// asWritten holds source nodes by the line of the rendered node that equals them, so that a moved one keeps its comments and key order.
	asWritten map[int][]*node.Node
}

// Beside implements manifest.Tracer.
func (k *kustomized) Beside(line int) string {
	if holders := k.holdersOf(k.resourceAt(line)); len(holders) > 0 {
		return k.files.Name(holders[0].text.file)
	}
	return k.files.Name(k.root.File)
}

// Carry implements Output.
func (k *kustomized) Carry(change Change) {
	r := k.resourceAt(change.Line)
	holders := k.holdersOf(r)
	if len(holders) == 0 {
		return
	}
	switch source := holders[0]; {
	case change.IsNew:
		k.plan(source.text, editKey{source.text.documents[0].Root(), "add", node.JSON(change.After)}, func() {
			source.text.set.Add(node.Detach(change.After), source.document)
		})
	case change.After == nil:
		k.plan(source.text, editKey{source.node, "remove", ""}, func() { source.text.set.Remove(source.document) })
	default:
		c := carrier{k, r, map[int][]*node.Node{}}
		c.index(r.Root(), holders)
		c.carry(r.Root(), change.After, holders)
	}
}

func (c carrier) index(rendered *node.Node, holders []holder) {
	if h, found := closest(holders, rendered); found && node.Equal(h.node, rendered) {
		c.asWritten[rendered.Line] = append(c.asWritten[rendered.Line], h.node)
	}
	for key, value := range node.Fields(rendered) {
		c.index(value, fieldHolders(holders, key))
	}
	for i, item := range node.Items(rendered) {
		c.index(item, c.itemHolders(c.resource, holders, rendered)[i])
	}
}

// forSource copies an edited node, with the parts that only moved as the source wrote them.
func (c carrier) forSource(n *node.Node) *node.Node {
	for _, source := range c.asWritten[n.Line] {
		if node.Equal(source, n) {
			return node.Detach(source)
		}
	}
	copied := *n
	copied.Line, copied.Column, copied.Content = 0, 0, nil
	for _, child := range n.Content {
		copied.Content = append(copied.Content, c.forSource(child))
	}
	return &copied
}

func (c carrier) carry(before, after *node.Node, holders []holder) {
	switch {
	case node.Equal(before, after):
	case node.IsMap(before) && node.IsMap(after):
		c.carryFields(before, after, holders)
	case node.IsList(before) && node.IsList(after):
		c.carryItems(before, after, holders)
	default:
		// A value that the source does not hold comes from a variable or a replacement, which has to stay.
		if h, found := closest(holders, before); found && node.Equal(h.node, before) {
			c.replace(h, c.forSource(after))
		}
	}
}

func (c carrier) replace(h holder, value *node.Node) {
	c.plan(h.text, editKey{h.node, "replace", node.JSON(value)}, func() {
		if node.IsString(h.node) && node.IsString(value) {
			node.SetText(h.node, value.Value)
		} else {
			*h.node = *value
		}
	})
}

func (c carrier) carryFields(before, after *node.Node, holders []holder) {
	// A renamed key keeps its line.
	added := map[int]string{}
	for key := range node.Fields(after) {
		if node.Get(before, key) == nil {
			added[node.Key(after, key).Line] = key
		}
	}
	renamed := map[string]bool{}
	for key, value := range node.Fields(before) {
		newKey, isRenamed := added[node.Key(before, key).Line]
		if kept := node.Get(after, key); kept != nil && before == c.resource.Root() && key == "apiVersion" && !node.Equal(value, kept) {
			// A strategic merge patch finds its resource by this.
			for _, h := range written(fieldHolders(holders, key)) {
				c.replace(h, c.forSource(kept))
			}
			continue
		} else if kept != nil {
			c.carry(value, kept, fieldHolders(holders, key))
			continue
		}
		for _, h := range written(holders) {
			if isRenamed {
				c.plan(h.text, editKey{h.node, "rename " + key, newKey}, func() { node.Rename(h.node, key, newKey) })
			} else if node.Get(h.node, key) != nil {
				c.plan(h.text, editKey{h.node, "delete", key}, func() { node.Delete(h.node, key) })
			}
		}
		if renamed[newKey] = isRenamed; isRenamed {
			c.carry(value, node.Get(after, newKey), fieldHolders(holders, key))
		}
	}
	for key, value := range node.Fields(after) {
		if node.Get(before, key) == nil && !renamed[key] {
			c.addField(holders, key, c.forSource(value), after.Content[0].Value == key)
		}
	}
}

func (c carrier) addField(holders []holder, key string, value *node.Node, first bool) {
	maps := slices.DeleteFunc(written(holders), func(h holder) bool { return !node.IsMap(h.node) })
	if len(maps) == 0 {
		return
	}
	h := maps[0]
	if c.Late {
		h = maps[len(maps)-1]
	}
	c.plan(h.text, editKey{h.node, "set " + key, node.JSON(value)}, func() {
		if first {
			node.SetFirst(h.node, key, value)
		} else {
			node.Set(h.node, key, value)
		}
	})
}

// carryItems knows an item that was edited in place by its line.
func (c carrier) carryItems(before, after *node.Node, holders []holder) {
	old, ofItem := node.Items(before), c.itemHolders(c.resource, holders, before)
	var fresh []*node.Node
	next := 0
	removeUpTo := func(end int) {
		for ; next < end; next++ {
			for _, h := range written(ofItem[next]) {
				list, entry := h.entry()
				c.plan(h.text, editKey{entry, "remove", ""}, func() { node.Remove(list, func(n *node.Node) bool { return n == entry }) })
			}
		}
	}
	// previous holds the last item that stays.
	var previous []holder
	for _, item := range node.Items(after) {
		skipped := slices.IndexFunc(old[next:], func(o *node.Node) bool { return o.Line == item.Line || item.Line == 0 && node.Equal(o, item) })
		if skipped < 0 {
			fresh = append(fresh, c.forSource(item))
			continue
		}
		c.insert(fresh, previous, holders, before)
		removeUpTo(next + skipped)
		c.carry(old[next], item, ofItem[next])
		fresh, previous, next = nil, ofItem[next], next+1
	}
	c.insert(fresh, previous, holders, before)
	removeUpTo(len(old))
}

// entry returns what stands for an item in its file: the item, or the operation that adds it.
func (h holder) entry() (list, entry *node.Node) {
	if h.list.Line > 0 {
		return h.list, h.node
	}
	return h.document.Root(), h.operation
}

// insert puts items after the one that previous holds, or without one at the start of the list.
func (c carrier) insert(items []*node.Node, previous, ofList []holder, rendered *node.Node) {
	h, found := closest(ofList, rendered)
	list, entry := h.node, (*node.Node)(nil)
	if previous = written(previous); len(previous) > 0 {
		h, found = previous[0], true
		list, entry = h.entry()
	}
	if len(items) == 0 || !found || !node.IsList(list) {
		return
	}
	if entry != nil && entry == h.operation {
		for i, item := range items {
			items[i] = node.Map(node.Entry("op", node.String("add")), node.Entry("path", node.String(node.Text(entry, "path"))), node.Entry("value", item))
		}
	}
	key := editKey{list, "prepend", node.JSON(node.List(items...))}
	if entry != nil {
		key.at, key.verb = entry, "follow"
	}
	c.plan(h.text, key, func() {
		list.Content = slices.Insert(slices.Clone(list.Content), slices.Index(list.Content, entry)+1, items...)
	})
}
