package upgrade

import (
	"fmt"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/facts/istio/changes"
	"meshpatch.dev/meshpatch/internal/facts/istio/settings"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/internal/yaml/values"
)

// Op is what an Edit does to its setting's node.
type Op int

const (
	// SetText gives the node the Value.
	SetText Op = iota
	// RenameKey gives the node's key the Value.
	RenameKey
	// Delete takes the node out. For an item with a name and this value, it takes out the item.
	Delete
	// SetBelow sets the string Value at the Keys below the node.
	SetBelow
	// Lift merges the node's fields into its parent, whose own win, and takes it out.
	Lift
)

// Edit is one step of a remedy.
type Edit struct {
	// Setting is the node to edit, in a resource or in a layer of values.
	Setting values.Setting
	Op      Op
	Keys    []string
	Value   string
}

func in(r *manifest.Resource, n *node.Node) values.Setting {
	return values.Setting{Layer: values.Layer{Resource: r, Root: r.Root()}, Node: n}
}

func (i *Impact) fix(s values.Setting, op Op, value string, keys ...string) {
	i.Edits, i.Pins = append(i.Edits, Edit{Setting: s, Op: op, Keys: keys, Value: value}), nil
}

// Describe says what Apply does, for Finding.Changed.
func (e Edit) Describe() string {
	switch e.Op {
	case SetText:
		return "it is now " + e.Value
	case RenameKey:
		return "the key is now " + e.Value
	case SetBelow:
		return "set " + e.Keys[len(e.Keys)-1] + " to " + e.Value
	case Lift:
		return "moved its values up"
	default:
		return "deleted it"
	}
}

// Apply makes the edit in root, a tree that holds the setting's node: its resource's, or that of its Text.
func (e Edit) Apply(root *node.Node) error {
	target := e.Setting.Node
	switch e.Op {
	case SetText:
		node.SetText(target, e.Value)
		return nil
	case SetBelow:
		last := len(e.Keys) - 1
		parent, err := node.EnsureMap(target, e.Keys[:last]...)
		if err == nil {
			node.Set(parent, e.Keys[last], node.String(e.Value))
		}
		return err
	}
	parent, key := parentOf(root, target)
	if !node.IsMap(parent) {
		return fmt.Errorf("it is not a field of %s", e.Setting.Resource)
	}
	switch list, _ := parentOf(root, parent); {
	case e.Op == RenameKey && node.Get(parent, e.Value) == nil:
		node.Rename(parent, key, e.Value)
	case e.Op == Delete && key == "value" && node.IsList(list):
		node.Remove(list, func(item *node.Node) bool { return item == parent })
	case e.Op == Lift:
		fill(parent, node.Delete(parent, key))
	default:
		node.Delete(parent, key)
	}
	return nil
}

func parentOf(root, target *node.Node) (parent *node.Node, key string) {
	node.Walk(root, func(n *node.Node) {
		if i := slices.Index(n.Content, target); i >= 0 {
			parent = n
			if node.IsMap(n) && i > 0 {
				key = n.Content[i-1].Value
			}
		}
	})
	return parent, key
}

// fill gives a map the fields of another that it lacks.
func fill(into, from *node.Node) {
	for key, value := range node.Fields(from) {
		if own := node.Get(into, key); own == nil {
			into.Content = append(into.Content, node.Key(from, key), value)
		} else if node.IsMap(own) {
			fill(own, value)
		}
	}
}

// Pin is a value to give a chart.
type Pin struct {
	Chart settings.Chart
	// Of is the one release that needs it, or nil for each release of the chart and for istioctl.
	Of    *install.Chart
	Keys  []string
	Value *node.Node
	// Until is the last minor that reads it, or 0 if the newest does.
	Until istio.Minor
}

func pinOf(o changes.OptOut) Pin {
	pin := Pin{Chart: o.Chart, Keys: o.Keys, Value: node.String(o.Value)}
	if typed, err := node.ParseJSON([]byte(o.Value)); err == nil && o.Flag() == "" {
		pin.Value = node.Detach(typed)
	}
	if minors := o.Minors(); !minors.Has(istio.Newest) {
		pin.Until = minors.Last()
	}
	return pin
}

// SpellOut lists some opt-outs for a message.
func SpellOut(optOuts []changes.OptOut) string {
	return strings.Join(lists.Map(optOuts, func(o changes.OptOut) string { return pinOf(o).String() }), ", ")
}

func (i *Impact) pin(r *release, value *node.Node, keys ...string) {
	i.Pins = append(i.Pins, Pin{Chart: r.chart, Of: r.helm, Keys: keys, Value: value})
}

// String gives the value as Helm's --set takes it, and says how long it lasts.
func (p Pin) String() string {
	text := strings.Join(p.Keys, ".") + "=" + strings.ReplaceAll(strings.TrimSpace(textOf(p.Value)), "\n", `\n`)
	if p.Chart != settings.Istiod {
		text += " in the " + string(p.Chart) + " chart"
	}
	if p.Until != 0 {
		text += " (read up to " + p.Until.String() + ")"
	}
	return text
}

func textOf(n *node.Node) string {
	if n == nil || node.IsScalar(n) {
		return node.Text(n)
	}
	return node.JSON(n)
}
