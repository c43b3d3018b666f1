package header

import (
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// Route is the blocks of one route: its own, and one for each destination.
type Route struct {
	Own          *Block
	Destinations []*Block
	// Overrode names the headers whose earlier operations the edits replaced.
	Overrode []string
	// weighted holds the destinations that get traffic. Istio leaves the others out of the route.
	weighted []*Block
}

// ReadRoute reads a VirtualService's route or, with gatewayAPI, an HTTPRoute's rule.
func ReadRoute(route *node.Node, gatewayAPI bool, d Direction) (*Route, *Fault) {
	read, destinations := IstioBlock, "route"
	if gatewayAPI {
		read, destinations = GatewayAPIBlock, "backendRefs"
	}
	own, fault := read(route, d)
	if fault != nil {
		return nil, fault
	}
	if fault := Expect(node.Get(route, destinations), destinations, "a list"); fault != nil {
		return nil, fault
	}
	result := &Route{Own: own}
	for _, destination := range node.Items(route, destinations) {
		block, fault := read(destination, d)
		if fault != nil {
			return nil, fault
		}
		result.Destinations = append(result.Destinations, block)
		if weight, stated := node.Number(destination, "weight"); weight > 0 || gatewayAPI && !stated || len(node.Items(route, destinations)) == 1 {
			result.weighted = append(result.weighted, block)
		}
	}
	return result, nil
}

// Blocks returns the route's own block and those of its destinations.
func (r *Route) Blocks() []*Block { return append([]*Block{r.Own}, r.Destinations...) }

// Entries returns the operations of all its blocks.
func (r *Route) Entries() []Entry {
	return lists.FlatMap(r.Blocks(), func(b *Block) []Entry { return lists.FlatMap(Actions, b.Entries) })
}

// Changed reports whether an edit has made a difference.
func (r *Route) Changed() bool {
	return slices.ContainsFunc(r.Blocks(), func(b *Block) bool { return b.Changed })
}

// Level says where Apply writes.
type Level int

const (
	// OnRoute writes to the route's own block.
	OnRoute Level = iota
	// OnDestinations writes to the block of every destination.
	OnDestinations
	// Inherited is for a route that gets the changes from its parent, so only what conflicts with them is removed.
	Inherited
)

// Apply makes the changes hold for every response of the route, whatever its blocks said before.
func (r *Route) Apply(changes []Change, level Level) *Fault {
	for _, change := range changes {
		change.Value = Escape(change.Value)
		for _, block := range r.clearConflicts(change, level) {
			if fault := r.write(block, change); fault != nil {
				return fault
			}
		}
	}
	for _, block := range r.Blocks() {
		if block != r.Own {
			block.Prune()
		}
		if fault := block.checkLimits(); fault != nil {
			return fault
		}
	}
	return nil
}

// clearConflicts clears what would undo or double the change, and returns the blocks to write it to.
func (r *Route) clearConflicts(change Change, level Level) []*Block {
	// Istio puts a lone destination's operations after the route's, so its set would wipe an added value.
	wiped := change.Action == Add && len(r.weighted) == 1 && len(r.weighted[0].Find(change.Name, Set)) > 0
	if wiped && len(r.Destinations) > 1 && level == OnRoute {
		// Newer Istios keep a weighted list of one, where the route's value would be a second copy.
		r.Own.Drop(slices.DeleteFunc(r.Own.Find(change.Name, Add), func(e Entry) bool { return e.Value.Value != change.Value })...)
	}
	if level == OnDestinations || wiped {
		return r.Destinations
	}
	for _, block := range r.Destinations {
		if change.Action != Add {
			r.override(block, change.Name, Actions...)
			continue
		}
		block.Drop(slices.DeleteFunc(block.Find(change.Name, Add), func(e Entry) bool { return e.Value.Value != change.Value })...)
	}
	if level == Inherited {
		return nil
	}
	return []*Block{r.Own}
}

func (r *Route) override(block *Block, name string, actions ...Action) {
	for _, entry := range block.Find(name, actions...) {
		block.Drop(entry)
		r.Overrode = append(r.Overrode, name)
	}
}

func (r *Route) write(block *Block, change Change) *Fault {
	switch {
	case change.Action == Remove:
		r.override(block, change.Name, Set, Add)
		if len(block.Find(change.Name, Remove)) == 0 {
			block.Append(Remove, change.Name, "")
		}
	case change.Action == Set:
		r.override(block, change.Name, Add, Remove)
		r.overwrite(block, change)
	case len(block.Find(change.Name, Remove)) > 0 && len(block.Find(change.Name, Add, Set)) == 0:
		// To remove a header and then add a value is to set it.
		block.Drop(block.Find(change.Name, Remove)...)
		block.Append(Set, change.Name, change.Value)
	default:
		return addValue(block, change)
	}
	return nil
}

func (r *Route) overwrite(block *Block, change Change) {
	entries := block.Find(change.Name, Set)
	if len(entries) == 0 {
		block.Append(Set, change.Name, change.Value)
		return
	}
	if entries[0].Value.Value != change.Value {
		r.Overrode = append(r.Overrode, change.Name)
	}
	block.SetValue(entries[0], change.Value)
	block.Drop(entries[1:]...)
}

// addValue joins values with a comma where the API has one slot for them, which HTTP reads as two fields.
func addValue(block *Block, change Change) *Fault {
	slot := block.Find(change.Name, Add, Set)
	if slices.ContainsFunc(slot, func(e Entry) bool { return hasItem(e.Value.Value, change.Value) }) {
		return nil
	}
	if !block.gatewayAPI {
		slot = block.Find(change.Name, Add)
	}
	switch {
	case len(slot) == 0:
		block.Append(Add, change.Name, change.Value)
	case strings.EqualFold(change.Name, "set-cookie"):
		return full(slot[0].Name, "the route already sends a set-cookie, it has room for one, and cookies cannot be joined with a comma")
	case node.Text(slot[0].Value) == "":
		block.SetValue(slot[0], change.Value)
	default:
		block.SetValue(slot[0], slot[0].Value.Value+", "+change.Value)
	}
	return nil
}

// hasItem reports whether a comma-separated value holds item.
func hasItem(value, item string) bool {
	tight := func(text string) string { return "," + strings.ReplaceAll(text, ", ", ",") + "," }
	return strings.Contains(tight(value), tight(item))
}
