// Package perroute makes each per-route config reach the filters that it was written for, through other keys or a Lua dispatcher.
package perroute

import (
	"sync"

	"meshpatch.dev/meshpatch/functions/targetistio/internal/rewrite"
	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
)

// group is the per-route entries of one family that bear on each other: they share a route or a filter.
type group struct {
	job    *rewrite.Job
	chains chains
	family string
	// objects has also the routes that patches add, which merges miss, and for Lua those with metadata that flags would replace.
	objects []*routeObject
	entries []*entry
	near    *envoyfilter.Index[*routeObject]
}

// PortKeys makes every per-route entry reach, on the target, the filters that it was written for.
func PortKeys(j *rewrite.Job) {
	objects := readRouteObjects(j)
	if len(objects) == 0 {
		return
	}
	c := chains{j.EnvoyFilters.Chains(), envoyfilter.Indexes[*routeObject]{}, sync.OnceValue(func() map[string][]string { return readRouteActions(j.Mesh) })}
	var families []string
	for _, h := range objects {
		for _, e := range h.entries {
			if named := c.Named(e.Key, h.patch.Scope); e.Config == nil && len(named) > 0 {
				e.Family = named[0].Family
			} else if e.Config == nil && envoy.ConfigOf(e.Key) != "" {
				e.Family = e.Key
			}
			if e.Family != "" {
				families = append(families, e.Family)
			}
		}
	}
	c.checkOwnMetadata(objects)
	c.checkFlagsSurvive(objects)
	c.checkRedirectsCovered(objects)
	c.checkEntryTypes(objects)
	for _, family := range lists.Distinct(families) {
		for _, g := range groups(j, family, objects, c) {
			g.port()
		}
	}
	for _, own := range lists.GroupBy(objects, func(h *routeObject) rewrite.Patch { return h.patch }) {
		writeKeys(own[0].patch, own)
	}
}

func groups(j *rewrite.Job, family string, objects []*routeObject, c chains) []*group {
	members := lists.Filter(objects, func(h *routeObject) bool {
		return len(h.entriesOf(family)) > 0 || h.Level == envoyfilter.RouteLevel && h.Origin == envoyfilter.AddedByPatch || family == envoy.LuaFilter && h.Metadata(family) != nil
	})
	near, sharing := indexOf(members), map[*envoyfilter.HTTPFilter][]*routeObject{}
	instancesOf := map[*routeObject][]*envoyfilter.HTTPFilter{}
	for _, h := range members {
		if len(h.entriesOf(family)) > 0 {
			instancesOf[h] = c.OfFamily(family, h.patch.Scope)
		}
		for _, i := range instancesOf[h] {
			sharing[i] = append(sharing[i], h)
		}
	}
	var groups []*group
	for _, linked := range rewrite.Connected(members, func(h *routeObject) []*routeObject {
		neighbours := lists.Filter(near.Meeting(h.patch.Scope), h.meets)
		for _, i := range instancesOf[h] {
			neighbours = append(neighbours, sharing[i]...)
			delete(sharing, i)
		}
		return neighbours
	}) {
		if entries := entriesIn(linked, family); len(entries) > 0 {
			groups = append(groups, &group{job: j, chains: c, family: family, objects: linked, entries: entries, near: near})
		}
	}
	return groups
}

func (h *routeObject) entriesOf(family string) []*entry {
	return lists.Filter(h.entries, func(e *entry) bool { return e.Family == family })
}

func entriesIn(objects []*routeObject, family string) []*entry {
	return lists.FlatMap(objects, func(h *routeObject) []*entry { return h.entriesOf(family) })
}

// instances lists the filters of the family that may be on a route object's workloads.
func (g *group) instances(h *routeObject) []*envoyfilter.HTTPFilter {
	return g.chains.OfFamily(g.family, h.patch.Scope)
}

func (g *group) allInstances() []*envoyfilter.HTTPFilter {
	return lists.Unique(lists.FlatMap(g.entries, func(e *entry) []*envoyfilter.HTTPFilter { return g.instances(e.in) }))
}

// meeting lists the objects that may share a request with h, h among them.
func (g *group) meeting(h *routeObject) []*routeObject {
	return lists.Filter(g.near.Meeting(h.patch.Scope), h.meets)
}

// under lists the entries of the objects that have one key.
func (g *group) under(key string, objects []*routeObject) []*entry {
	return lists.Filter(entriesIn(objects, g.family), func(e *entry) bool { return e.Key == key })
}

func (g *group) isLua() bool { return g.family == envoy.LuaFilter }
