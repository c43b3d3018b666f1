package envoyfilter

import (
	"cmp"
	"maps"
	"slices"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// Level is how specific a per-route config is. Envoy prefers the highest.
type Level int

// The levels at which typed_per_filter_config can stand.
const (
	RouteTableLevel Level = iota + 1
	VirtualHostLevel
	RouteLevel
	WeightedClusterLevel
)

var levels = map[string]Level{
	envoy.RouteConfiguration: RouteTableLevel, envoy.VirtualHost: VirtualHostLevel, envoy.Route: RouteLevel,
	"envoy.config.route.v3.WeightedCluster.ClusterWeight": WeightedClusterLevel,
}

// RouteObjectTypes lists the messages that can hold per-route configs.
var RouteObjectTypes = slices.Collect(maps.Keys(levels))

// Origin says how a RouteObject gets into the route table.
type Origin int

const (
	// MergedIntoMatch is the value of a MERGE, which stands for whatever the patch matches.
	MergedIntoMatch Origin = iota
	// AddedByPatch is in what a patch adds, which istiod does after it has merged at that level and below.
	AddedByPatch
	// NestedInValue is elsewhere in a MERGE or a REPLACE, where later merges may reach it.
	NestedInValue
)

// RouteObject is a route table, virtual host, route or weighted cluster in a patch's value.
type RouteObject struct {
	Patch   *Patch
	Object  *envoy.Object
	Level   Level
	Origin  Origin
	Configs []*PerRouteConfig
}

// PerRouteConfig is one key of a typed_per_filter_config.
type PerRouteConfig struct {
	*RouteObject
	Key            string
	KeyNode, Value *node.Node
	// Family is the canonical name of the filter whose type it has, or "".
	Family string
	// Config has the fields that the filter reads. It is nil for a FilterConfig that only switches the filter.
	Config *node.Node
	// SwitchedOff is true for a FilterConfig with "disabled".
	SwitchedOff bool
}

// Names of the field that holds per-route configs, and of the message that may wrap one.
const (
	PerRouteField    = "typed_per_filter_config"
	FilterConfigType = "envoy.config.route.v3.FilterConfig"
)

// RouteObjects reads the patch's value as it is now.
func (p *Patch) RouteObjects() []*RouteObject {
	var objects []*RouteObject
	p.Walk(func(o *envoy.Object) {
		if levels[o.Message] == 0 {
			return
		}
		r := &RouteObject{Patch: p, Object: o, Level: levels[o.Message], Origin: AddedByPatch}
		switch {
		case p.Merges() && o.Parent == nil:
			r.Origin = MergedIntoMatch
		case p.PatchesRoutes() && (p.Merges() || p.Operation() == "REPLACE"):
			r.Origin = NestedInValue
		}
		for key, value := range node.Fields(r.ConfigMap()) {
			r.Configs = append(r.Configs, r.ReadConfig(key, value))
		}
		objects = append(objects, r)
	})
	return objects
}

// RouteConfigs lists the configs of all the patch's RouteObjects.
func (p *Patch) RouteConfigs() []*PerRouteConfig {
	return lists.FlatMap(p.RouteObjects(), func(r *RouteObject) []*PerRouteConfig { return r.Configs })
}

// PerRouteConfigs returns the per-route configs of the patches under one key.
func PerRouteConfigs(patches []*Patch, key string) []*PerRouteConfig {
	return lists.Filter(lists.FlatMap(patches, (*Patch).RouteConfigs), func(c *PerRouteConfig) bool { return c.Key == key })
}

// KeyReaches gives the minors on which the filter of a name and a family reads the per-route configs under a key.
func KeyReaches(key, name, family string) (minors istio.Set) {
	if key == name {
		minors = ^istio.KeyIsCanonicalName.Set
	}
	switch family {
	case key:
		minors |= ^istio.KeyIsFilterName.Set
	case envoy.Canonical(envoy.HTTPFilter, key):
		minors |= istio.OldNamesAsKeys.Set
	}
	return minors
}

// ConfigMap returns typed_per_filter_config.
func (r *RouteObject) ConfigMap() *node.Node { return envoy.Get(r.Object.Node, PerRouteField) }

// ReadConfig reads one entry of ConfigMap.
func (r *RouteObject) ReadConfig(key string, value *node.Node) *PerRouteConfig {
	c := &PerRouteConfig{RouteObject: r, Key: key, KeyNode: node.Key(r.ConfigMap(), key), Value: value}
	packed := envoy.Unpack(value)
	if packed.Name == FilterConfigType {
		if c.SwitchedOff = envoy.IsTrue(packed.Body, "disabled"); c.SwitchedOff {
			return c
		}
		packed = envoy.Unpack(node.Get(packed.Body, "config"))
	}
	if c.Family = envoy.Family(packed.Name); packed.Name != "" {
		c.Config = cmp.Or(packed.Body, node.Map())
	}
	return c
}

// Metadata gives a route's metadata in one namespace.
func (r *RouteObject) Metadata(namespace string) *node.Node {
	if r.Level != RouteLevel {
		return nil
	}
	return node.Get(envoy.Get(r.Object.Node, "metadata", "filter_metadata"), namespace)
}

// Inside reports whether r is other, or is nested in it.
func (r *RouteObject) Inside(other *RouteObject) bool {
	for o := r.Object; o != nil; o = o.Parent {
		if o.Node == other.Object.Node {
			return true
		}
	}
	return false
}

// Meets reports whether the configs of both may apply to one request.
func (r *RouteObject) Meets(other *RouteObject) bool {
	if r.Patch == other.Patch {
		return r.Inside(other) || other.Inside(r)
	}
	return r.Patch.Meets(other.Patch.Scope) && r.OpenTo(other) && other.OpenTo(r)
}

// OpenTo reports whether other's configs can reach the routes of r, which istiod may add after it has merged other.
func (r *RouteObject) OpenTo(other *RouteObject) bool {
	return r.Origin != AddedByPatch || other.Origin != AddedByPatch && other.Level < levels[r.Patch.Message()]
}

// Covers reports whether r's configs apply to every request that other's do.
func (r *RouteObject) Covers(other *RouteObject) bool {
	if r.Patch == other.Patch {
		return other.Inside(r)
	}
	return r.Origin == MergedIntoMatch && r.Meets(other) && r.Patch.Covers(other.Patch.Scope)
}

// Replaces reports whether, on a route that both reach, r's config for a key overwrites other's.
func (r *RouteObject) Replaces(other *RouteObject) bool {
	return r.Level == other.Level && r.Origin == MergedIntoMatch && other.Origin == MergedIntoMatch && other.Patch.Before(r.Patch)
}
