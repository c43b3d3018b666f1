package setting

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/internal/yaml/values"
)

// patch gives the deployer a strategic merge patch with the changes of one resource that no value gives, or prints that.
func (d *Draft) patch(o *output, resource int, changes []change, why error) {
	r, release := o.resources[resource], o.chart.Release
	field := strings.Join(changes[0].path, ".")
	text, ok := o.strategicMerge(resource, changes)
	if !ok {
		way := "make the change by hand"
		if keys, value := o.value(changes[0]); value != nil && o.chart.Complete() {
			way = "give the release this value in place of what sets it now:\n" + strings.Join(keys, ".") + ": " + node.JSON(value)
		}
		d.refuse(fn.At(r, nil), "%s has to change, but %v; %s", field, why, way)
		return
	}
	entry := node.Map(
		node.Entry("target", node.Map(node.Entry("kind", node.String(r.Kind())), node.Entry("name", node.String(r.Name())))),
		node.Entry("patch", node.String(text)))
	if addPatch(release, entry) {
		added := values.Setting{Node: node.Map(node.Entry("patches", node.List(entry)))}
		release.PostRenderers = append(slices.Clip(release.PostRenderers), added)
		now, _ := render(Again(o.chart))
		if lists.All(changes, func(c change) bool { return c.arrivedIn(now[resource]) }) {
			return
		}
	}
	d.refuse(fn.At(r, nil), "%s has to change, but %v; patch what %s renders with this:\n%s", field, why, release.Deployer, strings.TrimSpace(text))
}

// arrivedIn takes the items of a list in any order, since a patch puts new ones first.
func (c change) arrivedIn(root *node.Node) bool {
	now := install.At(root, c.path)
	if !node.IsList(c.value) {
		return node.Equal(now, c.value)
	}
	return len(node.Items(now)) == len(c.value.Content) && lists.All(c.value.Content, func(item *node.Node) bool {
		return slices.ContainsFunc(now.Content, func(own *node.Node) bool { return node.Equal(own, item) })
	})
}

// addPatch reports false if the deployer has no place for one.
func addPatch(r *values.Release, entry *node.Node) bool {
	r = install.Outermost(r)
	in, key := r.Resource.Root(), "patches"
	switch r.Deployer {
	case values.Flux:
		in, key = node.Get(in, "spec"), "postRenderers"
		entry = node.Map(node.Entry("kustomize", node.Map(node.Entry("patches", node.List(entry)))))
	case values.Kustomize:
	default:
		return false
	}
	list, err := node.EnsureList(in, key)
	if err == nil {
		node.Append(list, entry)
	}
	return err == nil
}

// mergedByName lists the lists of the charts' resources whose items a patch names.
var mergedByName = []string{"containers", "initContainers", "env", "volumes", "webhooks"}

// strategicMerge returns false for a change in embedded text, which a patch would freeze, or in a list whose items it cannot name.
func (o *output) strategicMerge(resource int, changes []change) (string, bool) {
	root := o.before[resource]
	patch := node.Map(node.Entry("apiVersion", node.Detach(node.Get(root, "apiVersion"))), node.Entry("kind", node.Detach(node.Get(root, "kind"))),
		node.Entry("metadata", node.Map(node.Entry("name", node.Detach(node.Get(root, "metadata", "name"))))))
	for _, c := range changes {
		in, last := patch, len(c.path)-1
		for i := 0; i < last; i++ {
			own := install.At(root, c.path[:i+1])
			switch _, notIndex := strconv.Atoi(c.path[i+1]); {
			case node.IsScalar(own) || node.IsList(own) && (notIndex != nil || !slices.Contains(mergedByName, c.path[i])):
				return "", false
			case node.IsList(own):
				list, _ := node.EnsureList(in, c.path[i]) // It is the patch's own.
				in = itemNamed(list, node.Text(install.At(root, c.path[:i+2]), "name"))
				i++
			default:
				in, _ = node.EnsureMap(in, c.path[i])
			}
		}
		node.Set(in, c.path[last], cmp.Or(node.Detach(c.value), node.Null()))
	}
	text, err := manifest.EditText("", func(root *node.Node) error {
		root.Content = patch.Content
		return nil
	})
	return text, err == nil
}

func itemNamed(list *node.Node, name string) *node.Node {
	item := lists.First(list.Content, func(item *node.Node) bool { return node.Text(item, "name") == name })
	if item == nil {
		item = node.Map(node.Entry("name", node.String(name)))
		node.Append(list, item)
	}
	return item
}
