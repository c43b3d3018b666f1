package lab

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/e2e/internal/harness"
	"meshpatch.dev/meshpatch/e2e/internal/lab"
	"meshpatch.dev/meshpatch/functions/targetistio"
	"meshpatch.dev/meshpatch/internal/report/labreport"
	"meshpatch.dev/meshpatch/internal/testing/edgetest"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
	"meshpatch.dev/meshpatch/internal/testing/luatest"
	"meshpatch.dev/meshpatch/internal/testing/proxymodel"
)

// The output for one Istio has per-route entries. One that must also run on 1.14 needs the dispatcher.
var (
	withEntries    = fmt.Sprint("version: 1.", lab.Minor)
	withDispatcher = fmt.Sprint("version: 1.14-1.", lab.Minor)
)

// modelWorld has the gateway, routes and clusters that the model's cases name.
const modelWorld = `apiVersion: networking.istio.io/v1
kind: Gateway
metadata: {name: edge, namespace: web}
spec: {selector: {app: edge}, servers: [{hosts: [a.example.com, b.example.com], port: {name: http, number: 80, protocol: HTTP}}]}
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
---
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata: {name: clusters, namespace: web}
spec:
  configPatches:
  - {applyTo: CLUSTER, patch: {operation: ADD, value: {name: backend, type: EDS}}}
  - {applyTo: CLUSTER, patch: {operation: ADD, value: {name: auth0, type: EDS}}}
  - {applyTo: CLUSTER, patch: {operation: ADD, value: {name: auth1, type: EDS}}}
`

const modelRoutes = `[
  {name: moved, match: [{uri: {prefix: /moved}}], redirect: {uri: /}},
  {name: login, match: [{uri: {prefix: /login}}], route: &route [{destination: {host: backend}}]},
  {name: api, match: [{uri: {prefix: /api}}], route: *route},
  {name: rest, route: *route}]`

var asked = regexp.MustCompile(`asked (auth\d)`)

// modelled returns a request for each route of a case, and what the model says that the case's own Istio makes of it.
func modelled(t *testing.T, c proxymodel.Case) (cases, outcomes []string) {
	t.Helper()
	proxy := proxymodel.Gateways[0]
	proxy.Minor = c.From
	config, err := proxymodel.Build(c.Stream, proxy, proxymodel.Routes())
	if err != nil {
		t.Fatal(err)
	}
	chains, err := config.Chains(c.From)
	if err != nil {
		t.Fatal(err)
	}
	places := slices.Sorted(maps.Keys(chains))
	var exchanges []luatest.Exchange
	for _, place := range places {
		cases = append(cases, fmt.Sprintf("{request: {url: 'http://%s'}}", place))
		exchanges = append(exchanges, luatest.Exchange{Filters: chains[place], Response: luatest.Headers(":status", "200")})
	}
	for i, got := range luatest.RunAll(t, luatest.LuaJIT(harness.Tool(t, "luajit")), exchanges) {
		o := fromMock(got)
		// The model stops before the router, which answers a redirect itself.
		if strings.HasSuffix(places[i], "/moved") && got.Forwarded != nil {
			o.status, o.request = "301", nil
		}
		var servers []string
		for _, found := range asked.FindAllStringSubmatch(strings.Join(got.Logs, "\n"), -1) {
			servers = append(servers, found[1])
		}
		outcomes = append(outcomes, fmt.Sprint(o, servers))
	}
	return cases, outcomes
}

func observed(c *labreport.Case) string {
	if c.Answer == nil {
		return fmt.Sprint(c.Failures)
	}
	var servers []string
	for _, call := range c.Answer.Calls {
		servers = append(servers, call.Cluster)
	}
	return fmt.Sprint(fromEnvoy(c.Answer), servers)
}

func TestDispatcherAndPerRouteEntriesAnswerAsTheModelSays(t *testing.T) {
	const wanted = 30
	var tests strings.Builder
	var labels, outcomes []string
	add := func(label, stream string, cases, expected []string) {
		tests.WriteString(lab.Suite(fmt.Sprintf("manifests: [%q]", lab.File(t, "case.yaml", edgetest.Stream(stream, modelWorld))), cases...))
		labels, outcomes = append(labels, slices.Repeat([]string{label}, len(cases))...), append(outcomes, expected...)
	}
	const control = "without its flags"
	found := 0
	for seed := uint64(0); found < wanted; seed++ {
		if seed > 20*wanted {
			t.Fatalf("only %d cases need a dispatcher", found)
		}
		c := proxymodel.Generate(seed)
		from := fmt.Sprint("\nfrom: 1.", c.From)
		entries, dispatcher := fntest.Run(t, targetistio.Definition, withEntries+from, c.Stream), fntest.Run(t, targetistio.Definition, withDispatcher+from, c.Stream)
		if entries.Failed() || dispatcher.Failed() || !slices.Contains(dispatcher.Codes(), "lua-dispatcher") {
			continue
		}
		cases, expected := modelled(t, c)
		add(fmt.Sprint("seed ", seed, ", with entries"), entries.Output, cases, expected)
		add(fmt.Sprint("seed ", seed, ", with the dispatcher"), dispatcher.Output, cases, expected)
		if found++; found <= 3 {
			add(control, strings.ReplaceAll(dispatcher.Output, ":metadata()", ":headers()"), cases, expected)
		}
	}
	report, controlFailed := lab.Test(t, "", tests.String()), false
	lab.MustPass(t, report)
	for i, c := range report.Cases {
		switch got := observed(c); {
		case got == outcomes[i]:
		case labels[i] == control:
			controlFailed = true
		default:
			t.Errorf("%s, %s\nEnvoy: %s\nmodel: %s", labels[i], c.Name, got, outcomes[i])
		}
	}
	if !controlFailed {
		t.Error("a dispatcher that cannot read its flags passes too")
	}
}
