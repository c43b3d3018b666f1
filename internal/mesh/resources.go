package mesh

import (
	"cmp"
	"maps"
	"slices"

	"meshpatch.dev/meshpatch/internal/base/spell"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// Kind is a kind of resource in any version. The core group is "".
type Kind struct{ Group, Name string }

// Kinds that several functions ask for.
var (
	NamespaceKind         = Kind{"", "Namespace"}
	ServiceKind           = Kind{"", "Service"}
	ConfigMap             = Kind{"", "ConfigMap"}
	CRD                   = Kind{"apiextensions.k8s.io", "CustomResourceDefinition"}
	KubernetesGateway     = Kind{gateway.APIGroup, "Gateway"}
	GatewayClass          = Kind{gateway.APIGroup, "GatewayClass"}
	IstioGateway          = Kind{"networking.istio.io", "Gateway"}
	EnvoyFilter           = Kind{"networking.istio.io", "EnvoyFilter"}
	ServiceEntry          = Kind{"networking.istio.io", "ServiceEntry"}
	AuthorizationPolicy   = Kind{"security.istio.io", "AuthorizationPolicy"}
	RequestAuthentication = Kind{"security.istio.io", "RequestAuthentication"}
	WasmPlugin            = Kind{"extensions.istio.io", "WasmPlugin"}
	TrafficExtension      = Kind{"extensions.istio.io", "TrafficExtension"}
	Sidecar               = Kind{"networking.istio.io", "Sidecar"}
	VirtualService        = Kind{"networking.istio.io", "VirtualService"}
	DestinationRule       = Kind{"networking.istio.io", "DestinationRule"}
	PeerAuthentication    = Kind{"security.istio.io", "PeerAuthentication"}
	ProxyConfig           = Kind{"networking.istio.io", "ProxyConfig"}
	Telemetry             = Kind{"telemetry.istio.io", "Telemetry"}
	HTTPRoute             = Kind{gateway.APIGroup, "HTTPRoute"}
	GRPCRoute             = Kind{gateway.APIGroup, "GRPCRoute"}
)

// Reference returns an item of targetRefs.
func (k Kind) Reference(name string) *node.Node {
	group, kind := node.Entry("group", node.String(k.Group)), node.Entry("kind", node.String(k.Name))
	return node.Map(group, kind, node.Entry("name", node.String(name)))
}

// KindOf needs no parse.
func KindOf(r *manifest.Resource) Kind {
	id := r.Identity()
	return Kind{id.Group(), id.Kind}
}

// layer is one set of resources, indexed when it is first asked.
type layer struct {
	set       *manifest.Set
	operators func() []*install.Operator
	byKind    map[Kind][]*manifest.Resource
	byName    map[Kind]*match.Namespaced[*manifest.Resource]
}

func (l *layer) ofKind(kind Kind) []*manifest.Resource {
	if l.byKind == nil {
		l.byKind, l.byName = map[Kind][]*manifest.Resource{}, map[Kind]*match.Namespaced[*manifest.Resource]{}
		for _, r := range l.set.All() {
			kind := KindOf(r)
			l.byKind[kind] = append(l.byKind[kind], r)
		}
	}
	return l.byKind[kind]
}

func (l *layer) names(kind Kind) *match.Namespaced[*manifest.Resource] {
	if resources := l.ofKind(kind); l.byName[kind] == nil {
		l.byName[kind] = &match.Namespaced[*manifest.Resource]{}
		for _, r := range resources {
			l.byName[kind].Add(r.Namespace(), match.Labels{"name": r.Name()}, r)
		}
	}
	return l.byName[kind]
}

func (l *layer) named(kind Kind, namespace, name string) []*manifest.Resource {
	return slices.DeleteFunc(l.names(kind).SelectedBy(namespace, match.Labels{"name": name}), (*manifest.Resource).LocalConfig)
}

// hidden reports whether a layer before the given one holds a resource of r's name.
func (m *Mesh) hidden(r *manifest.Resource, own int) bool {
	return slices.ContainsFunc(m.layers[:own], func(l *layer) bool { return len(l.named(KindOf(r), r.Namespace(), r.Name())) > 0 })
}

// InInput reports whether r is part of the input. A function may edit no other.
func (m *Mesh) InInput(r *manifest.Resource) bool { return m.sources.Input.Holds(r) }

// Input returns every resource of the input, local config included, and parses none.
func (m *Mesh) Input() []*manifest.Resource { return m.sources.Input.All() }

// List returns the resources of the kinds as they will be once the input is applied: the input's, then those that only
// the cluster has. It leaves out local config, and parses nothing.
func (m *Mesh) List(kinds ...Kind) []*manifest.Resource {
	var found []*manifest.Resource
	for i, l := range m.layers {
		for _, kind := range kinds {
			for _, r := range l.ofKind(kind) {
				if !r.LocalConfig() && !m.hidden(r, i) {
					found = append(found, r)
				}
			}
		}
	}
	return found
}

// Select is List, with the resources parsed on all cores.
func (m *Mesh) Select(kinds ...Kind) []*manifest.Resource {
	found := m.List(kinds...)
	for _, l := range m.layers {
		l.set.Parse(slices.DeleteFunc(slices.Clone(found), func(r *manifest.Resource) bool { return !l.set.Holds(r) }))
	}
	return found
}

// Named returns the resources of this name that may be in the namespace, or for "" in any: the input's, or else the cluster's.
// There are several if the input has duplicates.
func (m *Mesh) Named(kind Kind, namespace, name string) []*manifest.Resource {
	for _, l := range m.layers {
		if found := l.named(kind, namespace, name); len(found) > 0 {
			return found
		}
	}
	return nil
}

// SnapshotLists reports whether the cluster snapshot holds the kind, which is then taken to hold all of that kind.
func (m *Mesh) SnapshotLists(kind Kind) bool {
	return slices.ContainsFunc(m.layers, func(l *layer) bool { return l.set == m.sources.Live && len(l.ofKind(kind)) > 0 })
}

// Absence is what the input has in place of a resource that something names. It is empty if the resource is there.
type Absence struct {
	// Namesake has the name in another namespace, Near has nearly that name, and Other is any of the kind in that namespace.
	Namesake, Near, Other *manifest.Resource
	// Proven is true if nothing outside the input is likely to supply the resource.
	Proven bool
}

// mostNames bounds the names that one is compared with.
const mostNames = 200

// Absent looks for what a reference may have been meant for. In a cluster that is known to be partial, only a misspelling counts.
func (m *Mesh) Absent(kind Kind, namespace, name string) Absence {
	var absent Absence
	if len(m.Named(kind, namespace, name)) > 0 {
		return absent
	}
	byName := map[string]*manifest.Resource{}
	for _, l := range m.layers {
		for r := range l.names(kind).In(namespace) {
			if len(byName) == mostNames {
				break
			}
			byName[r.Name()], absent.Other = r, cmp.Or(absent.Other, r)
		}
	}
	absent.Near = byName[spell.Nearest(name, slices.Sorted(maps.Keys(byName)))]
	if m.IsPartial() {
		return Absence{Near: absent.Near}
	}
	if namesakes := m.Named(kind, "", name); len(namesakes) > 0 && absent.Near == nil {
		absent.Namesake = namesakes[0]
	}
	owned := m.Owns(namespace)
	if kind == IstioGateway || kind == KubernetesGateway {
		owned = m.OwnsGateways() && (absent.Other != nil || m.runsPodsIn(namespace))
	}
	absent.Proven = m.IsWhole() && !m.PodsAreGenerated(namespace) && (owned || cmp.Or(absent.Near, absent.Namesake) != nil)
	return absent
}
