package trace

import (
	"cmp"
	"slices"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// carrier takes the edits of one rendered resource to its sources. What has none is left out, and shows when the unit is rendered again.
type carrier struct {
	*kustomized
	change   Change
	resource *manifest.Resource
	// asWritten holds source nodes by the line of the rendered node that equals them, so that a moved one keeps its comments and key order.
	asWritten map[int][]*node.Node
	// marked holds the text with marks of each scalar of the edited tree that has any.
	marked map[*node.Node]string
	// err is the first value that could not be spelled.
	err error
}

// Beside implements manifest.Tracer.
func (k *kustomized) Beside(line int) string {
	if sources := k.sourcesOf(k.resourceAt(line)); len(sources) > 0 {
		return k.files.Name(sources[0].text.file)
	}
	return k.files.Name(k.root.File)
}

// Carry implements Output.
func (k *kustomized) Carry(changes []Change) error {
	for _, change := range changes {
		c := &carrier{kustomized: k, change: change, resource: k.resourceAt(change.Line)}
		c.asWritten, c.marked = map[int][]*node.Node{}, map[*node.Node]string{}
		c.findMarks(change.After, change.marked())
		switch sources := k.sourcesOf(c.resource); {
		case change.OwnFile:
			c.create(sources)
		case len(sources) == 0:
		case change.IsNew():
			c.add(sources)
		case change.After == nil:
			c.remove(sources[0])
		default:
			c.index(c.resource.Root(), sources)
			c.carry(c.resource.Root(), change.After, sources)
		}
		if c.err != nil {
			return c.err
		}
	}
	return nil
}

func (c *carrier) findMarks(after, marked *node.Node) {
	if after == marked {
		return
	}
	if after.Value != marked.Value {
		c.marked[after] = marked.Value
	}
	for i, child := range after.Content {
		c.findMarks(child, marked.Content[i])
	}
}

// spelled replaces the marks in a tree that goes into a text.
func (c *carrier) spelled(root *node.Node, in *text) *node.Node {
	return c.spelledAs(root, func(fill Fill) bool { return fill.file == in.file })
}

// spelledAs writes a variable for its value. Any other value is written only if it is literal there, or is a name.
func (c *carrier) spelledAs(root *node.Node, isLiteral func(Fill) bool) *node.Node {
	err := c.change.spellTree(root, func(fill Fill) (string, bool) {
		if fill.Expression != "" && !fill.Foreign {
			return fill.Expression, true
		}
		return fill.Value, fill.IsName && fill.isReference() || fill.Expression == "" && isLiteral(fill)
	})
	c.err = cmp.Or(c.err, err)
	c.wrote(placeholdersIn(root))
	return root
}

func placeholdersIn(root *node.Node) []string {
	var found []string
	node.Walk(root, func(n *node.Node) { found = append(found, placeholder().FindAllString(n.Value, -1)...) })
	return found
}

// leave notes the variables of a node that goes, each of which has to turn up in the new text.
func (c *carrier) leave(n *node.Node, in *text) {
	if !c.change.Generated {
		c.drop(in.file, placeholdersIn(n))
	}
}

func (c *carrier) index(rendered *node.Node, sources []sourceNode) {
	if h, found := closest(sources, rendered); found && node.Equal(h.node, rendered) {
		c.asWritten[rendered.Line] = append(c.asWritten[rendered.Line], h.node)
	}
	for key, value := range node.Fields(rendered) {
		c.index(value, fieldSources(sources, key))
	}
	for i, item := range node.Items(rendered) {
		c.index(item, c.itemSources(c.resource, sources, rendered)[i])
	}
}

// forSource copies an edited node, with the parts that only moved as the source wrote them.
func (c *carrier) forSource(n *node.Node) *node.Node {
	hasMarks := node.Find(n, func(below *node.Node) bool { return c.marked[below] != "" }) != nil
	for _, source := range c.asWritten[n.Line] {
		if !hasMarks && node.Equal(source, n) {
			return node.Detach(source)
		}
	}
	copied := *n
	copied.Line, copied.Column, copied.Content = 0, 0, lists.Map(n.Content, c.forSource)
	copied.Value = cmp.Or(c.marked[n], n.Value)
	return &copied
}

func (c *carrier) carry(before, after *node.Node, sources []sourceNode) {
	switch {
	case node.Equal(before, after):
	case node.IsMap(before) && node.IsMap(after):
		c.carryFields(before, after, sources)
	case node.IsList(before) && node.IsList(after):
		c.carryItems(before, after, sources)
	default:
		// A value that the source does not explain comes from a replacement, which has to stay.
		if h, found := closest(sources, before); found {
			if _, explains := variables(h.node, before); explains {
				c.replace(h, c.forSource(after))
			}
		}
	}
}

func (c *carrier) replace(h sourceNode, value *node.Node) {
	c.leave(h.node, h.text)
	value = c.spelled(value, h.text)
	c.plan(h.text, editKey{h.node, "replace", node.JSON(value)}, func() {
		if node.IsString(h.node) && node.IsString(value) {
			node.SetText(h.node, value.Value)
		} else {
			*h.node = *value
		}
	})
}

func (c *carrier) carryFields(before, after *node.Node, sources []sourceNode) {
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
			for _, h := range written(fieldSources(sources, key)) {
				c.replace(h, c.forSource(kept))
			}
			continue
		} else if more := c.additionsForPatch(sources, key, value, kept); more != nil {
			c.addField(sources, node.String(key), c.forSource(more), false)
			continue
		} else if kept != nil {
			c.carry(value, kept, fieldSources(sources, key))
			continue
		}
		for _, h := range written(sources) {
			if isRenamed {
				to := c.spelled(c.forSource(node.Key(after, newKey)), h.text).Value
				c.plan(h.text, editKey{h.node, "rename " + key, to}, func() { node.Rename(h.node, key, to) })
			} else if node.Get(h.node, key) != nil {
				c.leave(node.Get(h.node, key), h.text)
				c.plan(h.text, editKey{h.node, "delete", key}, func() { node.Delete(h.node, key) })
			}
		}
		if renamed[newKey] = isRenamed; isRenamed {
			c.carry(value, node.Get(after, newKey), fieldSources(sources, key))
		}
	}
	for key, value := range node.Fields(after) {
		if node.Get(before, key) == nil && !renamed[key] {
			c.addField(sources, c.forSource(node.Key(after, key)), c.forSource(value), after.Content[0].Value == key)
		}
	}
}

// additionsForPatch returns the fields that a map only gains, if they are to go into the last patch, which does not have the map yet.
func (c *carrier) additionsForPatch(sources []sourceNode, key string, before, after *node.Node) *node.Node {
	own := written(sources)
	if !c.Late || len(own) < 2 || node.Equal(before, after) {
		return nil
	}
	if last := own[len(own)-1]; last.operation != nil || !node.IsMap(last.node) || node.Get(last.node, key) != nil {
		return nil
	}
	return additions(before, after)
}

// additions returns the fields that a map gains at any depth, or nil if it changes in another way too.
func additions(before, after *node.Node) *node.Node {
	if !node.IsMap(before) || !node.IsMap(after) {
		return nil
	}
	gained, kept := node.Map(), 0
	for key, value := range node.Fields(after) {
		old := node.Get(before, key)
		if old != nil {
			kept++
			if node.Equal(old, value) {
				continue
			}
			value = additions(old, value)
		}
		if value == nil {
			return nil
		}
		gained.Content = append(gained.Content, node.Key(after, key), value)
	}
	if 2*kept != len(before.Content) {
		return nil
	}
	return gained
}

func (c *carrier) addField(sources []sourceNode, name, value *node.Node, first bool) {
	maps := lists.Filter(written(sources), func(h sourceNode) bool { return node.IsMap(h.node) })
	if len(maps) == 0 {
		return
	}
	h := maps[0]
	if c.Late {
		h = maps[len(maps)-1]
	}
	key := c.spelled(name, h.text).Value
	value = c.spelled(value, h.text)
	c.plan(h.text, editKey{h.node, "set " + key, node.JSON(value)}, func() {
		if first {
			node.SetFirst(h.node, key, value)
		} else {
			node.Set(h.node, key, value)
		}
	})
}

// carryItems knows an item that was edited in place by its line.
func (c *carrier) carryItems(before, after *node.Node, sources []sourceNode) {
	old, ofItem := node.Items(before), c.itemSources(c.resource, sources, before)
	var fresh []*node.Node
	next := 0
	removeUpTo := func(end int) {
		for ; next < end; next++ {
			for _, h := range written(ofItem[next]) {
				list, entry := h.entry()
				c.leave(entry, h.text)
				c.plan(h.text, editKey{entry, "remove", ""}, func() { node.Remove(list, func(n *node.Node) bool { return n == entry }) })
			}
		}
	}
	// previous holds the last item that stays.
	var previous []sourceNode
	for _, item := range node.Items(after) {
		skipped := slices.IndexFunc(old[next:], func(o *node.Node) bool { return o.Line == item.Line || item.Line == 0 && node.Equal(o, item) })
		if skipped < 0 {
			fresh = append(fresh, c.forSource(item))
			continue
		}
		c.insert(fresh, previous, sources, before)
		removeUpTo(next + skipped)
		c.carry(old[next], item, ofItem[next])
		fresh, previous, next = nil, ofItem[next], next+1
	}
	c.insert(fresh, previous, sources, before)
	removeUpTo(len(old))
}

// entry returns what stands for an item in its file: the item, or the operation that adds it.
func (h sourceNode) entry() (list, entry *node.Node) {
	if h.list.Line > 0 {
		return h.list, h.node
	}
	return h.document.Root(), h.operation
}

// insert puts items after the one that previous holds, or without one at the start of the list.
func (c *carrier) insert(items []*node.Node, previous, ofList []sourceNode, rendered *node.Node) {
	h, found := closest(ofList, rendered)
	list, entry := h.node, (*node.Node)(nil)
	if previous = written(previous); len(previous) > 0 {
		h, found = previous[0], true
		list, entry = h.entry()
	}
	if len(items) == 0 || !found || !node.IsList(list) {
		return
	}
	c.spelled(node.List(items...), h.text)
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
