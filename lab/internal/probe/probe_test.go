package probe

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	listener "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	_ "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/rbac/v3"
	"google.golang.org/protobuf/encoding/protojson"
	"sigs.k8s.io/yaml"

	"meshpatch.dev/meshpatch/internal/mesh/workload"
	"meshpatch.dev/meshpatch/lab/internal/proxyconfig"
)

func TestEachExampleMatchesItsExpression(t *testing.T) {
	for _, expression := range []string{`/v[0-9]+/(items|orders)/[^/]+`, `(?i)a.*b?c{2,4}`, `https://.*[.]example(:\d+)?`, `(a|b(c|d)*)+$`, ``} {
		examples := regexExamples(expression)
		for _, example := range examples {
			if !regexp.MustCompile(`^(?:` + expression + `)$`).MatchString(example) {
				t.Errorf("%q does not match %s", example, expression)
			}
		}
		if len(examples) == 0 {
			t.Errorf("%s has no example", expression)
		}
	}
}

// Trying every request of a small world is the judge.
func TestTheSearchFindsARequestWheneverThereIsOne(t *testing.T) {
	paths, teams := []string{"/", "/a", "/a/", "/a/b", "/ab", "/b", "/a/b.css", "/x.css", "/A"}, []string{"", "ops", "opsx", "dev"}
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 0))
		var draw func(depth int) *condition
		draw = func(depth int) *condition {
			switch choice := random.IntN(6); {
			case depth == 0 && choice < 3:
				return textTest(path, []comparison{exactly, byPrefix}[random.IntN(2)], paths[1+random.IntN(5)], random.IntN(4) == 0).condition()
			case depth == 0 && choice == 3:
				return textTest(path, bySuffix, ".css", false).condition()
			case depth == 0:
				return textTest("x-team", []comparison{exactly, byPrefix}[random.IntN(2)], teams[1+random.IntN(3)], false).condition()
			case choice < 2:
				return not(draw(depth - 1))
			case choice < 5:
				return all(draw(depth-1), draw(depth-1))
			}
			return anyOf(draw(depth-1), draw(depth-1))
		}
		goal := draw(4)
		found, proven := solve(goal, request{})
		if found != nil && !goal.holds(found) || !proven {
			t.Fatalf("seed %d: %v does not meet the goal", seed, found)
		}
		for i := 0; found == nil && i < len(paths)*len(teams); i++ {
			if r := (request{path: paths[i/len(teams)], "x-team": teams[i%len(teams)]}); goal.holds(r) {
				t.Fatalf("seed %d: nothing was found, and %v meets the goal", seed, r)
			}
		}
	}
}

// gateway has RBAC rules and the routes of one host, both in Envoy's own YAML.
func gateway(t *testing.T, rules, routes string) Side {
	t.Helper()
	const types = `"@type": type.googleapis.com/envoy.extensions.filters.`
	text, err := yaml.YAMLToJSON([]byte(`{name: http, address: {socket_address: {address: 0.0.0.0, port_value: 80}}, filter_chains: [{filters: [{name: manager, typed_config: {` +
		types + `network.http_connection_manager.v3.HttpConnectionManager, http_filters: [{name: rbac, typed_config: {` + types + `http.rbac.v3.RBAC, rules: {` + rules + `}}}], ` +
		`route_config: {virtual_hosts: [{name: shop, domains: [shop.example], routes: [` + routes + `]}]}}}]}]}`))
	l := &listener.Listener{}
	if err == nil {
		err = protojson.Unmarshal(text, l)
	}
	if err != nil {
		t.Fatal(err)
	}
	return Side{&proxyconfig.Proxy{Kind: workload.Gateway}, &proxyconfig.Config{Listeners: []*listener.Listener{l}}}
}

func forTeam(name, prefix, team string) string {
	return fmt.Sprintf("%s: {permissions: [{url_path: {path: {prefix: %s}}}], principals: [{header: {name: x-team, string_match: {exact: %s}}}]}, ", name, prefix, team)
}

func routeTo(prefix string) string {
	return fmt.Sprintf("{match: {prefix: %s}, route: {cluster: to%[1]s}}, ", prefix)
}

func TestEachRouteGetsARequestThatPassesThePolicies(t *testing.T) {
	s := gateway(t, "policies: {"+forTeam("a", "/a/b", "ops")+"}", routeTo("/a")+routeTo("/a/c")+routeTo("/"))
	var got []string
	for _, p := range Admitted(s.Proxy, s.Config) {
		got = append(got, fmt.Sprint(p.Case.Name, " ", p.Refused, p.Shadowed))
	}
	const want = "GET http://shop.example/a/b (x-team: ops) false false\nGET http://shop.example/a/c false true\nGET http://shop.example/ true false"
	if strings.Join(got, "\n") != want {
		t.Errorf("got\n%s", strings.Join(got, "\n"))
	}
}

func TestTheRequestsGrowWithTheChangeAndNotWithTheMesh(t *testing.T) {
	requests := func(size int) (names []string) {
		var rules, routes string
		for i := range size {
			rules += forTeam(fmt.Sprint("p", i), fmt.Sprintf("/%d/", i), fmt.Sprint("team-", i))
			routes += routeTo(fmt.Sprintf("/%d/", i))
		}
		after := strings.Replace(rules, "team-7}", "guests}", 1)
		for _, trial := range Compare(gateway(t, "policies: {"+rules+"}", routes), gateway(t, "policies: {"+after+"}", routes)).Next(1000) {
			names = append(names, trial.Case.Name)
		}
		return names
	}
	small, large := requests(10), requests(300)
	if len(small) != len(large) || !strings.Contains(strings.Join(large, "\n"), "/7/ (x-team: guests)") {
		t.Errorf("got %q and %q", small, large)
	}
}
