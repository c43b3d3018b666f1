package istio

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"testing"

	route "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	"google.golang.org/protobuf/proto"

	"meshpatch.dev/meshpatch/e2e/internal/harness"
	"meshpatch.dev/meshpatch/e2e/internal/istiogen"
	"meshpatch.dev/meshpatch/functions/targetistio"
	"meshpatch.dev/meshpatch/internal/testing/edgetest"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
	"meshpatch.dev/meshpatch/internal/testing/luatest"
	"meshpatch.dev/meshpatch/internal/testing/proxymodel"
)

// The seeds start after those of the function's own test.
const firstSeed, targetSeeds = 1000, 150

// modelWorld has the hosts and routes that the generated cases match.
const modelWorld = `apiVersion: networking.istio.io/v1
kind: Gateway
metadata: {name: edge, namespace: web}
spec: {servers: [{hosts: [a.example.com, b.example.com], port: {name: http, number: 80, protocol: HTTP}}]}
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: a, namespace: web}
spec: {hosts: [a.example.com], gateways: [edge], http: ` + modelRoutes + `}
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: b, namespace: web}
spec: {hosts: [b.example.com], gateways: [edge], http: ` + modelRoutes + `}
`

const modelRoutes = `[
  {name: moved, match: [{uri: {prefix: /moved}}], redirect: {uri: /}},
  {name: login, match: [{uri: {prefix: /login}}], route: &route [{destination: {host: backend}}]},
  {name: api, match: [{uri: {prefix: /api}}], route: *route},
  {name: rest, route: *route}]`

// scriptsByRoute has Istio apply the stream for a proxy of one minor, and the model of that minor's Envoy pick the scripts.
func scriptsByRoute(t *testing.T, stream string, proxy istiogen.Proxy, minor int) (map[string][]luatest.Filter, error) {
	t.Helper()
	proxy.Version = proxymodel.Proxy{Minor: minor}.Version()
	config, all := istiogen.Generate(t, stream, proxy), map[string][]luatest.Filter{}
	for _, manager := range config.Managers() {
		for _, table := range config.Routes {
			if table.GetName() != manager.GetRds().GetRouteConfigName() {
				continue
			}
			chains, err := proxymodel.Config{Filters: manager.GetHttpFilters(), Routes: withRouteNames(table)}.Chains(minor)
			if err != nil {
				return nil, err
			}
			maps.Copy(all, chains)
		}
	}
	return all, nil
}

// withRouteNames numbers the unnamed routes, since the model tells routes apart by name.
func withRouteNames(table *route.RouteConfiguration) *route.RouteConfiguration {
	table = proto.CloneOf(table)
	for _, host := range table.GetVirtualHosts() {
		for index, each := range host.GetRoutes() {
			each.Name = cmp.Or(each.GetName(), fmt.Sprint(index))
		}
	}
	return table
}

// firstDifference plays each request down every route, before and after.
func firstDifference(t *testing.T, before, after map[string][]luatest.Filter, requests ...luatest.Message) error {
	t.Helper()
	places := slices.Sorted(maps.Keys(before))
	if len(places) == 0 || !slices.Equal(places, slices.Sorted(maps.Keys(after))) {
		return fmt.Errorf("the routes were %v, and are %v", places, slices.Sorted(maps.Keys(after)))
	}
	var exchanges []luatest.Exchange
	for _, place := range places {
		for _, request := range requests {
			exchanges = append(exchanges, luatest.Exchange{Filters: before[place], Request: request}, luatest.Exchange{Filters: after[place], Request: request})
		}
	}
	outcomes := luatest.RunAll(t, luatest.LuaJIT(harness.Tool(t, "luajit")), exchanges)
	for at := 0; at < len(outcomes); at += 2 {
		if !reflect.DeepEqual(outcomes[at], outcomes[at+1]) {
			return fmt.Errorf("on %s\nbefore: %s\nafter:  %s", places[at/2/len(requests)], outcomes[at], outcomes[at+1])
		}
	}
	return nil
}

// compareOnIstio is Case.Compare with Istio's generator in place of the model's, at both ends of the target.
func compareOnIstio(t *testing.T, c proxymodel.Case, rewritten string) (rejected, changed error) {
	t.Helper()
	gateway := istiogen.Proxy{Gateway: true, Namespace: proxymodel.Gateways[0].Namespace, Labels: proxymodel.Gateways[0].Labels}
	before, err := scriptsByRoute(t, edgetest.Stream(c.Stream, modelWorld), gateway, c.From)
	if err != nil {
		t.Fatalf("the case's own minor rejects it: %v", err)
	}
	for _, minor := range slices.Compact([]int{c.First, c.Last}) {
		after, err := scriptsByRoute(t, edgetest.Stream(rewritten, modelWorld), gateway, minor)
		if err != nil {
			return err, nil
		}
		if err := firstDifference(t, before, after, luatest.Message{}); err != nil {
			return nil, fmt.Errorf("1.%d: %w", minor, err)
		}
	}
	return nil, nil
}

func TestTargetKeepsTheMeaningUnderLuaJIT(t *testing.T) {
	engine, compared, dispatched := luatest.LuaJIT(harness.Tool(t, "luajit")), 0, 0
	for seed := uint64(firstSeed); seed < firstSeed+targetSeeds; seed++ {
		c := proxymodel.Generate(seed)
		result := fntest.Run(t, targetistio.Definition, c.Spec(), c.Stream)
		// That warning says that the meaning changes on redirects.
		if result.Failed() || slices.Contains(result.Codes(), "lua-metadata-on-redirects") {
			continue
		}
		if compared++; slices.Contains(result.Codes(), "lua-dispatcher") {
			dispatched++
		}
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			if err := c.Compare(t, engine, result.Output); err != nil {
				t.Errorf("%q, on the model: %v", c.Spec(), err)
			}
			if rejected, changed := compareOnIstio(t, c, result.Output); rejected != nil || changed != nil {
				t.Errorf("%q, on Istio's generator: rejected: %v; changed: %v", c.Spec(), rejected, changed)
			}
		})
	}
	t.Logf("%d of %d cases compared, %d of them with a dispatcher", compared, targetSeeds, dispatched)
	if compared < targetSeeds*3/4 || dispatched < targetSeeds/10 {
		t.Error("too few cases were compared")
	}
}

func TestTargetMeaningFailsForAPlainRename(t *testing.T) {
	instanceKey := regexp.MustCompile(`(?m)custom\.lua\d:$`)
	for seed := uint64(firstSeed); seed < firstSeed+targetSeeds; seed++ {
		c := proxymodel.Generate(seed)
		c.First, c.Last = 14, 14
		// Everything else has to be right already, so that the rename alone is to blame.
		if result := fntest.Run(t, targetistio.Definition, c.Spec(), c.Stream); result.Failed() ||
			slices.ContainsFunc(result.Codes(), func(code string) bool { return code != "lua-route-key" && code != "lua-dispatcher" }) ||
			len(instanceKey.FindAllString(c.Stream, -1)) != 1 {
			continue
		}
		if rejected, _ := compareOnIstio(t, c, c.Stream); rejected == nil {
			t.Fatalf("seed %d: Istio 1.14 takes a filter's own name as a key", seed)
		}
		if _, changed := compareOnIstio(t, c, instanceKey.ReplaceAllString(c.Stream, proxymodel.LuaName+":")); changed != nil {
			return
		}
	}
	t.Error("no case noticed that the key was only renamed")
}
