package functions

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/engine/config"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
)

// In each case of testdata/access, release 081978d wrote unsafe.yaml, which changes who gets in. The end-to-end tests run both outputs on Envoy.
func TestAccessStaysAsItWas(t *testing.T) {
	// No rerun can bring back an EnvoyFilter that was deleted.
	lost := []string{"lua-reads-metadata", "exemption-after-rewrite"}
	configs, _ := filepath.Glob(filepath.Join(fntest.Root(t), "testdata", "access", "*", "config.yaml"))
	if len(configs) == 0 {
		t.Fatal("no cases")
	}
	for _, path := range configs {
		dir := filepath.Dir(path)
		t.Run(filepath.Base(dir), func(t *testing.T) {
			fresh := runFiles(t, path, filepath.Join(dir, "input.yaml"))
			fntest.Compare(t, filepath.Join(dir, "findings.txt"), fresh.Text())
			fntest.Compare(t, filepath.Join(dir, "expected.yaml"), fresh.Output)
			if slices.Contains(lost, filepath.Base(dir)) {
				return
			}
			mended := runFiles(t, path, filepath.Join(dir, "unsafe.yaml"))
			if mended.Failed() != fresh.Failed() || mended.Output != fresh.Output {
				t.Errorf("a rerun on the unsafe output does not give what a fresh run does:\n%s%s", mended.Text(), mended.Output)
			}
		})
	}
}

func runFiles(t *testing.T, configPath, inputPath string) fntest.Result {
	t.Helper()
	read := func(path string) []byte {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		return data
	}
	job, err := config.Load("config.yaml", read(configPath), All())
	if err != nil {
		t.Fatal(err)
	}
	in := fn.Input{Set: fntest.Load(t, string(read(inputPath)))}
	var result fntest.Result
	result.Findings, result.Err = job.Run(in)
	if !result.Failed() {
		pieces, err := in.Set.Stream()
		result.Output, result.Err = string(bytes.Join(pieces, nil)), err
	}
	return result
}

func TestAConfigThatChangesItsScopeGivesWhatAFreshRunDoes(t *testing.T) {
	scopes := []string{"hosts: [shop.example], version: '1.31'", "gateways: [all], version: '1.31'", "gateways: [all], version: '1.16'"}
	for _, kind := range []string{"SetRequestHeaders", "SetResponseHeaders"} {
		step := func(scope string) string { return "{kind: " + kind + ", spec: {remove: [x-user], " + scope + "}}" }
		for _, before := range scopes {
			for _, after := range scopes {
				rerun := runPipeline(t, "p", step(after), generated(t, step(before), gatewayService), "")
				if rerun.Output != generated(t, step(after), gatewayService) {
					t.Errorf("%s from %s to %s:\n%s%s", kind, before, after, rerun.Text(), rerun.Output)
				}
			}
		}
	}
}

func TestAFilterSaysWhoseHeaderItReplaces(t *testing.T) {
	const (
		hsts   = "Strict-Transport-Security"
		public = "apiVersion: networking.istio.io/v1\nkind: Gateway\nmetadata: {name: public, namespace: istio-system}\n" +
			"spec: {selector: {istio: ingressgateway}, servers: [{hosts: ['*'], port: {number: 80, name: http, protocol: HTTP}}]}\n"
		route = "apiVersion: networking.istio.io/v1\nkind: VirtualService\nmetadata: {name: shop, namespace: istio-system}\n" +
			"spec: {hosts: [shop.example], gateways: [public], http: [{headers: {response: {set: {" + hsts + ": OLD}}}}]}\n"
		script = `function envoy_on_response(h) local name = "` + hsts + `" h:headers():add(name, "OLD") end`
		option = "{header: {key: " + hsts + ", value: OLD}}"
	)
	patch := func(applyTo, operation, value string) string {
		return "apiVersion: networking.istio.io/v1alpha3\nkind: EnvoyFilter\nmetadata: {name: own, namespace: istio-system}\n" +
			"spec: {configPatches: [{applyTo: " + applyTo + ", match: {context: GATEWAY}, patch: {operation: " + operation + ", value: " + value + "}}]}\n"
	}
	filter := func(message, fields string) string {
		return patch("HTTP_FILTER", "INSERT_FIRST", `{name: own, typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.`+message+", "+fields+"}}")
	}
	warns := func(spec, other string) bool {
		result := runPipeline(t, "p", "{kind: SetResponseHeaders, spec: {version: '1.31', "+spec+"}}", gatewayService+"---\n"+public+"---\n"+other, "")
		if result.Failed() {
			t.Fatal(result.Text())
		}
		return slices.Contains(result.Codes(), "headers-value-replaced")
	}
	const set = "gateways: [all], set: {strict-transport-security: NEW}"
	for name, other := range map[string]string{
		"a route":           route,
		"a virtual host":    patch("VIRTUAL_HOST", "MERGE", "{response_headers_to_add: ["+option+"]}"),
		"a script":          filter("lua.v3.Lua", "inline_code: '"+script+"'"),
		"a header mutation": filter("header_mutation.v3.HeaderMutation", "mutations: {response_mutations: [{append: "+option+"}]}"),
		"an extension": "apiVersion: extensions.istio.io/v1alpha1\nkind: TrafficExtension\nmetadata: {name: own, namespace: istio-system}\n" +
			"spec: {lua: {inlineCode: '" + script + "'}}\n",
	} {
		if !warns(set, other) {
			t.Errorf("the value of %s is replaced in silence", name)
		}
		if warns(strings.Replace(set, "NEW", "OLD", 1), other) || warns(strings.Replace(set, "set:", "setIfAbsent:", 1), other) {
			t.Errorf("the value of %s stays, and is reported", name)
		}
	}
	if warns(set+", hosts: [other.example]", route) || warns(set, strings.Replace(route, "[public]", "[mesh]", 1)) {
		t.Error("a route that the filter does not cover is reported")
	}
}

func TestTwoServicesOfTheSamePodsDoNotAddAHeaderTwice(t *testing.T) {
	input := gatewayService + "---\n" + strings.NewReplacer("name: istio-", "name: second-", "{istio: ingressgateway}", "{app: ingress}").Replace(gatewayService) + `---
apiVersion: apps/v1
kind: Deployment
metadata: {name: ingress, namespace: istio-system}
spec: {template: {metadata: {labels: {app: ingress, istio: ingressgateway}}, spec: {containers: [{name: istio-proxy, args: [proxy, router]}]}}}
`
	result := runPipeline(t, "p", "{kind: SetResponseHeaders, spec: {gateways: [all], add: {a: b}}}", input, "")
	if !strings.Contains(result.Text(), "would add each header twice") {
		t.Errorf("got\n%s%s", result.Text(), result.Output)
	}
}
