package proxymodel

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"testing"

	route "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"

	"meshpatch.dev/meshpatch/internal/testing/luatest"
)

// Gateways are the workloads of every Case. Only the root namespace reaches the second.
var Gateways = []Proxy{
	{Namespace: "web", Labels: map[string]string{"app": "edge"}},
	{Namespace: "web", Labels: map[string]string{"app": "other"}},
}

var hostNames = []string{"a.example.com:80", "b.example.com:80"}

// ErrRejected marks a difference that Envoy would at least report.
var ErrRejected = errors.New("rejected")

// Routes is the route table of every Case before it is patched.
func Routes() *route.RouteConfiguration {
	table := &route.RouteConfiguration{}
	for _, name := range hostNames {
		table.VirtualHosts = append(table.VirtualHosts, Host(name, []string{"login", "api", "rest"}, []string{"moved"}))
	}
	return table
}

// Spec is the config of TargetIstio for the case. Half of the cases that can do without "from" leave it out.
func (c Case) Spec() string {
	spec := fmt.Sprintf("version: 1.%d", c.First)
	if c.Last != c.First {
		spec += fmt.Sprintf("-1.%d", c.Last)
	}
	if !c.Inferable || c.Seed%2 == 0 {
		spec += fmt.Sprintf("\nfrom: 1.%d", c.From)
	}
	return spec
}

// Proxies lists every gateway, in both orders of creation, on each generation in the case's target.
func (c Case) Proxies() []Proxy {
	var proxies []Proxy
	for _, minor := range generations {
		for _, proxy := range Gateways {
			for _, proxy.Reversed = range []bool{false, true} {
				if proxy.Minor = minor; c.First <= minor && minor <= c.Last {
					proxies = append(proxies, proxy)
				}
			}
		}
	}
	return proxies
}

// Compare sends a request down every route of every proxy, through the case's stream on its own minor and through
// the rewritten one on the target. It returns the first difference.
func (c Case) Compare(t testing.TB, engine luatest.Engine, rewritten string) error {
	t.Helper()
	var places []string
	var exchanges []luatest.Exchange
	seen := map[string]bool{}
	for _, proxy := range c.Proxies() {
		source := proxy
		source.Minor = c.From
		before, err := chainsOf(c.Stream, source)
		if err != nil {
			t.Fatalf("seed %d made a stream that its own minor rejects: %v", c.Seed, err)
		}
		after, err := chainsOf(rewritten, proxy)
		if err != nil {
			return fmt.Errorf("%w by %+v: %w", ErrRejected, proxy, err)
		}
		for _, name := range slices.Sorted(maps.Keys(before)) {
			if pair := fmt.Sprintf("%q %q", before[name], after[name]); !seen[pair] {
				seen[pair] = true
				places = append(places, fmt.Sprintf("%s of %+v", name, proxy))
				exchanges = append(exchanges, luatest.Exchange{Filters: before[name]}, luatest.Exchange{Filters: after[name]})
			}
		}
	}
	outcomes := luatest.RunAll(t, engine, exchanges)
	for index, place := range places {
		if before, after := outcomes[2*index], outcomes[2*index+1]; !reflect.DeepEqual(before, after) {
			return fmt.Errorf("on %s\nbefore: %s\nafter:  %s", place, before, after)
		}
	}
	return nil
}

func chainsOf(stream string, proxy Proxy) (map[string][]luatest.Filter, error) {
	config, err := Build(stream, proxy, Routes())
	if err != nil {
		return nil, err
	}
	return config.Chains(proxy.Minor)
}
