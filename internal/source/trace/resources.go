package trace

import (
	"fmt"
	"slices"

	"meshpatch.dev/meshpatch/internal/source/render"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// statedPairs returns the labels and annotations that a kustomization gives its resources.
//
//nolint:staticcheck // commonLabels is deprecated, but kustomize still applies it.
func statedPairs(k *render.Kustomization) []map[string]string {
	pairs := []map[string]string{k.CommonLabels, k.CommonAnnotations}
	for _, label := range k.Labels {
		pairs = append(pairs, label.Pairs)
	}
	return pairs
}

// add puts a resource into the file of the one that it comes from.
func (c *carrier) add(sources []sourceNode) {
	source := sources[0]
	l, _ := c.listedAs(c.resource)
	root := c.spelled(c.untransformed(source, l.through, 0), source.text)
	c.plan(source.text, editKey{source.text.documents[0].Root(), "add", node.JSON(root)}, func() { source.text.set.Add(root, source.document) })
}

// create gives a resource a file of its own: in the first kustomization that has its origin, so that it goes wherever that goes.
func (c *carrier) create(sources []sourceNode) {
	l, _ := c.listedAs(c.resource)
	at := slices.IndexFunc(l.through, func(k *render.Kustomization) bool {
		return !c.Late && (k == l.through[0] || !k.IsComponent()) && c.MayList(k.Dir())
	})
	home, root := c.root, c.forSource(c.change.After)
	if at >= 0 {
		home = l.through[at]
	} else {
		at = len(l.through) - 1
	}
	if len(sources) > 0 {
		root = c.untransformed(sources[0], l.through, at)
	}
	// The unit's own kustomization may repeat what its patches spell out. An origin without a source is known only by its labels.
	c.spelledAs(root, func(fill Fill) bool {
		return home == c.root && fill.file != "" && !fill.Foreign || len(sources) == 0 && fill.isReference()
	})
	if c.err == nil {
		c.err = c.createListed(home, c.change, root)
	}
}

// untransformed returns a new resource without the namespace, labels and annotations that its origin gets from through[at] on.
func (c *carrier) untransformed(origin sourceNode, through []*render.Kustomization, at int) *node.Node {
	root := c.forSource(c.change.After)
	metadata := node.Get(root, "metadata")
	for _, k := range through[at:] {
		for _, pairs := range statedPairs(k) {
			for _, section := range []string{"labels", "annotations"} {
				m := node.Get(metadata, section)
				for key, value := range pairs {
					if node.Text(m, key) == value && node.Get(origin.node, "metadata", section, key) == nil {
						node.Delete(m, key)
					}
				}
				if node.IsMap(m) && len(m.Content) == 0 {
					node.Delete(metadata, section)
				}
			}
		}
	}
	rendered := node.Get(c.resource.Root(), "metadata", "namespace")
	setsNamespace := func(k *render.Kustomization) bool { return k.Namespace != "" }
	getsItToo := slices.ContainsFunc(through[at:], setsNamespace) || !slices.ContainsFunc(through, setsNamespace)
	isPatched := slices.ContainsFunc(fieldSources(fieldSources(c.sourcesOf(c.resource)[1:], "metadata"), "namespace"), func(s sourceNode) bool {
		return s.operation != nil
	})
	if !getsItToo || isPatched || !node.Equal(rendered, node.Get(c.change.After, "metadata", "namespace")) {
		return root
	}
	if written := node.Get(origin.node, "metadata", "namespace"); written != nil {
		node.Set(metadata, "namespace", node.String(written.Value))
	} else {
		node.Delete(metadata, "namespace")
	}
	return root
}

// remove refuses a resource to which a patch or a replacement gives a value, since that would silently stop applying.
func (c *carrier) remove(source sourceNode) {
	c.leave(source.node, source.text)
	if c.change.Generated {
		l, _ := c.listedAs(c.resource)
		source.text.listedBy = l.through[0]
	}
	for _, fill := range c.Fills([]*manifest.Resource{c.resource}) {
		if !c.change.Generated && fill.Expression == "" && !fill.IsName && c.err == nil {
			c.err = fmt.Errorf("would lose what rendering fills in at %s", fill.Where)
		}
	}
	c.plan(source.text, editKey{source.node, "remove", ""}, func() { source.text.set.Remove(source.document) })
}
