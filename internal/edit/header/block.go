package header

import (
	"cmp"
	"fmt"
	"strings"
	"unicode/utf8"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// Block is the operations on the request or the response headers of one route or destination, in either route API.
// Names compare without case, and values are as the API holds them: escaped.
type Block struct {
	// Changed is true once an edit has made a difference.
	Changed bool

	// parent is the route or destination, and operations its map of set, add and remove.
	parent, operations *node.Node
	gatewayAPI         bool
	direction          Direction
}

// Entry is one operation of a block.
type Entry struct {
	Action Action
	// Name and Value are the nodes. A removal has no value.
	Name, Value *node.Node
}

// Change gives the value as the route holds it: escaped.
func (e Entry) Change() Change { return Change{e.Action, e.Name.Value, node.Text(e.Value)} }

// modifierType and modifierField name the Gateway API's filter for the direction.
func (d Direction) modifierType() string {
	if d == Request {
		return "RequestHeaderModifier"
	}
	return "ResponseHeaderModifier"
}

func (d Direction) modifierField() string { return string(d) + "HeaderModifier" }

// Fault is why the headers of a route cannot be read or edited.
type Fault struct {
	Rule    *fn.Rule
	Node    *node.Node
	Message string
}

// Report takes the resource that holds the route.
func (f *Fault) Report(pass *fn.Pass, r *manifest.Resource) {
	pass.Report(f.Rule, fn.At(r, f.Node), "%s", f.Message)
}

func malformed(n *node.Node, cause string) *Fault {
	return &Fault{fn.Malformed, n, cause + "; correct it"}
}

// Expect returns a fault unless n is null or fits. The shape is "a map", "a list" or "a single value".
func Expect(n *node.Node, what, shape string) *Fault {
	if node.IsNull(n) || node.Describe(n) == shape {
		return nil
	}
	return malformed(n, fmt.Sprintf("%s is %s, not %s", what, node.Describe(n), shape))
}

// IstioBlock returns the block of a VirtualService's route or destination.
func IstioBlock(parent *node.Node, d Direction) (*Block, *Fault) {
	headers := node.Get(parent, "headers")
	if fault := Expect(headers, "headers", "a map"); fault != nil {
		return nil, fault
	}
	block := &Block{parent: parent, operations: node.Get(headers, string(d)), direction: d}
	return block, block.checkShape("headers."+string(d), "a map")
}

// GatewayAPIBlock returns the block of an HTTPRoute's rule or backend.
func GatewayAPIBlock(parent *node.Node, d Direction) (*Block, *Fault) {
	if fault := Expect(node.Get(parent, "filters"), "filters", "a list"); fault != nil {
		return nil, fault
	}
	block, found := &Block{parent: parent, gatewayAPI: true, direction: d}, false
	for _, filter := range node.Items(parent, "filters") {
		if fault := cmp.Or(Expect(filter, "this filter", "a map"), Expect(node.Get(filter, "type"), "type", "a single value")); fault != nil {
			return nil, fault
		}
		if !d.isModifier(filter) {
			continue
		}
		if found {
			return nil, malformed(filter, "this is a second "+d.modifierType()+", and the API allows one")
		}
		block.operations, found = node.Get(filter, d.modifierField()), true
	}
	return block, block.checkShape(d.modifierField(), "a list")
}

func (d Direction) isModifier(filter *node.Node) bool {
	return node.Text(filter, "type") == d.modifierType()
}

func (b *Block) checkShape(what, valuesShape string) *Fault {
	if !node.IsMap(b.parent) {
		return malformed(b.parent, "this item is "+node.Describe(b.parent)+", not a map")
	}
	if fault := Expect(b.operations, what, "a map"); fault != nil || b.operations == nil {
		return fault
	}
	for _, action := range Actions {
		shape := valuesShape
		if action == Remove {
			shape = "a list"
		}
		if fault := Expect(node.Get(b.operations, string(action)), string(action), shape); fault != nil {
			return fault
		}
		for _, entry := range b.Entries(action) {
			if !node.IsScalar(entry.Name) || action != Remove && (entry.Value == nil || len(entry.Value.Content) > 0) {
				return malformed(node.Get(b.operations, string(action)), string(action)+" has an entry without a single name or value")
			}
		}
	}
	return nil
}

// Entries returns the operations of one action.
func (b *Block) Entries(action Action) []Entry {
	section := node.Get(b.operations, string(action))
	if section == nil {
		return nil
	}
	var entries []Entry
	for i, item := range section.Content {
		switch {
		case action == Remove:
			entries = append(entries, Entry{action, item, nil})
		case b.gatewayAPI:
			entries = append(entries, Entry{action, node.Get(item, "name"), node.Get(item, "value")})
		case i%2 == 1:
			entries = append(entries, Entry{action, section.Content[i-1], item})
		}
	}
	return entries
}

// Find returns the operations of some actions on one header.
func (b *Block) Find(name string, actions ...Action) []Entry {
	return lists.Filter(lists.FlatMap(actions, b.Entries), func(entry Entry) bool { return strings.EqualFold(entry.Name.Value, name) })
}

// Append adds an operation, and the block itself if it is not there yet.
func (b *Block) Append(action Action, name, value string) {
	b.create()
	b.Changed = true
	section := node.Get(b.operations, string(action))
	if node.IsNull(section) {
		section = node.Map()
		if action == Remove || b.gatewayAPI {
			section = node.List()
		}
		node.Set(b.operations, string(action), section)
	}
	switch {
	case action == Remove:
		node.Append(section, node.String(name))
	case b.gatewayAPI:
		node.Append(section, node.Map(node.Entry("name", node.String(name)), node.Entry("value", node.String(value))))
	default:
		node.Set(section, name, node.String(value))
	}
}

// create cannot fail, since the shapes were checked when the block was read.
func (b *Block) create() {
	if !node.IsNull(b.operations) {
		return
	}
	if !b.gatewayAPI {
		b.operations, _ = node.EnsureMap(b.parent, "headers", string(b.direction))
		return
	}
	filters, _ := node.EnsureList(b.parent, "filters")
	modifier := lists.First(filters.Content, b.direction.isModifier)
	if modifier == nil {
		modifier = node.Map(node.Entry("type", node.String(b.direction.modifierType())))
		node.Append(filters, modifier)
	}
	b.operations, _ = node.EnsureMap(modifier, b.direction.modifierField())
}

// SetValue changes the value of an operation.
func (b *Block) SetValue(entry Entry, value string) {
	b.Changed = node.SetText(entry.Value, value) || b.Changed
}

// Drop takes operations out, and with them a section that they leave empty.
func (b *Block) Drop(entries ...Entry) {
	for _, entry := range entries {
		b.Changed = true
		section := node.Get(b.operations, string(entry.Action))
		node.Delete(section, entry.Name.Value)
		node.Remove(section, func(item *node.Node) bool { return item == entry.Name || node.Get(item, "name") == entry.Name })
		if len(section.Content) == 0 {
			node.Delete(b.operations, string(entry.Action))
		}
	}
}

// Prune removes a block that the edits left empty. It is for destinations only:
// on a delegate's route, even an empty block keeps the parent's from being inherited.
func (b *Block) Prune() {
	if !b.Changed || len(b.operations.Content) > 0 {
		return
	}
	key := "headers"
	if b.gatewayAPI {
		key = "filters"
		node.Remove(node.Get(b.parent, key), b.direction.isModifier)
	} else {
		node.Delete(node.Get(b.parent, key), string(b.direction))
	}
	if len(node.Get(b.parent, key).Content) == 0 {
		node.Delete(b.parent, key)
	}
}

var noRoom = fn.SharedRules.Add(fn.Rule{
	Code: "headers-no-room", Severity: fn.Error,
	Summary: "A route has no room for the header.",
	Effect:  "The API server would reject the route, or one of two cookies would be lost.",
	Advice:  "Use `hosts` in place of this target. The gateway filter has no such limit.",
})

func full(n *node.Node, format string, args ...any) *Fault {
	return &Fault{noRoom, n, fmt.Sprintf(format, args...) + "; use hosts in place of this target"}
}

// The Gateway API's limits on a rule.
const (
	maxListItems       = 16
	maxValueCharacters = 4096
)

func (b *Block) checkLimits() *Fault {
	if !b.Changed || !b.gatewayAPI {
		return nil
	}
	if filters := node.Get(b.parent, "filters"); len(node.Items(filters)) > maxListItems {
		return full(filters, "the rule would have more than the %d filters that the API allows", maxListItems)
	}
	for _, action := range Actions {
		entries := b.Entries(action)
		if len(entries) > maxListItems {
			return full(b.operations, "%s would have %d headers, and the API allows %d", action, len(entries), maxListItems)
		}
		for _, entry := range entries {
			if utf8.RuneCountInString(node.Text(entry.Value)) > maxValueCharacters {
				return full(entry.Value, "the value of %s would have more than the %d characters that the API allows", entry.Name.Value, maxValueCharacters)
			}
		}
	}
	return nil
}
