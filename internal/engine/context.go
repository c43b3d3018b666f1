package engine

import (
	"bytes"
	"maps"
	"slices"
	"strings"
	"unicode"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/policy"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/source/unit"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// clusterContext is the resources that a cluster's units have as context, indexed so that each unit reads only what can bear on it.
type clusterContext struct {
	all  *manifest.Set
	mesh *mesh.Mesh
	// forEdit is true for a run, in which a function may ask for every route of a gateway.
	forEdit bool
	// meshWide holds the namespaces of the control planes, gateways and extension providers, and "".
	meshWide    []string
	byNamespace map[string][]*manifest.Resource
}

func newContext(all *manifest.Set, forEdit bool) clusterContext {
	c := clusterContext{all: all, forEdit: forEdit, byNamespace: map[string][]*manifest.Resource{}}
	c.mesh = mesh.Of(c.all)
	c.meshWide = append(installedIn(c.mesh), "")
	for _, r := range all.All() {
		switch key := unit.KeyOf(r); {
		case mesh.KindOf(r) == mesh.NamespaceKind:
			c.byNamespace[key.Name] = append(c.byNamespace[key.Name], r)
		case mesh.KindOf(r) == mesh.ServiceEntry || mesh.KindOf(r) == mesh.IstioGateway || opensListeners(r):
			c.byNamespace[""] = append(c.byNamespace[""], r)
		case key.Group != "rbac.authorization.k8s.io":
			c.byNamespace[key.Namespace] = append(c.byNamespace[key.Namespace], r)
		}
	}
	for _, config := range c.mesh.Configs() {
		c.meshWide = append(c.meshWide, c.namedIn([]byte(node.JSON(config.Get("extensionProviders"))))...)
	}
	return c
}

// installedIn returns the root namespaces, and those of the control planes and gateways.
func installedIn(m *mesh.Mesh) []string {
	namespaces := slices.Clone(m.RootNamespaces())
	for _, plane := range m.Installs() {
		namespaces = append(namespaces, plane.Namespace)
	}
	for _, gateway := range m.Gateways() {
		namespaces = append(namespaces, gateway.Namespace)
	}
	return namespaces
}

// opensListeners reports whether a resource has TCP or TLS routes, without which a gateway has no filter chain for such a server.
func opensListeners(r *manifest.Resource) bool {
	return r.Is(mesh.KubernetesGateway.Group, "TCPRoute") || r.Is(mesh.KubernetesGateway.Group, "TLSRoute") ||
		mesh.KindOf(r) == mesh.VirtualService && (r.Mentions("tcp") || r.Mentions("tls"))
}

// namedIn returns the context's namespaces that are a word of a text.
// However a resource refers to another namespace, it has to spell it out.
func (c clusterContext) namedIn(text []byte) []string {
	named := map[string]bool{}
	for word := range bytes.FieldsFuncSeq(text, func(r rune) bool { return r != '-' && !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		if c.byNamespace[string(word)] != nil {
			named[string(word)] = true
		}
	}
	return slices.Collect(maps.Keys(named))
}

// around returns what is in the namespaces that the unit names or that reach the whole mesh. It is nil if the unit itself may reach that far.
func (c clusterContext) around(u *unit.Unit) *manifest.Set {
	// An overlay's own install and gateways are no part of the context.
	meshWide := slices.Concat(c.meshWide, installedIn(mesh.Of(u.Set)))
	namespaces := slices.Clone(meshWide)
	for _, r := range u.Set.All() {
		key := unit.KeyOf(r)
		namespaces = append(namespaces, key.Namespace)
		if mesh.KindOf(r) != mesh.KubernetesGateway && (!strings.HasSuffix(key.Group, ".istio.io") || !slices.Contains(meshWide, key.Namespace)) {
			continue
		}
		selected, bounded := c.reachOf(r)
		if !bounded {
			return nil
		}
		namespaces = append(namespaces, selected...)
	}
	for _, f := range u.Files {
		namespaces = append(namespaces, c.namedIn(f.Data)...)
	}
	return manifest.View(lists.FlatMap(lists.Distinct(namespaces), func(namespace string) []*manifest.Resource { return c.byNamespace[namespace] }))
}

// chainParts are the values of applyTo for which it does not matter what routes and services a proxy has.
var chainParts = []string{"LISTENER", "LISTENER_FILTER", "NETWORK_FILTER", "HTTP_FILTER", "EXTENSION_CONFIG", "BOOTSTRAP"}

// reachOf returns the namespaces of the pods that an EnvoyFilter selects, if it patches only their filter chains.
func (c clusterContext) reachOf(r *manifest.Resource) (namespaces []string, bounded bool) {
	if mesh.KindOf(r) != mesh.EnvoyFilter || c.forEdit {
		return nil, false
	}
	set := manifest.View([]*manifest.Resource{r})
	for _, patch := range envoyfilter.Read(mesh.Of(set), istio.Always).Patches() {
		if !slices.Contains(chainParts, patch.ApplyTo()) {
			return nil, false
		}
	}
	selector := policy.AttachmentOf(c.mesh, r).Selector
	for _, w := range c.mesh.WorkloadsSelectedBy("", selector) {
		namespaces = append(namespaces, w.Namespace)
	}
	// The pods that a wrong selector was meant for may be anywhere. Those of Istio's gateways are always read.
	return namespaces, len(selector) > 0 && (len(namespaces) > 0 || strings.Contains(selector.String(), "istio"))
}
