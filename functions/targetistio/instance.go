package targetistio

import (
	"slices"

	"meshpatch.dev/meshpatch/internal/envoy"
	"meshpatch.dev/meshpatch/internal/istio"
	"meshpatch.dev/meshpatch/internal/manifest"
	"meshpatch.dev/meshpatch/internal/node"
)

// instance is one HTTP filter in a chain.
type instance struct {
	name string
	// family is the canonical name of its type, or "" if that is unknown.
	family string
	scope  scope
	// patch is nil for a filter that Istio generates, and origin then says what for.
	patch  *patch
	origin string
	// renamedBy is the MERGE that may give it another name. It then stands in the chains under both.
	renamedBy *patch
	// node has the name and the typed_config, whose fields are in config.
	node, config *node.Node
}

func (i *instance) disabled() bool { return node.IsTrue(i.node, "disabled") }

func (i *instance) String() string {
	if i.patch == nil {
		return "Istio's own filter for " + i.origin
	}
	return i.name + " (" + i.patch.where(i.node) + ")"
}

// chains is the HTTP filters that the input puts on its workloads.
type chains struct {
	byName, byFamily indexes[*instance]
	// merged holds, by family, the patches that merge into a filter's config.
	merged indexes[*patch]
	// ownMetadata holds, by filter name, the routes that have metadata under that name.
	ownMetadata indexes[*holder]
}

func (j *job) readChains() chains {
	c := chains{indexes[*instance]{}, indexes[*instance]{}, indexes[*patch]{}, indexes[*holder]{}}
	for _, p := range j.patches() {
		p.walk(func(o *envoy.Object) {
			if o.Message != envoy.HTTPFilter && (o.Parent != nil || p.applyTo() != "EXTENSION_CONFIG") {
				return
			}
			packed := envoy.Unpack(envoy.Get(o.Node, "typed_config"))
			i := &instance{name: node.Text(o.Node, "name"), family: envoy.Family(packed.Name), scope: p.scope, patch: p, node: o.Node, config: packed.Body}
			if isBare(p, o) && envoy.ConfigOf(i.name) != "" {
				i.family = i.name
			}
			c.byName.add(i.name, i.scope, i)
			switch {
			case o.Parent == nil && p.merges():
				c.merged.add(i.family, p.scope, p)
			case !p.generated():
				// What meshpatch generates is meant for every route, so no entry is written for it.
				c.byFamily.add(i.family, i.scope, i)
			}
		})
	}
	for _, p := range j.patches() {
		c.addRenamed(p)
	}
	return c
}

func (c chains) addRenamed(p *patch) {
	name := node.Text(p.value(), "name")
	if p.applyTo() != "HTTP_FILTER" || !p.merges() || name == "" || envoy.Canonical(envoy.HTTPFilter, name) == p.canonicalAnchor() {
		return
	}
	for _, filters := range c.byFamily {
		for _, i := range filters.meeting(p.scope) {
			if i.name != name && (p.anchor() == nil || i.name == p.anchor().Value) {
				i.renamedBy = p
				alias := *i
				alias.name = name
				filters.add(i.scope, &alias)
			}
		}
	}
}

// istioFilters gives the filters that Istio can add under their canonical names, each with the kind that calls for it.
var istioFilters = map[string]string{
	envoy.ExtAuthzFilter: "AuthorizationPolicy", envoy.RBACFilter: "AuthorizationPolicy", envoy.JWTFilter: "RequestAuthentication",
	"envoy.filters.http.cors": "", "envoy.filters.http.fault": "", "envoy.filters.http.grpc_stats": "", envoy.Router: "",
	"envoy.filters.http.grpc_web": "Service", "envoy.filters.http.stateful_session": "Service",
}

func istioMayAdd(family string) bool {
	_, may := istioFilters[family]
	return may
}

// addIstioFilters adds the filters of a family that Istio generates always, or for a policy in the input.
func (c chains) addIstioFilters(j *job, family string) {
	add := func(origin string, s scope) {
		c.byFamily.add(family, s, &instance{name: family, family: family, scope: s, origin: origin})
	}
	kind, may := istioFilters[family]
	if may && kind == "" {
		add("every chain", scope{minors: istio.Always})
	}
	for _, set := range slices.DeleteFunc([]*manifest.Set{j.Set, j.Live}, func(s *manifest.Set) bool { return s == nil }) {
		for _, r := range set.Select("security.istio.io", kind) {
			if family != envoy.ExtAuthzFilter || node.Text(r.Root(), "spec", "action") == "CUSTOM" {
				add(r.String(), j.workloads(r, node.Get(r.Root(), "spec", "selector", "matchLabels")))
			}
		}
	}
}
