package probe

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	route "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"

	"meshpatch.dev/meshpatch/internal/base/lists"
)

// routeConfig is a filter's per-route config, and the requests for one virtual host that get it.
type routeConfig struct {
	config *anypb.Any
	taken  *condition
}

func (t *table) configsFor(name string) (configs []routeConfig) {
	for _, h := range t.hosts {
		own := lists.Map(h.GetRoutes(), func(r *route.Route) *anypb.Any {
			return cmp.Or(r.GetTypedPerFilterConfig()[name], h.GetTypedPerFilterConfig()[name], t.GetTypedPerFilterConfig()[name])
		})
		seen := map[string]bool{}
		for _, config := range own {
			if key := config.GetTypeUrl() + string(config.GetValue()); config != nil && !seen[key] {
				seen[key] = true
				configs = append(configs, routeConfig{config, all(h.picked, h.takesAny(func(i int) bool { return proto.Equal(own[i], config) }))})
			}
		}
	}
	return configs
}

func (s settings) hasPath(part string) bool {
	return slices.ContainsFunc(s, func(each setting) bool { return strings.Contains(each.path, part) })
}

func (plan *Plan) compareOrder(p *pair, added []*filter) {
	old, now := p.before.within(), p.after.within()
	order := orderOf(old.filters, now.filters)
	found := Difference{Stage: OtherFilter, What: filterOrder, ID: fmt.Sprint(order), Item: -1, Words: []string{"priority", "phase", "operation", "name"}}
	moved := now.movedFrom(old)
	for _, f := range moved {
		if f.settings.hasPath(".vm_config") {
			found.hidden = "a Wasm module has changed places with another filter, and the lab runs no module"
		} else if now.hasRouteRules(f) {
			found.hidden = "an RBAC filter has changed places with another, and the lab does not read the rules that routes give it"
		}
	}
	isSame := slices.Equal(order, orderOf(now.filters, old.filters)) && slices.Equal(unchangedOf(old.filters, now.filters), unchangedOf(now.filters, old.filters))
	if isSame && found.hidden == "" {
		return
	}
	if d, isWanted := plan.note(p, always, found); isWanted {
		plan.tryRouteScripts(d, p, moved)
	}
	plan.tryFilters(p, found, slices.Concat(old.filters, added), nil)
}

// tryRouteScripts queues what the scripts that routes give to the filters look for, each on a route that has it.
func (plan *Plan) tryRouteScripts(d *Difference, p *pair, filters []namedFilter) {
	for _, f := range filters {
		tried := map[string]bool{}
		for _, own := range p.after.within().table.configsFor(f.name) {
			given := settingsOf(own.config)
			for _, s := range scriptsIn(given) {
				if tried[given.String()] {
					continue
				}
				for _, variant := range append(s.variants(nil), request{}) {
					if plan.reach(d, p, all(own.taken, p.carriesClaims(variant)), variant) != nil {
						tried[given.String()] = true
					}
				}
			}
		}
	}
}

func (in *inside) hasRouteRules(f namedFilter) bool {
	return f.kind == rbacKind && slices.ContainsFunc(in.table.configsFor(f.name), func(own routeConfig) bool { return settingsOf(own.config).hasPath(".rbac.") })
}

// placeKeys gives each HTTP filter a key that its counterpart on the other side has too, or "" if it decides nothing.
func (in *inside) placeKeys(other *inside) []string {
	return lists.Map(in.named, func(f namedFilter) string {
		switch {
		case in.hasRouteRules(f):
			return "rules by route"
		case f.kind == rbacKind && !decidesByRules(f.filter):
			return ""
		case f.kind != rbacKind && slices.ContainsFunc(other.named, func(twin namedFilter) bool { return twin.identity == f.identity }):
			return f.identity
		}
		return f.kind
	})
}

// movedFrom lists the HTTP filters that have changed places with another since the old side.
func (in *inside) movedFrom(old *inside) (moved []namedFilter) {
	was, is := old.placeKeys(in), in.placeKeys(old)
	isShared := func(key string) bool { return key != "" && slices.Contains(was, key) && slices.Contains(is, key) }
	around := func(keys []string, key string) [2]string {
		at := slices.Index(keys, key)
		side := func(part []string) string {
			return fmt.Sprint(lists.Distinct(lists.Filter(part, func(other string) bool { return other != key && isShared(other) })))
		}
		return [2]string{side(keys[:at]), side(keys[at:])}
	}
	for i, key := range is {
		if !slices.Equal(was, is) && isShared(key) && around(was, key) != around(is, key) {
			moved = append(moved, in.named[i])
		}
	}
	return moved
}
