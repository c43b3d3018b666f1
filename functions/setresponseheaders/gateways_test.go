package setresponseheaders

import (
	"slices"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/testing/edgetest"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
	"meshpatch.dev/meshpatch/internal/testing/luatest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

func istioGateway(name, selector, hosts string) string {
	return "apiVersion: networking.istio.io/v1beta1\nkind: Gateway\nmetadata: {name: " + name + ", namespace: web}\n" +
		"spec: {selector: {" + selector + "}, servers: [{port: {number: 80, protocol: HTTP}, hosts: [" + hosts + "]}]}"
}

func apiGateway(name, spec string) string {
	return "apiVersion: gateway.networking.k8s.io/v1\nkind: Gateway\nmetadata: {name: " + name + ", namespace: edge}\nspec: {" + spec + "}"
}

func gatewayPods(name, labels string) string {
	return "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: " + name + ", namespace: istio-system}\nspec:\n  selector: {matchLabels: {" + labels + "}}\n" +
		"  template: {metadata: {labels: {" + labels + "}}, spec: {containers: [{name: istio-proxy, args: [proxy, router]}]}}"
}

// placements gives, for each generated filter, its namespace and what it attaches to.
func placements(t *testing.T, output string) []string {
	var found []string
	for _, r := range fntest.Load(t, output).Select("networking.istio.io", "EnvoyFilter") {
		text := r.Namespace()
		for key, value := range node.Fields(r.Root(), "spec", "workloadSelector", "labels") {
			text += " " + key + "=" + value.Value
		}
		for _, ref := range node.Items(r.Root(), "spec", "targetRefs") {
			text += " " + node.Text(ref, "kind") + " " + node.Text(ref, "name")
		}
		found = append(found, text)
	}
	slices.Sort(found)
	return found
}

func TestGatewaysAreFoundByAnyName(t *testing.T) {
	const (
		ingress = "istio-system istio=ingressgateway"
		api     = "edge gateway.networking.k8s.io/gateway-name=api"
		unknown = "filter-gateway-unknown"
	)
	classic := edgetest.Stream(edgetest.Gateway, gatewayPods("proxy", "istio: ingressgateway"), istioGateway("public", "istio: ingressgateway", "'*'"))
	managed, waypoint := apiGateway("api", "gatewayClassName: istio"), apiGateway("wp", "gatewayClassName: istio-waypoint")
	manual := apiGateway("manual", "gatewayClassName: istio, addresses: [{type: Hostname, value: istio-ingressgateway.istio-system.svc.cluster.local}]")
	everything := edgetest.Stream(classic, managed, waypoint, manual, gatewayPods("egress", "istio: egressgateway"), apiGateway("other", "gatewayClassName: nginx"))
	unseen := istioGateway("public", "istio: ingress", "'web/*.example.com'")
	const waypointPods = "hosts: ['*']\ngateway: {namespace: edge, selector: {gateway.networking.k8s.io/gateway-name: wp}}\n"
	for _, c := range []struct {
		spec, input, problem string
		want                 []string
	}{
		{"gateways: [all]", everything, "", []string{api, ingress}},
		{"gateways: [all, istio-system/egress]", everything, "", []string{api, "istio-system istio=egressgateway", ingress}},
		{"gateways: [web/public]", everything, "", []string{ingress}},
		{"gateways: [istio-system/proxy]", everything, "", []string{ingress}},
		{"gateways: [istio-system/istio-ingressgateway, web/public, edge/manual]", everything, "", []string{ingress}},
		{"gateways: [edge/api]", everything, "", []string{api}},
		{"gateways: [edge/api-istio]", everything, "", []string{api}},
		{"gateway: {name: api}", everything, "", []string{api}},
		{"gateway: {name: public, namespace: web}\nhosts: [a]", everything, "", []string{ingress}},
		{"gateway: {name: far, namespace: far, selector: {a: b}}", everything, "", []string{"far a=b"}},
		{"gateways: [edge/other]", everything, unknown, nil},
		{"gateways: [edge/public]", everything, unknown, nil},
		{"gateways: [all]", waypoint, unknown, nil},
		{"gateways: [all]", edgetest.Stream(managed, manual), "filter-selector-unmatched", []string{api}},
		{"gateways: [all]", edgetest.Stream(gatewayPods("a", "istio: ingress, zone: a"), gatewayPods("b", "istio: ingress")), "", []string{"istio-system istio=ingress"}},

		{"gateways: [all]", edgetest.Stream(unseen, managed), "", []string{api, "istio-system istio=ingress"}},
		{"gateways: [all]", edgetest.Stream(unseen, istiod("1.24.0", "mesh")), "", []string{"mesh istio=ingress"}},
		{"hosts: ['*']", unseen, "", []string{"istio-system istio=ingress"}},
		{"hosts: ['*']\ngateway: {namespace: pods}", unseen, "", []string{"pods istio=ingress"}},
		{"hosts: ['*']", edgetest.Stream(unseen, managed), unknown, nil},
		{"hosts: [a.example.org]", edgetest.Stream(unseen, managed), "", []string{api}},
		{"gateways: [web/public]", edgetest.Stream(unseen, edgetest.Gateway), "filter-selector-unmatched", []string{"istio-system istio=ingress"}},
		{"hosts: [a]\ngateway: {namespace: istio-system, selector: {istio: typo}}", classic, "filter-selector-unmatched", []string{"istio-system istio=typo"}},
		{"hosts: [a]\ngateway: {namespace: web, selector: {istio: ingressgateway}}", classic, "filter-selector-unmatched", []string{"web istio=ingressgateway"}},

		{"gateways: [all]\nversion: 1.20", managed, "", []string{"edge istio.io/gateway-name=api"}},
		{"hosts: [a]", edgetest.Stream(managed, istiod("1.20.8", "istio-system")), "", []string{"edge istio.io/gateway-name=api"}},
		{"gateways: [all]\nversion: 1.20-1.24", managed, unknown, nil},

		{"gateways: [edge/wp]\nversion: 1.27", everything, "", []string{"edge Gateway wp"}},
		{waypointPods + "version: 1.27", waypoint, "", []string{"edge Gateway wp"}},
		{waypointPods, waypoint, "filter-waypoint-unsupported", nil},
		{"gateways: [edge/wp]\nversion: 1.26", everything, "filter-waypoint-unsupported", nil},
		{"hosts: [a]\ngateway: {namespace: a, selector: {gateway.istio.io/managed: istio.io-mesh-controller}}", managed, "filter-waypoint-unsupported", nil},
	} {
		spec := "set: {a: b}\n" + c.spec
		result, problem := fntest.Run(t, Definition, spec, c.input), ""
		for _, finding := range result.Findings.Problems() {
			problem += finding.Rule.Code
		}
		if got := placements(t, result.Output); result.Err != nil || problem != c.problem || !slices.Equal(got, c.want) {
			t.Errorf("%q: got %q, want %q and %q:\n%s", c.spec, got, c.want, c.problem, result.Text())
		} else if c.want != nil {
			edgetest.Output(t, Definition, spec, c.input)
		}
	}
}

func TestEachGatewayKeepsAFilterOfItsOwn(t *testing.T) {
	twins := edgetest.Stream(apiGateway("a", "gatewayClassName: istio"), strings.Replace(gatewayPods("a", "istio: ingress"), "istio-system", "edge", 1))
	both := edgetest.Output(t, Definition, "set: {a: b}\ngateways: [all]", twins)
	if got := placements(t, both); len(got) != 2 {
		t.Errorf("two gateways of one name got %q", got)
	}
	if got := placements(t, edgetest.Output(t, Definition, "set: {a: b}\ngateways: [edge/a-istio]", both)); len(got) != 1 {
		t.Errorf("after one left the config there are %q", got)
	}
	old := edgetest.Output(t, Definition, "set: {a: b}\nhosts: ['*']", edgetest.Gateway)
	const all = "set: {a: b}\ngateways: [all]"
	if edgetest.Output(t, Definition, all, old) != edgetest.Output(t, Definition, all, edgetest.Gateway) {
		t.Error("the filter of hosts outlived the move to gateways")
	}
}

func TestLuaOnlyWhereEnvoyHasNoOtherWay(t *testing.T) {
	for _, c := range []struct {
		version, input string
		lua            bool
	}{
		{"1.18", "", true}, {"1.19", "", false}, {"1.14-1.24", "", true}, {"''", "", true},
		{"''", virtualService("a", "{}"), false}, {"''", istiod("1.19.0", "istio-system"), false},
	} {
		output := edgetest.Output(t, Definition, "set: {a: b}\ngateways: [all]\nversion: "+c.version, edgetest.Stream(edgetest.Gateway, c.input))
		if strings.Contains(output, "envoy_on_response") != c.lua || strings.Contains(output, "response_mutations") == c.lua {
			t.Errorf("%+v: got\n%s", c, output)
		}
	}
}

func TestSetIfAbsentInScripts(t *testing.T) {
	route := strings.Replace(virtualService("a", "{}"), "hosts: [a]", "hosts: [a]\n  gateways: [public]", 1)
	for _, scope := range []string{"gateways: [all]\nversion: 1.18", "hosts: [a]", "targets: [{name: a}]"} {
		output := edgetest.Output(t, Definition, "setIfAbsent: {CSP: ours}\n"+scope, edgetest.Stream(edgetest.Gateway, route))
		if !strings.Contains(output, route) {
			t.Errorf("%q edited the route", scope)
		}
		for want, response := range map[string]luatest.Message{"ours": edgetest.OK(), "theirs": edgetest.OK("csp", "theirs")} {
			got := edgetest.Play(t, luatest.Gopher, edgetest.Chain(t, output), edgetest.Request("a", "/"), response).Response.Values("csp")
			if !slices.Equal(got, []string{want}) {
				t.Errorf("%q: got %q, want %s", scope, got, want)
			}
		}
	}
}

func TestAFilterForTheWholeGatewayReplacesAnUndoneEdit(t *testing.T) {
	manifests, routes := edgetest.Example(t)
	for _, version := range []string{"1.18", "1.24"} {
		for value, clean := range map[string]bool{"model-inference": true, "other": false} {
			output := edgetest.Output(t, Definition, "gateways: [all]\nset: {request-type: "+value+"}\nversion: "+version, manifests)
			if result := fntest.Check(t, Definition, output, fn.CheckOptions{}, fntest.Live(routes)); result.Failed() == clean {
				t.Errorf("%s on %s: got\n%s", value, version, result.Text())
			}
		}
	}
}
