// Package reference lists what Istio's resources name, and tells what a change has cut off.
//
// One mesh seldom proves that a reference leads nowhere, since its target may be out of sight. Two do, if it led somewhere in the first.
package reference

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/policy"
	"meshpatch.dev/meshpatch/internal/mesh/route"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// Role is what a resource needs its target for.
type Role int

// The roles.
const (
	// Attaches is for the pods, Gateway or Service that a policy or a filter is for.
	Attaches Role = iota
	// Listens is for the pods of an Istio Gateway.
	Listens
	// Asks is for an extension provider.
	Asks
	// Binds is for a route's Gateway.
	Binds
	// Sends is for the Service of a route or of a provider.
	Sends
)

// Reference is one place where a resource names something.
type Reference struct {
	Role     Role
	Resource *manifest.Resource
	Node     *node.Node
	// Targets holds what it is known to lead to.
	Targets []Target

	mesh *mesh.Mesh
	// It names pods by selector, a resource by kind and name, or a provider by name. namespace is "" for any.
	selector        match.Labels
	kind            mesh.Kind
	namespace, name string
	// possible holds the pods that may have the selector's labels, beside those that are known.
	possible []*mesh.Workload
}

// Target is a set of pods or a resource. One resource, such as an IstioOperator, may define several.
type Target struct {
	Resource        *manifest.Resource
	Namespace, Name string
}

func (t Target) isSame(other Target) bool {
	return t.Namespace == other.Namespace && t.Name == other.Name && t.Resource.Kind() == other.Resource.Kind()
}

func targetsOf(resources []*manifest.Resource) []Target {
	return lists.Map(resources, func(r *manifest.Resource) Target { return Target{r, r.Namespace(), r.Name()} })
}

func podsOf(w *mesh.Workload) Target { return Target{w.Resource, w.Namespace, w.Name} }

var attaching = []mesh.Kind{
	mesh.AuthorizationPolicy, mesh.RequestAuthentication, mesh.PeerAuthentication,
	mesh.EnvoyFilter, mesh.WasmPlugin, mesh.TrafficExtension, mesh.Telemetry, mesh.Sidecar,
}

var routing = []mesh.Kind{mesh.VirtualService, mesh.HTTPRoute, mesh.GRPCRoute}

// Holders returns the input's resources that may have references.
func Holders(m *mesh.Mesh) []*manifest.Resource {
	return m.Editable(m.List(slices.Concat(attaching, routing, []mesh.Kind{mesh.IstioGateway})...))
}

// In returns the references of one of the Holders. It leaves out those that a variable or a template has yet to fill in.
func In(m *mesh.Mesh, r *manifest.Resource) []*Reference {
	var all []*Reference
	switch kind := mesh.KindOf(r); {
	case kind == mesh.IstioGateway && len(route.SelectorOf(r)) > 0:
		all = append(all, toPods(m, Listens, node.Get(r.Root(), "spec", "selector"), "", route.SelectorOf(r)))
	case slices.Contains(routing, kind):
		all = ofRoute(m, route.Read(r))
	case slices.Contains(attaching, kind):
		all = slices.Concat(ofAttachment(m, policy.AttachmentOf(m, r)), ofProviders(m, r))
	}
	for _, ref := range all {
		ref.Resource, ref.mesh = r, m
	}
	return slices.DeleteFunc(all, func(ref *Reference) bool { return strings.ContainsAny(ref.String(), "${<") })
}

func toPods(m *mesh.Mesh, role Role, at *node.Node, namespace string, selector match.Labels) *Reference {
	ref := &Reference{Role: role, Node: at, namespace: namespace, selector: selector}
	for _, w := range m.WorkloadsMaybeSelectedBy(namespace, selector) {
		switch answer := w.SelectedBy(selector); {
		case w.Resource == nil:
		case answer == match.Yes:
			ref.Targets = append(ref.Targets, podsOf(w))
		case answer.Possible():
			ref.possible = append(ref.possible, w)
		}
	}
	return ref
}

func toResource(m *mesh.Mesh, role Role, at *node.Node, kind mesh.Kind, namespace, name string) *Reference {
	return &Reference{Role: role, Node: at, kind: kind, namespace: namespace, name: name, Targets: targetsOf(m.Named(kind, namespace, name))}
}

func ofAttachment(m *mesh.Mesh, a *policy.Attachment) []*Reference {
	var all []*Reference
	for _, ref := range a.Targets {
		if ref.Kind != mesh.GatewayClass {
			all = append(all, toResource(m, Attaches, ref.Node, ref.Kind, a.Namespace, ref.Name))
		}
	}
	if len(a.Targets) > 0 || a.MayBeMeshWide() {
		return all
	}
	return []*Reference{toPods(m, Attaches, a.Field(), a.PodNamespace(), a.Selector)}
}

func ofProviders(m *mesh.Mesh, r *manifest.Resource) []*Reference {
	var all []*Reference
	for _, name := range policy.ProvidersOf(r) {
		ref := &Reference{Role: Asks, Node: name, name: name.Value}
		item, has := m.ExtensionProvider(name.Value)
		for _, config := range m.Configs() {
			// One that is built in has no item.
			if has == match.Yes && (item == nil || slices.Contains(config.ProviderNames(), name.Value)) {
				ref.Targets = append(ref.Targets, Target{config.Resource, config.Resource.Namespace(), config.Resource.Name()})
			}
		}
		if has != match.Yes || len(ref.Targets) > 0 {
			all = append(all, ref)
		}
		all = append(all, toService(m, name, policy.ReadProvider(item).Host)...)
	}
	return all
}

func ofRoute(m *mesh.Mesh, routed *route.Route) []*Reference {
	var all []*Reference
	for _, p := range routed.Gateways() {
		all = append(all, toResource(m, Binds, p.Node, p.Kind, p.Namespace, p.Name))
	}
	for _, to := range routed.Destinations(m.ClusterDomain()) {
		all = append(all, toService(m, to.Node, to.Host)...)
	}
	return all
}

// toService gives nothing for a host outside the cluster.
func toService(m *mesh.Mesh, at *node.Node, host string) []*Reference {
	local, inCluster := strings.CutSuffix(host, ".svc."+m.ClusterDomain())
	if !inCluster && strings.Contains(host, ".") || host == "" {
		return nil
	}
	name, namespace, _ := strings.Cut(local, ".")
	return []*Reference{toResource(m, Sends, at, mesh.ServiceKind, namespace, name)}
}

// IsHeldBack reports whether a missing part keeps the checks from saying that the reference leads nowhere.
func (ref *Reference) IsHeldBack() bool { return ref.mesh.HoldsBack(ref.namespace) }

func (ref *Reference) isToPods() bool { return ref.name == "" }

// String says what it names.
func (ref *Reference) String() string {
	switch {
	case ref.Role == Asks:
		return fmt.Sprintf("extension provider %q", ref.name)
	case !ref.isToPods():
		return ref.kind.Name + " " + strings.TrimPrefix(ref.namespace+"/"+ref.name, "/")
	case len(ref.selector) == 0:
		return "pods in " + ref.namespace
	case ref.namespace == "":
		return "pods with " + ref.selector.String()
	}
	return fmt.Sprintf("pods in %s with %s", ref.namespace, ref.selector)
}

// words returns its name, or the values of its selector.
func (ref *Reference) words() []string {
	if ref.isToPods() {
		return slices.Collect(maps.Values(ref.selector))
	}
	return []string{ref.name}
}
