package setheaders

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/edit/header"
	"meshpatch.dev/meshpatch/internal/edit/routing"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/route"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var routesEdited = fn.SharedRules.Add(fn.Rule{
	Code: "headers-edited", Severity: fn.Info,
	Summary: "The headers of a VirtualService's or HTTPRoute's routes were edited.",
})

var noHTTPRoutes = fn.SharedRules.Add(fn.Rule{
	Code: "headers-no-http-routes", Severity: fn.Warning,
	Summary: "None of the targets has an HTTP route, so nothing was edited.",
	Effect:  "TCP and TLS routes pass bytes on, and cannot set a header.",
	Advice:  "Aim at the VirtualService that holds the HTTP routes, or set `optional: true`.",
})

var routeUnsupported = fn.SharedRules.Add(fn.Rule{
	Code: "headers-route-unsupported", Severity: fn.Error,
	Summary: "The edited HTTPRoute would be rejected on this Istio or Gateway API.",
	Effect:  "The route would not be served.",
	Advice:  "Set the headers on the gateway, with `gateways` or `hosts`.",
	Source:  istio.ResponseHeaderModifier.Source,
})

// editor writes the changes into the routes of the input.
type editor struct {
	pass *fn.Pass
	job
	summary string
	// edited is true once a route has changed.
	edited bool
	// checkHTTPRoutes reports once what no HTTPRoute can take.
	checkHTTPRoutes sync.Once
	matches         map[*manifest.Resource]*routing.Match

	// children lists the delegates of the input that can be edited, and linked marks the routes that lead to one.
	children []*manifest.Resource
	parents  map[*manifest.Resource][]parent
	linked   map[*node.Node]bool
}

// outcome is what happened to one resource, which gets one finding however many routes it has.
type outcome struct {
	routes   int
	overrode []string
	// notes are for the end of the finding.
	notes []string
}

// editRoutes edits the matches, and the delegates that they lead to. It holds the trees of no other resources than those.
func (j job) editRoutes(pass *fn.Pass, matches []*routing.Match, owners *route.Owners) {
	e := &editor{
		pass: pass, job: j, summary: header.Describe(j.changes, " and "),
		matches: make(map[*manifest.Resource]*routing.Match, len(matches)),
		parents: map[*manifest.Resource][]parent{}, linked: map[*node.Node]bool{},
	}
	resources := make([]*manifest.Resource, len(matches))
	for i, match := range matches {
		e.matches[match.Resource], resources[i] = match, match.Resource
	}
	e.linkDelegates(owners)
	pass.Each(resources, e.editResource)
	for _, child := range e.children {
		if e.matches[child] == nil && slices.ContainsFunc(e.parents[child], e.isSelected) {
			e.editResource(child)
		}
	}
	if e.edited && !pass.Failed() {
		j.adviseGateway(pass)
	}
}

func (e *editor) editResource(r *manifest.Resource) {
	if fault := header.Expect(route.RuleList(r), "the list of routes", "a list"); fault != nil {
		fault.Report(e.pass, r)
		return
	}
	if r.Kind() == route.HTTPRoute && len(route.Rules(r)) > 0 {
		e.checkHTTPRoutes.Do(func() { e.refuseUnsupported(r) })
	}
	var done outcome
	var delegate *delegate
	if route.Read(r).IsDelegate() {
		delegate = e.readDelegate(r)
	}
	for _, rule := range route.Rules(r) {
		var fault *header.Fault
		switch {
		case delegate != nil:
			fault = e.editDelegated(delegate, rule, &done)
		case e.matches[r].Has(rule):
			e.checkDelegateReached(r, rule)
			fault = e.apply(r, rule, header.OnRoute, &done)
		}
		if fault != nil {
			fault.Report(e.pass, r)
			return
		}
	}
	if done.routes > 0 {
		e.edited = true
		e.pass.Report(routesEdited, fn.At(r, nil), "%s on %s", e.summary, done.String())
	}
}

// refuseUnsupported heeds the versions of Istio and the Gateway API. It points at the first HTTPRoute.
func (e *editor) refuseUnsupported(r *manifest.Resource) {
	for _, change := range e.changes {
		if cause := HTTPRouteFault(e.pass.Mesh, e.Direction, change); cause != "" {
			e.pass.Report(routeUnsupported, fn.At(r, nil), "%s; use gateways or hosts in place of HTTPRoutes", cause)
			return
		}
	}
}

// HTTPRouteFault says why the mesh's Istio or Gateway API would not take the change in an HTTPRoute, or returns "".
func HTTPRouteFault(m *mesh.Mesh, direction header.Direction, change header.Change) string {
	minors, known := m.Minors()
	switch lacking := minors &^ istio.ResponseHeaderModifier.Set; {
	case known && lacking != 0 && direction == header.Response:
		return fmt.Sprintf("Istio %s drops a route that has a ResponseHeaderModifier", lacking)
	case change.Action != header.Remove && !header.IsPlainASCII(change.Value) && istio.ASCIIHeaderValues.Holds(m.GatewayAPI(), minors):
		return fmt.Sprintf("the API server rejects the value of %s: these Gateway API CRDs allow only printable ASCII and single spaces", change.Name)
	}
	return ""
}

func (e *editor) apply(r *manifest.Resource, rule *node.Node, level header.Level, done *outcome) *header.Fault {
	blocks, fault := header.ReadRoute(rule, r.Kind() == route.HTTPRoute, e.Direction)
	if fault != nil {
		return fault
	}
	if fault := blocks.Apply(e.changes, level); fault != nil {
		return fault
	}
	if blocks.Changed() {
		done.routes++
		done.overrode = append(done.overrode, blocks.Overrode...)
	}
	return nil
}

func (t outcome) String() string {
	text := "1 route"
	if t.routes > 1 {
		text = fmt.Sprintf("%d routes", t.routes)
	}
	if len(t.overrode) > 0 {
		text += ", in place of what was there for " + strings.Join(lists.Distinct(t.overrode), ", ")
	}
	return text + strings.Join(lists.Distinct(t.notes), "")
}
