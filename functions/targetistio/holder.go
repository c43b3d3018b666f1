package targetistio

import (
	"meshpatch.dev/meshpatch/internal/envoy"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/istio"
	"meshpatch.dev/meshpatch/internal/node"
)

// level is how specific a per-route entry is. Envoy prefers the highest.
type level int

const (
	tableLevel level = iota + 1
	hostLevel
	routeLevel
	clusterLevel
)

var levels = map[string]level{
	envoy.RouteConfiguration: tableLevel, envoy.VirtualHost: hostLevel, envoy.Route: routeLevel,
	"envoy.config.route.v3.WeightedCluster.ClusterWeight": clusterLevel,
}

// arrival says how a holder gets into the route table.
type arrival int

const (
	// merged is the value of a MERGE, which stands for whatever the patch matches.
	merged arrival = iota
	// created is in what a patch adds, which istiod does after it has merged at that level and below.
	created
	// nested is elsewhere in a MERGE or a REPLACE, where later merges may reach it.
	nested
)

// holder is an object of a patch value that can hold per-route entries.
type holder struct {
	patch   *patch
	object  *envoy.Object
	level   level
	arrival arrival
	entries []*entry
}

// entry is one key of a typed_per_filter_config.
type entry struct {
	*holder
	key            string
	keyNode, value *node.Node
	family         string
	// config has the fields that the filter reads. It is nil for a FilterConfig that only switches the filter.
	config *node.Node
	// switchedOff is true for a FilterConfig with "disabled".
	switchedOff bool
	// written is the minors on which the entry does what it should.
	written istio.Set
	// oldKeys and newKeys are where it goes before and from Istio 1.15.
	oldKeys, newKeys []string
}

const (
	entriesField = "typed_per_filter_config"
	wrapperType  = "envoy.config.route.v3.FilterConfig"
)

func (j *job) readHolders() []*holder {
	var holders []*holder
	for _, p := range j.patches() {
		p.walk(func(o *envoy.Object) {
			if levels[o.Message] == 0 {
				return
			}
			h := &holder{patch: p, object: o, level: levels[o.Message], arrival: created}
			switch {
			case p.merges() && o.Parent == nil:
				h.arrival = merged
			case routeMatches[p.applyTo()] != nil && (p.merges() || p.operation() == "REPLACE"):
				h.arrival = nested
			}
			for key, value := range node.Fields(h.entryMap()) {
				h.entries = append(h.entries, h.readEntry(key, value))
			}
			holders = append(holders, h)
		})
	}
	return holders
}

func (h *holder) entryMap() *node.Node { return envoy.Get(h.object.Node, entriesField) }

func (h *holder) readEntry(key string, value *node.Node) *entry {
	e := &entry{holder: h, key: key, keyNode: node.Key(h.entryMap(), key), value: value, oldKeys: []string{key}, newKeys: []string{key}}
	packed := envoy.Unpack(value)
	if packed.Name == wrapperType {
		if e.switchedOff = node.IsTrue(packed.Body, "disabled"); e.switchedOff {
			return e
		}
		packed = envoy.Unpack(node.Get(packed.Body, "config"))
	}
	if e.family = envoy.Family(packed.Name); packed.Name != "" {
		if e.config = packed.Body; e.config == nil {
			e.config = node.Map()
		}
	}
	return e
}

func (e *entry) report(r rule, format string, args ...any) *fn.Finding {
	return e.patch.report(r, e.keyNode, format, args...)
}

// mute keeps the API check off a FilterConfig that a refusal has explained.
func (e *entry) mute() {
	if e.config == nil {
		node.Walk(e.value, func(n *node.Node) { e.patch.job.refused[n] = true })
	}
}

// metadata gives the route's metadata in one namespace.
func (h *holder) metadata(namespace string) *node.Node {
	if h.level != routeLevel {
		return nil
	}
	return node.Get(envoy.Get(h.object.Node, "metadata", "filter_metadata"), namespace)
}

func (h *holder) inside(other *holder) bool {
	for o := h.object; o != nil; o = o.Parent {
		if o.Node == other.object.Node {
			return true
		}
	}
	return false
}

// meets reports whether the entries of both may apply to one request.
func (h *holder) meets(other *holder) bool {
	if h.patch == other.patch {
		return h.inside(other) || other.inside(h)
	}
	return h.patch.meets(other.patch.scope) && h.openTo(other) && other.openTo(h)
}

func (h *holder) openTo(other *holder) bool {
	return h.arrival != created || other.arrival != created && other.level < levels[envoy.ValueTypes[h.patch.applyTo()]]
}

// covers reports whether h's entries apply to every request that other's do.
func (h *holder) covers(other *holder) bool {
	if h.patch == other.patch {
		return other.inside(h)
	}
	return h.arrival == merged && h.meets(other) && h.patch.covers(other.patch.scope)
}

// replaces reports whether, on a route that both reach, h's entry for a key overwrites other's.
func (h *holder) replaces(other *holder) bool {
	return h.level == other.level && h.arrival == merged && other.arrival == merged && other.patch.position().before(h.patch.position())
}
