package envoyfilter

import (
	"strings"

	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// Patch is one item of configPatches. Filter is nil for one that is not in a resource yet.
type Patch struct {
	*Filter
	Node *node.Node
	// Index is the patch's place in configPatches when the filter was last read.
	Index        int
	ProxyVersion ProxyVersion
	// Scope is all that the patch matches. Its minors are those of the set that ProxyVersion admits.
	Scope
	// onlyOn narrows a copy of the patch to the listeners of another, where its anchor is judged.
	onlyOn *Patch
}

// NewPatch builds an item of configPatches. The match may be nil.
func NewPatch(applyTo, operation string, match, value *node.Node) *node.Node {
	patch := node.Map(node.Entry("operation", node.String(operation)), node.Entry("value", value))
	return node.Map(node.Entry("applyTo", node.String(applyTo)), node.Entry("match", match), node.Entry("patch", patch))
}

// ManagerMatch builds the match for the HTTP connection managers of a context. The port may be 0, and the anchor "".
func ManagerMatch(context Context, port int, anchor string) *node.Node {
	manager := node.Map(node.Entry("name", node.String(envoy.ConnectionManager)))
	if anchor != "" {
		node.Set(manager, "subFilter", node.Map(node.Entry("name", node.String(anchor))))
	}
	listener := node.Map(node.Entry("filterChain", node.Map(node.Entry("filter", manager))))
	if port != 0 {
		node.SetFirst(listener, "portNumber", node.Int(port))
	}
	return node.Map(node.Entry("context", node.String(string(context))), node.Entry("listener", listener))
}

// ApplyTo returns the field of that name.
func (p *Patch) ApplyTo() string { return node.Text(envoy.Get(p.Node, "apply_to")) }

// Operation returns patch.operation.
func (p *Patch) Operation() string { return node.Text(p.Node, "patch", "operation") }

// Merges is true for MERGE and its variants.
func (p *Patch) Merges() bool { return strings.HasPrefix(p.Operation(), "MERGE") }

// Adds reports whether the value is a whole object, which the patch inserts or puts in the place of another.
func (p *Patch) Adds() bool { return !p.Merges() && p.Operation() != "REMOVE" }

// TakesOut is true for REMOVE and REPLACE.
func (p *Patch) TakesOut() bool { return p.Operation() == "REMOVE" || p.Operation() == "REPLACE" }

// Context returns match.context.
func (p *Patch) Context() Context { return Context(node.Text(p.Match("context"))) }

// Port returns match.listener.portNumber, or 0.
func (p *Patch) Port() int {
	port, _ := node.Number(p.Match("listener", "port_number"))
	return port
}

// Value returns patch.value.
func (p *Patch) Value() *node.Node { return envoy.Get(p.Node, "patch", "value") }

// Message is the type of the value.
func (p *Patch) Message() string { return envoy.ValueTypes[p.ApplyTo()] }

// Config reads the value's typed_config.
func (p *Patch) Config() envoy.Packed { return envoy.ConfigIn(p.Value()) }

// Match follows field names below match.
func (p *Patch) Match(names ...string) *node.Node {
	return envoy.Get(envoy.Get(p.Node, "match"), names...)
}

// MatchAt is Match for the path of one of istio.MatchFields.
func (p *Patch) MatchAt(path string) *node.Node { return p.Match(matchNames[path]...) }

var matchNames = func() map[string][]string {
	names := map[string][]string{}
	for _, field := range istio.MatchFields {
		names[field.Path] = strings.Split(envoy.Snake(field.Path), ".")
	}
	return names
}()

// Walk visits each object in the value.
func (p *Patch) Walk(visit func(*envoy.Object)) {
	if p.Operation() != "REMOVE" {
		envoy.Walk(p.Value(), p.Message(), visit)
	}
}

// Anchor gives the name of the filter that a patch of filters is relative to, or nil.
func (p *Patch) Anchor() *node.Node {
	switch p.ApplyTo() {
	case "HTTP_FILTER":
		return p.Match("listener", "filter_chain", "filter", "sub_filter", "name")
	case "NETWORK_FILTER":
		return p.Match("listener", "filter_chain", "filter", "name")
	case "LISTENER_FILTER":
		return p.Match("listener", "listener_filter")
	}
	return nil
}

// CanonicalAnchor is the text of Anchor, with a name from before Envoy 1.14 replaced by the canonical one.
func (p *Patch) CanonicalAnchor() string {
	return envoy.Canonical(p.Message(), node.Text(p.Anchor()))
}

// Inserts returns the name of the HTTP filter that the patch inserts, or "".
func (p *Patch) Inserts() string {
	if p.ApplyTo() != "HTTP_FILTER" || !strings.HasPrefix(p.Operation(), "INSERT_") {
		return ""
	}
	return node.Text(p.Value(), "name")
}

// Slot is a place in a list of filters. Of two patches that insert in one slot, the later gets that place.
type Slot struct {
	After bool
	// Anchor is "" for the front of the list, or with After for its end.
	Anchor string
}

// Slot returns where a patch that adds a filter puts it.
func (p *Patch) Slot() Slot {
	switch operation := p.Operation(); operation {
	case "INSERT_FIRST":
		return Slot{}
	case "ADD":
		return Slot{After: true}
	default:
		return Slot{operation == "INSERT_AFTER", p.CanonicalAnchor()}
	}
}

// InsertsAt reports whether the patch adds a filter in a slot.
func (p *Patch) InsertsAt(slot Slot) bool {
	return (p.Operation() == "ADD" || strings.HasPrefix(p.Operation(), "INSERT_")) && p.Slot() == slot
}

// FullyReadable is false if the value has a script in a file, or a config of a type that is not in Envoy's API.
func (p *Patch) FullyReadable() bool {
	readable := true
	p.Walk(func(o *envoy.Object) {
		switch o.Message {
		case envoy.AnyType:
			name := envoy.Unpack(o.Node).Name
			readable = readable && (name == "" || strings.HasPrefix(name, "google.protobuf.") || envoy.Lookup(name) != nil)
		case envoy.LuaType, envoy.LuaPerRouteType:
			readable = readable && !hasUnreadableScript(o.Node)
		}
	})
	return readable
}
