package targetistio

import (
	"maps"
	"slices"

	"meshpatch.dev/meshpatch/internal/envoy"
)

// group is the per-route entries of one family that bear on each other: they share a route or a filter.
type group struct {
	job    *job
	chains chains
	family string
	// holders has also the routes that patches add, which merges miss, and for Lua those with metadata that flags would replace.
	holders []*holder
	entries []*entry
	near    *index[*holder]
}

// portRouteEntries makes every per-route entry reach, on the target, the filters that it was written for.
func portRouteEntries(j *job) {
	holders := j.readHolders()
	if len(holders) == 0 {
		return
	}
	c := j.readChains()
	families := map[string]bool{}
	for _, h := range holders {
		for _, e := range h.entries {
			if named := c.byName[e.key].meeting(h.patch.scope); e.config == nil && len(named) > 0 {
				e.family = named[0].family
			} else if e.config == nil && envoy.ConfigOf(e.key) != "" {
				e.family = e.key
			}
			families[e.family] = true
		}
	}
	c.checkOwnMetadata(holders)
	c.checkFlagsSurvive(holders)
	c.checkRedirectsCovered(holders)
	c.checkEntryTypes(holders)
	for _, family := range slices.Sorted(maps.Keys(families)) {
		if family == "" {
			continue
		}
		c.addIstioFilters(j, family)
		for _, g := range j.groups(family, holders, c) {
			g.port()
		}
	}
	writeKeys(holders)
}

func (j *job) groups(family string, holders []*holder, c chains) []*group {
	near, sharing := &index[*holder]{}, map[*instance][]*holder{}
	members := keep(holders, func(h *holder) bool {
		return len(h.entriesOf(family)) > 0 || h.level == routeLevel && h.arrival == created || family == envoy.LuaFilter && h.metadata(family) != nil
	})
	instancesOf := map[*holder][]*instance{}
	for _, h := range members {
		near.add(h.patch.scope, h)
		if len(h.entriesOf(family)) > 0 {
			instancesOf[h] = c.byFamily[family].meeting(h.patch.scope)
		}
		for _, i := range instancesOf[h] {
			sharing[i] = append(sharing[i], h)
		}
	}
	var groups []*group
	for _, linked := range connected(members, func(h *holder) []*holder {
		neighbours := keep(near.meeting(h.patch.scope), h.meets)
		for _, i := range instancesOf[h] {
			neighbours = append(neighbours, sharing[i]...)
			delete(sharing, i)
		}
		return neighbours
	}) {
		g := &group{job: j, chains: c, family: family, holders: linked, near: near}
		for _, h := range linked {
			g.entries = append(g.entries, h.entriesOf(family)...)
		}
		if len(g.entries) > 0 {
			groups = append(groups, g)
		}
	}
	return groups
}

func (h *holder) entriesOf(family string) []*entry {
	return keep(h.entries, func(e *entry) bool { return e.family == family })
}

// instances lists the filters of the family that may be on a holder's workloads.
func (g *group) instances(h *holder) []*instance {
	return g.chains.byFamily[g.family].meeting(h.patch.scope)
}

func (g *group) allInstances() []*instance {
	var all []*instance
	seen := map[*instance]bool{}
	for _, e := range g.entries {
		for _, i := range g.instances(e.holder) {
			if !seen[i] {
				seen[i], all = true, append(all, i)
			}
		}
	}
	return all
}

// meeting lists the holders that may share a request with h, h among them.
func (g *group) meeting(h *holder) []*holder { return keep(g.near.meeting(h.patch.scope), h.meets) }

// under lists the entries of the holders that have one key.
func (g *group) under(key string, holders []*holder) []*entry {
	var found []*entry
	for _, h := range holders {
		for _, e := range h.entries {
			if e.key == key && e.family == g.family {
				found = append(found, e)
			}
		}
	}
	return found
}

func (g *group) isLua() bool { return g.family == envoy.LuaFilter }
