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

// onMinor is an input from proxySpec.in, on a proxy of one minor.
type onMinor struct {
	input string
	minor int
}

// generateOn starts the lab once for each minor.
func generateOn(t *testing.T, jobs ...onMinor) map[onMinor]*generated {
	t.Helper()
	inputs, all := map[int][]string{}, map[onMinor]*generated{}
	for _, job := range jobs {
		inputs[job.minor] = append(inputs[job.minor], job.input)
	}
	for minor := range inputs {
		for i, config := range generateAll(t, inputs[minor], "--no-envoy", "--proxy-version", proxymodel.Proxy{Minor: minor}.Version()) {
			all[onMinor{inputs[minor][i], minor}] = config
		}
	}
	return all
}

// scriptsByRoute has the model of a minor's Envoy pick the scripts from what Istio generated.
func scriptsByRoute(config *generated, minor int) (map[string][]luatest.Filter, error) {
	all := map[string][]luatest.Filter{}
	for _, manager := range config.Managers {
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

var modelGateway = proxySpec{Gateway: true, Namespace: proxymodel.Gateways[0].Namespace, Labels: proxymodel.Gateways[0].Labels}

// comparison lists a case on its own minor, then its rewritten stream at each end of the target.
func comparison(t *testing.T, c proxymodel.Case, rewritten string) []onMinor {
	t.Helper()
	jobs := []onMinor{{modelGateway.in(t, edgetest.Stream(c.Stream, modelWorld)), c.From}}
	for _, minor := range slices.Compact([]int{c.First, c.Last}) {
		jobs = append(jobs, onMinor{modelGateway.in(t, edgetest.Stream(rewritten, modelWorld)), minor})
	}
	return jobs
}

// compareOnIstio is Case.Compare with Istio's generator in place of the model's.
func compareOnIstio(t *testing.T, jobs []onMinor, configs map[onMinor]*generated) (rejected, changed error) {
	t.Helper()
	before, err := scriptsByRoute(configs[jobs[0]], jobs[0].minor)
	if err != nil {
		t.Fatalf("the case's own minor rejects it: %v", err)
	}
	for _, job := range jobs[1:] {
		after, err := scriptsByRoute(configs[job], job.minor)
		if err != nil {
			return err, nil
		}
		if err := firstDifference(t, before, after, luatest.Message{}); err != nil {
			return nil, fmt.Errorf("1.%d: %w", job.minor, err)
		}
	}
	return nil, nil
}

func TestTargetKeepsTheMeaningUnderLuaJIT(t *testing.T) {
	engine, compared, dispatched := luatest.LuaJIT(harness.Tool(t, "luajit")), 0, 0
	comparisons := map[uint64][]onMinor{}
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
		if err := c.Compare(t, engine, result.Output); err != nil {
			t.Errorf("seed %d, on the model: %v", seed, err)
		}
		comparisons[seed] = comparison(t, c, result.Output)
	}
	configs := generateOn(t, slices.Concat(slices.Collect(maps.Values(comparisons))...)...)
	for seed, jobs := range comparisons {
		if rejected, changed := compareOnIstio(t, jobs, configs); rejected != nil || changed != nil {
			t.Errorf("seed %d, on Istio's generator: rejected: %v; changed: %v", seed, rejected, changed)
		}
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
		stream := instanceKey.ReplaceAllString(c.Stream, proxymodel.LuaName+":")
		if fntest.Load(t, stream).ParseAll() != nil {
			continue // the rename made a key appear twice
		}
		asItIs, renamed := comparison(t, c, c.Stream), comparison(t, c, stream)
		configs := generateOn(t, slices.Concat(asItIs, renamed)...)
		if rejected, _ := compareOnIstio(t, asItIs, configs); rejected == nil {
			t.Fatalf("seed %d: Istio 1.14 takes a filter's own name as a key", seed)
		}
		if _, changed := compareOnIstio(t, renamed, configs); changed != nil {
			return
		}
	}
	t.Error("no case noticed that the key was only renamed")
}
