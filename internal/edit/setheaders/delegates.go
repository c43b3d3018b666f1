package setheaders

import (
	"fmt"
	"slices"
	"sync"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/edit/header"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/route"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var delegateUnreached = fn.SharedRules.Add(fn.Rule{
	Code: "headers-delegate-unreached", Severity: fn.Warning,
	Summary: "A delegate's routes may not get the headers.",
	Effect:  "Those of the delegate's routes that have a `headers` block of their own inherit nothing, and miss the change.",
	Advice:  "Run the config on the delegate too, or use `hosts`, which covers every route of a host.",
})

var delegateUnsafe = fn.SharedRules.Add(fn.Rule{
	Code: "headers-delegate-unsafe", Severity: fn.Error,
	Summary: "Editing a delegate's route would lose a parent's headers, or change another parent's traffic.",
	Effect:  "A route with a `headers` block inherits none of its parent's, request headers included.",
	Advice:  "Put every parent in the input and among the targets, or use `hosts`.",
})

// parent is a route that delegates.
type parent struct {
	resource *manifest.Resource
	route    *node.Node
}

// linkDelegates also takes parents from the cluster snapshot, where the input lacks them.
func (e *editor) linkDelegates(owners *route.Owners) {
	for _, r := range e.pass.Mesh.Mentioning("delegate", mesh.VirtualService) {
		for _, rule := range route.Rules(r) {
			for _, child := range delegatesOf(e.pass.Mesh, r, rule) {
				if route.Read(child).IsDelegate() && owners.Of(child) == nil {
					e.parents[child] = append(e.parents[child], parent{r, rule})
					e.children, e.linked[rule] = append(e.children, child), true
				}
			}
		}
	}
	e.children = lists.Unique(e.children)
}

// delegatesOf returns the input's copies of the VirtualService that a route of r hands its requests to.
func delegatesOf(m *mesh.Mesh, r *manifest.Resource, rule *node.Node) []*manifest.Resource {
	key, delegates := route.DelegateOf(r, rule)
	if !delegates {
		return nil
	}
	named := m.Editable(m.Named(mesh.VirtualService, key.Namespace, key.Name))
	hasKey := func(child *manifest.Resource) bool { return route.KeyOf(child) == key }
	if !slices.ContainsFunc(named, hasKey) {
		key.Namespace = "" // It may get its namespace when it is applied.
	}
	return lists.Filter(named, hasKey)
}

func (e *editor) isSelected(p parent) bool { return e.matches[p.resource].Has(p.route) }

// delegate is a delegate VirtualService, with what its parents have in common worked out once for all of its routes.
type delegate struct {
	resource *manifest.Resource
	parents  []parent
	// unselected holds the parents that are not targets.
	unselected    []parent
	commonHeaders func() *node.Node
	competes      func() bool
}

func (e *editor) readDelegate(r *manifest.Resource) *delegate {
	parents := e.parents[r]
	return &delegate{
		resource: r, parents: parents, unselected: slices.DeleteFunc(slices.Clone(parents), e.isSelected),
		commonHeaders: sync.OnceValue(func() *node.Node { return e.commonHeaders(parents) }),
		competes:      sync.OnceValue(func() bool { return slices.ContainsFunc(parents, e.competes) }),
	}
}

func (e *editor) checkDelegateReached(r *manifest.Resource, route *node.Node) {
	if delegate := node.Get(route, "delegate"); node.IsMap(delegate) && !e.linked[route] {
		e.pass.Report(delegateUnreached, fn.At(r, delegate), "the delegate %s is not in the input, has hosts or belongs to a controller, "+
			"so its routes with headers of their own miss the change; patch it too, or use hosts", node.Text(delegate, "name"))
	}
}

// editDelegated edits one route of a delegate, which inherits its parent's headers only while it has none.
func (e *editor) editDelegated(d *delegate, route *node.Node, done *outcome) *header.Fault {
	child, selected := d.resource, len(d.parents)-len(d.unselected)
	level := header.OnRoute
	if node.IsNull(node.Get(route, "headers")) {
		level = header.Inherited
	}
	switch direct := e.matches[child].Has(route); {
	case !direct && selected == 0:
		return nil
	case selected > 0 && len(d.unselected) == 0, direct && level == header.OnRoute:
		return e.apply(child, route, level, done)
	case direct:
		return e.stopInheriting(d, route, done)
	}
	before := done.routes
	if fault := e.apply(child, route, level, done); fault != nil || done.routes == before {
		return fault
	}
	other := d.unselected[0]
	return &header.Fault{Rule: delegateUnsafe, Node: route, Message: fmt.Sprintf("this route needs the change too, but it also serves %s, which is not a target; "+
		"add that route or this delegate to the targets, or use hosts", fn.At(other.resource, other.route))}
}

// stopInheriting gives a route changes that its parents do not all get, and keeps what it had from them.
func (e *editor) stopInheriting(d *delegate, route *node.Node, done *outcome) *header.Fault {
	child, parents, before := d.resource, d.parents, done.routes
	level, note := header.OnRoute, ""
	switch {
	case d.commonHeaders() != nil:
		if original := node.Get(parents[0].route, "headers"); !node.IsNull(original) {
			node.Set(route, "headers", node.Detach(original))
			done.routes++
			note = "; copied the parent's headers, which a route with its own no longer inherits"
		}
	case len(node.Items(route, "route")) > 0 && !d.competes():
		level, note = header.OnDestinations, "; wrote to the destinations, so that each parent's headers are still inherited"
	case len(parents) == 0:
		return &header.Fault{Rule: delegateUnsafe, Node: route, Message: "a headers block here would hide those of this delegate's parent, which is not in the input; " +
			"add the parent to the input or to --live, or use hosts"}
	default:
		return &header.Fault{Rule: delegateUnsafe, Node: route, Message: "this route inherits different headers from different parents, and a block of its own would hide them; " +
			"make all of its parents targets, or use hosts"}
	}
	if fault := e.apply(child, route, level, done); fault != nil || done.routes == before {
		return fault
	}
	done.routes = before + 1
	done.notes = append(done.notes, note)
	return nil
}

// commonHeaders returns the headers that every parent would have after the changes, or nil if they differ.
func (e *editor) commonHeaders(parents []parent) *node.Node {
	var common *node.Node
	for _, p := range parents {
		route := node.Clone(p.route)
		blocks, fault := header.ReadRoute(route, false, e.Direction)
		if fault != nil || blocks.Apply(e.changes, header.OnRoute) != nil {
			return nil
		}
		headers := node.Get(route, "headers")
		if common != nil && !node.Equal(common, headers) {
			return nil
		}
		common = headers
	}
	return common
}

// competes reports whether the parent acts on a header that the config does.
func (e *editor) competes(p parent) bool {
	block, fault := header.IstioBlock(p.route, e.Direction)
	return fault != nil || e.isSelected(p) ||
		slices.ContainsFunc(e.changes, func(change header.Change) bool { return len(block.Find(change.Name, header.Actions...)) > 0 })
}
