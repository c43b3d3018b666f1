package istio

import (
	"cmp"
	"fmt"
	"slices"

	listener "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	route "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	"google.golang.org/protobuf/types/known/anypb"
	networking "istio.io/api/networking/v1alpha3"

	"meshpatch.dev/meshpatch/internal/testing/proxymodel"
)

const routerFilter = "envoy.filters.http.router"

// namedFilter is an HTTP, network or listener filter.
type namedFilter interface {
	GetName() string
	GetTypedConfig() *anypb.Any
}

// entryHolder is a route table, a virtual host or a route.
type entryHolder interface {
	GetName() string
	GetTypedPerFilterConfig() map[string]*anypb.Any
}

func filterNames[Filter namedFilter](filters []Filter) []string {
	var names []string
	for _, filter := range filters {
		names = append(names, filter.GetName())
	}
	return names
}

func insertedNames(objects []proxymodel.EnvoyFilter) []string {
	var names []string
	for _, object := range objects {
		for _, patch := range object.Spec.GetConfigPatches() {
			names = append(names, patch.GetPatch().GetValue().GetFields()["name"].GetStringValue())
		}
	}
	return names
}

// chainsOf lists the generated chains of the kind that a patch applies to, and gives the filter that it anchors on.
func chainsOf(config *generated, patch *configPatch) (chains [][]string, anchor string) {
	match := patch.GetMatch().GetListener()
	switch patch.GetApplyTo() {
	case networking.EnvoyFilter_HTTP_FILTER:
		for _, manager := range config.Managers {
			chains = append(chains, httpFilters(manager))
		}
		return chains, match.GetFilterChain().GetFilter().GetSubFilter().GetName()
	case networking.EnvoyFilter_LISTENER_FILTER:
		for _, each := range config.Listeners {
			chains = append(chains, filterNames(each.GetListenerFilters()))
		}
		return chains, match.GetListenerFilter()
	}
	for _, each := range config.Listeners {
		for _, chain := range append([]*listener.FilterChain{each.GetDefaultFilterChain()}, each.GetFilterChains()...) {
			chains = append(chains, filterNames(chain.GetFilters()))
		}
	}
	return chains, match.GetFilterChain().GetFilter().GetName()
}

// checkPlace demands a chain in which only other patches' filters lie between the filter and where it was put.
func checkPlace(config *generated, patch *configPatch, filter namedFilter, inserted []string) error {
	chains, anchor := chainsOf(config, patch)
	name, operation := filter.GetName(), patch.GetPatch().GetOperation()
	reaches := func(neighbours []string) bool {
		for _, next := range neighbours {
			if next == anchor || !slices.Contains(inserted, next) {
				return next == anchor
			}
		}
		return anchor == ""
	}
	if operation == networking.EnvoyFilter_Patch_INSERT_FIRST || operation == networking.EnvoyFilter_Patch_ADD {
		anchor = ""
	}
	forward := operation == networking.EnvoyFilter_Patch_ADD || (operation == networking.EnvoyFilter_Patch_INSERT_AFTER) == (anchor == "")
	fault := fmt.Errorf("no chain has %s", name)
	for _, chain := range chains {
		if patch.GetApplyTo() == networking.EnvoyFilter_HTTP_FILTER && slices.Contains(chain[:len(chain)-1], routerFilter) {
			return fmt.Errorf("the router is not last in %v", chain)
		}
		for at := range chain {
			if chain[at] != name {
				continue
			}
			neighbours := chain[at+1:]
			if !forward {
				neighbours = slices.Clone(chain[:at])
				slices.Reverse(neighbours)
			}
			if operation == networking.EnvoyFilter_Patch_REPLACE || reaches(neighbours) {
				return nil
			}
			fault = fmt.Errorf("%s %q left %s elsewhere in %v", operation, anchor, name, chain)
		}
	}
	return fault
}

// checkEntries demands each entry on the route, host or table that the patch names, under the name of a filter.
func checkEntries(config *generated, patch *configPatch, value entryHolder, inserted []string) error {
	holders := holdersOf(config, patch.GetMatch().GetRouteConfiguration().GetVhost(), value)
	for key, entry := range value.GetTypedPerFilterConfig() {
		if !slices.ContainsFunc(holders, func(h entryHolder) bool { return h.GetTypedPerFilterConfig()[key].GetTypeUrl() == entry.GetTypeUrl() }) {
			return fmt.Errorf("the entry %s is not where the patch puts it", key)
		}
		chains, _ := chainsOf(config, &configPatch{ApplyTo: networking.EnvoyFilter_HTTP_FILTER})
		if !slices.Contains(slices.Concat(append(chains, inserted)...), key) {
			return fmt.Errorf("no filter is named %s", key)
		}
	}
	return nil
}

func holdersOf(config *generated, match *networking.EnvoyFilter_RouteConfigurationMatch_VirtualHostMatch, value entryHolder) []entryHolder {
	var tables, hosts, routes []entryHolder
	for _, table := range config.Routes {
		tables = append(tables, table)
		for _, host := range table.GetVirtualHosts() {
			if match.GetName() != "" && match.GetName() != host.GetName() {
				continue
			}
			hosts = append(hosts, host)
			for _, each := range host.GetRoutes() {
				if each.GetName() == cmp.Or(value.GetName(), match.GetRoute().GetName(), each.GetName()) {
					routes = append(routes, each)
				}
			}
		}
	}
	switch value.(type) {
	case *route.RouteConfiguration:
		return tables
	case *route.VirtualHost:
		return hosts
	}
	return routes
}
