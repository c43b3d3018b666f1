package proxymodel

import (
	"errors"
	"fmt"
	"slices"

	route "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	hcm "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/known/anypb"

	"meshpatch.dev/meshpatch/internal/testing/luatest"
)

// The first Istio minor whose Envoy has each behaviour.
const (
	metadataOnRedirects = 12
	instanceKeys        = 15 // with default_source_code, and without the script name GLOBAL
	tableEntries        = 17
	wrappedEntries      = 19
	disabledFilters     = 20
	onlyInstanceKeys    = 21
	instanceMetadata    = 27
)

// The names under which Envoy registers the filters that the model runs.
const (
	LuaName   = "envoy.filters.http.lua"
	AuthzName = "envoy.filters.http.ext_authz"
	jwtName   = "envoy.filters.http.jwt_authn"
)

type entries = map[string]*anypb.Any

// lookup is a route's per-filter entries as one Envoy sees them.
type lookup struct {
	minor int
	route *route.Route
	// levels runs from the most specific to the least.
	levels []entries
}

// Chains gives what the Envoy of an Istio minor runs on each route, by "host/route".
// An error means that it rejects the configuration, or that istiod would drop a field of it.
func (c Config) Chains(minor int) (map[string][]luatest.Filter, error) {
	if minor < tableEntries && len(c.Routes.GetTypedPerFilterConfig()) > 0 {
		return nil, errors.New("RouteConfiguration has no typed_per_filter_config yet")
	}
	chains := map[string][]luatest.Filter{}
	for _, host := range c.Routes.GetVirtualHosts() {
		for _, each := range host.GetRoutes() {
			levels := []entries{each.GetTypedPerFilterConfig(), host.GetTypedPerFilterConfig(), c.Routes.GetTypedPerFilterConfig()}
			chain, err := lookup{minor, each, levels}.chain(c.Filters)
			if err != nil {
				return nil, err
			}
			chains[host.GetName()+"/"+each.GetName()] = chain
		}
	}
	return chains, nil
}

func (l lookup) chain(filters []*hcm.HttpFilter) ([]luatest.Filter, error) {
	if err := l.validate(); err != nil {
		return nil, err
	}
	var chain []luatest.Filter
	for _, filter := range filters {
		if filter.GetDisabled() && l.minor < disabledFilters {
			return nil, errors.New("HttpFilter has no disabled yet")
		}
		script, err := l.script(filter)
		if err != nil {
			return nil, fmt.Errorf("filter %s: %w", filter.GetName(), err)
		}
		if script != "" && !l.disabled(filter) {
			chain = append(chain, luatest.Filter{Script: script, Metadata: l.metadata(filter.GetName())})
		}
	}
	return chain, nil
}

func (l lookup) validate() error {
	for _, level := range l.levels {
		for key, entry := range level {
			if l.minor < instanceKeys && !slices.Contains([]string{LuaName, AuthzName, jwtName}, key) {
				return fmt.Errorf("no filter is registered as %q, so all routes are rejected", key)
			}
			if l.minor < wrappedEntries && wrapper(entry) != nil {
				return errors.New("FilterConfig is not implemented yet")
			}
		}
	}
	return nil
}

func wrapper(entry *anypb.Any) *route.FilterConfig {
	wrapped := &route.FilterConfig{}
	if entry.UnmarshalTo(wrapped) != nil {
		return nil
	}
	return wrapped
}

// disabled is decided by the most specific entry under the filter's own name, whatever that entry holds.
func (l lookup) disabled(filter *hcm.HttpFilter) bool {
	for _, level := range l.levels {
		if entry := level[filter.GetName()]; entry != nil {
			return wrapper(entry).GetDisabled()
		}
	}
	return filter.GetDisabled()
}

// configs lists the entries that a filter reads, the most specific first.
func (l lookup) configs(instance, canonical string) []*anypb.Any {
	if l.minor < instanceKeys {
		return l.under(canonical)
	}
	if own := l.under(instance); len(own) > 0 || l.minor >= onlyInstanceKeys {
		return own
	}
	return l.under(canonical)
}

func (l lookup) under(key string) []*anypb.Any {
	var found []*anypb.Any
	for _, level := range l.levels {
		entry := level[key]
		if wrapped := wrapper(entry); wrapped != nil {
			entry = wrapped.GetConfig()
		}
		if entry.GetTypeUrl() != "" {
			found = append(found, entry)
		}
	}
	return found
}

func (l lookup) metadata(instance string) []byte {
	namespaces := l.route.GetMetadata().GetFilterMetadata()
	fields := namespaces[LuaName]
	if own := namespaces[instance]; own != nil && l.minor >= instanceMetadata {
		fields = own
	}
	if fields == nil || l.route.GetRoute() == nil && l.minor < metadataOnRedirects {
		return nil
	}
	return must(protojson.Marshal(fields))
}
