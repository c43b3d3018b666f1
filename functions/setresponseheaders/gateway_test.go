package setresponseheaders

import (
	"fmt"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/testing/edgetest"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
	"meshpatch.dev/meshpatch/internal/testing/luatest"
)

const onHost = "set: {a: b}\nhosts: [a.example.com]\n"

func TestScript(t *testing.T) { edgetest.Headers(t, luatest.Gopher, Definition) }

func TestFilterIsUpdatedAndRemoved(t *testing.T) {
	input := edgetest.Stream(edgetest.Gateway, virtualService("a", "{}"))
	first := edgetest.Output(t, Definition, onHost, input)
	const other = "set: {c: d}\nhosts: [b.example.com]"
	if edgetest.Output(t, Definition, other, first) != edgetest.Output(t, Definition, other, input) {
		t.Error("an update differs from a fresh run")
	}
	if got := edgetest.Output(t, Definition, "set: {a: b}", first); strings.Contains(got, "EnvoyFilter") {
		t.Errorf("the filter outlived its need:\n%s", got)
	}
}

func TestChoiceOfGateway(t *testing.T) {
	example, _ := edgetest.Example(t)
	second := strings.NewReplacer("istio-system", "edge", "istio: ingressgateway", "istio: edge-ingressgateway").Replace(edgetest.Gateway)
	const model = "set: {a: b}\ntargets: [{kind: InferenceService}]"
	for name, c := range map[string]struct{ spec, input, live, want string }{
		"two":               {onHost, edgetest.Stream(edgetest.Gateway, second), "", "several gateways"},
		"by namespace":      {onHost + "gateway: {namespace: edge}", edgetest.Stream(edgetest.Gateway, second), "", "EnvoyFilter edge/"},
		"by selector":       {onHost + "gateway: {selector: {istio: edge-ingressgateway}}", edgetest.Stream(edgetest.Gateway, second), "", "EnvoyFilter edge/"},
		"from the snapshot": {onHost, virtualService("a", "{}"), second, "EnvoyFilter edge/"},
		"by KServe's":       {model, edgetest.Stream(second, example), "", "EnvoyFilter istio-system/"},
		"not KServe's":      {model + "\ngateway: {namespace: edge}", edgetest.Stream(second, example), "", "no ingress gateway"},
	} {
		if got := fntest.Run(t, Definition, c.spec, c.input, fntest.Live(c.live)).Text(); !strings.Contains(got, c.want) {
			t.Errorf("%s: want %q in\n%s", name, c.want, got)
		}
	}
}

func neighbour(namespace, spec string) string {
	return edgetest.Stream(edgetest.Gateway,
		"apiVersion: networking.istio.io/v1alpha3\nkind: EnvoyFilter\nmetadata: {name: other, namespace: "+namespace+"}\nspec: {"+spec+"}")
}

const first = "configPatches: [{applyTo: HTTP_FILTER, patch: {operation: INSERT_FIRST, value: {name: login}}}]"

func TestPriorityOnlyWhereItIsNeeded(t *testing.T) {
	for name, c := range map[string]struct{ extra, input, want string }{
		"rival":           {"", neighbour("istio-system", first), "1"},
		"ranked rival":    {"", neighbour("istio-system", first+", priority: 10"), "11"},
		"earlier rival":   {"", neighbour("istio-system", first+", priority: -1"), ""},
		"other namespace": {"", neighbour("web", first), ""},
		"other pods":      {"", neighbour("istio-system", first+", workloadSelector: {labels: {istio: egressgateway}}"), ""},
		"sidecars":        {"", neighbour("istio-system", strings.Replace(first, "patch:", "match: {context: SIDECAR_INBOUND}, patch:", 1)), ""},
		"telemetry":       {"", neighbour("istio-system", strings.Replace(first, "login", "istio.metadata_exchange", 1)), ""},
		"switched off":    {"gateway: {priority: 0}", neighbour("istio-system", first), ""},
		"given":           {"gateway: {priority: 7}", edgetest.Gateway, "7"},
	} {
		_, after, _ := strings.Cut(edgetest.Output(t, Definition, onHost+c.extra, c.input), "\n  priority: ")
		if got, _, _ := strings.Cut(after, "\n"); got != c.want {
			t.Errorf("%s: priority is %q, want %q", name, got, c.want)
		}
	}
}

func istiod(version, namespace string) string {
	return fmt.Sprintf("apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: istiod, namespace: %s, labels: {app: istiod}}\n"+
		"spec: {template: {spec: {containers: [{name: discovery, image: 'istio/pilot:%s', args: [discovery]}]}}}", namespace, version)
}

func TestFilterFitsTheControlPlane(t *testing.T) {
	rival := neighbour("istio-system", first)
	for name, c := range map[string]struct {
		extra, input, want string
		priority           bool
	}{
		"too old":            {"", edgetest.Stream(rival, istiod("1.8.6", "istio-system")), "filter-istio-too-old", false},
		"without priority":   {"", edgetest.Stream(rival, istiod("1.10.6", "istio-system")), "filter-order-unsure", false},
		"with priority":      {"", edgetest.Stream(rival, istiod("1.11.0", "istio-system")), "filter-priority-raised", true},
		"order seen to":      {"gateway: {priority: 0}", edgetest.Stream(rival, istiod("1.9.6", "istio-system")), "generated-added", false},
		"priority too low":   {"gateway: {priority: 1}", neighbour("istio-system", first+", priority: 2"), "filter-order-unsure", true},
		"its root namespace": {"", edgetest.Stream(neighbour("mesh", first), istiod("1.22.8", "mesh")), "filter-priority-raised", true},
	} {
		result := fntest.Run(t, Definition, onHost+c.extra, c.input)
		if result.Codes()[0] != c.want || strings.Contains(result.Output, "\n  priority: ") != c.priority {
			t.Errorf("%s: want %s and priority: %t, got\n%s", name, c.want, c.priority, result.Text())
		}
	}
}

func TestPerRouteKeyThatAllLuaFiltersRead(t *testing.T) {
	const script = "envoy.filters.http.lua: {source_code: {inline_string: '-- a'}}"
	for _, c := range []struct{ entry, istio, want string }{
		{"envoy.filters.http.lua: {disabled: true}", "latest", "filter-shared-lua-key"},
		{"my.lua: {source_code: {inline_string: '-- a'}}", "latest", "generated-added"},
		{script, "latest", "filter-shared-lua-script"},
		{script, "1.20.8", "filter-shared-lua-script"},
		{script, "1.21.0", "generated-added"},
		{"envoy.lua: {source_code: {inline_string: '-- a'}}", "1.11.8", "filter-shared-lua-script"},
		{"envoy.lua: {source_code: {inline_string: '-- a'}}", "1.12.0", "generated-added"},
	} {
		other := neighbour("istio-system", "configPatches: [{applyTo: HTTP_ROUTE, patch: {value: {typed_per_filter_config: {"+c.entry+"}}}}]")
		if result := fntest.Run(t, Definition, onHost, other, fntest.Live(istiod(c.istio, "istio-system"))); result.Codes()[0] != c.want {
			t.Errorf("%+v: got\n%s", c, result.Text())
		}
	}
}
