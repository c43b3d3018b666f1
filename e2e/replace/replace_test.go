// Package replace holds ReplaceEnvoyFilters to Istio's generator, a real Envoy and a real API server.
package replace

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/e2e/internal/apiserver"
	"meshpatch.dev/meshpatch/e2e/internal/harness"
	"meshpatch.dev/meshpatch/e2e/internal/lab"
	"meshpatch.dev/meshpatch/internal/report/labreport"
)

func read(t *testing.T, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(append([]string{harness.Root(t)}, path...)...))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// golden reads a file of one of the function's cases. The unit tests hold the function to expected.yaml.
func golden(t *testing.T, name, file string) string {
	t.Helper()
	return read(t, "testdata", "replace-envoy-filters", name, file)
}

func casesWith(t *testing.T, file string) []string {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(harness.Root(t), "testdata", "replace-envoy-filters", "*", file))
	if len(paths) == 0 {
		t.Fatalf("no case has %s", file)
	}
	for i, path := range paths {
		paths[i] = filepath.Base(filepath.Dir(path))
	}
	return paths
}

func meshpatch(t *testing.T, input string, args ...string) string {
	t.Helper()
	return harness.Command{Stdin: input}.Must(t, harness.Binary(t), append([]string{"run"}, args...)...).Stdout
}

// differing returns how two inputs differ, by the requests that diff makes up and by any given ones.
func differing(t *testing.T, before, after, requests string) []string {
	t.Helper()
	if requests == "" {
		return lab.Errors(lab.Diff(t, before, after))
	}
	report := lab.Diff(t, before, after, "-t", lab.File(t, "requests.yaml", requests))
	if !slices.ContainsFunc(report.Cases, func(c *labreport.Case) bool { return c.Answer != nil && c.Before != nil }) {
		t.Fatalf("no request was sent: %v", report.Findings)
	}
	return lab.Errors(report)
}

func sameAnswers(t *testing.T, before, after, requests string) {
	t.Helper()
	lab.MustPass(t, lab.Test(t, after, requests))
	for _, difference := range differing(t, before, after, requests) {
		t.Error(difference)
	}
}

func TestReplacementsAnswerAsTheirFiltersDid(t *testing.T) {
	const (
		// The case accepts the mesh's mTLS for the auth server, and the lab's stubs take plain text.
		meshCluster = "the TLS settings for authz.auth"
		// The module is not in the case, and istiod writes its JSON anew. TestAModuleGetsTheSameConfig compares that.
		module = "the effect of config.configuration.value"
	)
	unreached := map[string]string{
		"added-cluster-and-operator": meshCluster, "cluster-domain": meshCluster, "wasm": module, "wasm-plugin": module,
	}
	// Both sides get the routes that a case lacks.
	worlds := map[string]string{"topology-of-generated-pods": `
{apiVersion: networking.istio.io/v1, kind: Gateway, metadata: {name: public, namespace: web},
  spec: {selector: {istio: ingressgateway}, servers: [{hosts: ["*"], port: {name: http, number: 80, protocol: HTTP}}]}}
---
{apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute, metadata: {name: web, namespace: shop},
  spec: {parentRefs: [{name: api}], rules: [{backendRefs: [{name: web, port: 80}]}]}}
---
` + lab.Routes + "---\n"}
	for _, name := range casesWith(t, "expected.yaml") {
		before, after := worlds[name]+golden(t, name, "input.yaml"), worlds[name]+golden(t, name, "expected.yaml")
		// Two cases have tests of their own, below.
		if before == after || name == "waypoint" || name == "ext-authz-default-timeout" {
			continue
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if report := lab.OnlyAskedBut(t, before, after, unreached[name]); report.ConfigDiffs != nil && report.Envoy == "" {
				t.Error("the config differs, and no Envoy ran")
			}
		})
	}
}

// diff takes Envoy's default timeout from a constant and does not wait for it, so a slow server is added to its requests.
func TestASlowAuthServerStillTimesOut(t *testing.T) {
	const name = "ext-authz-default-timeout"
	sameAnswers(t, golden(t, name, "input.yaml"), golden(t, name, "expected.yaml"), golden(t, name, "requests.yaml"))
}

func loginExample(t *testing.T) (before, after string) {
	t.Helper()
	for _, file := range []string{"gateway.yaml", "login.yaml", "routes.yaml"} {
		before += "---\n" + read(t, "examples", "login", "manifests", file)
	}
	return before, meshpatch(t, before, "replace-envoy-filters", "version=1.31")
}

func TestTheLoginExample(t *testing.T) {
	before, after := loginExample(t)
	if strings.Contains(after, "kind: EnvoyFilter") {
		t.Fatal(after)
	}
	sameAnswers(t, before, after, read(t, "examples", "login", "login.test.yaml"))
}

// The lab is Istio 1.31, so it runs what is written for 1.29 on that.
func TestLuaAnswersTheSameAfterTheWayBack(t *testing.T) {
	for _, name := range []string{"lua-phases", "lua-sidecar"} {
		t.Run(name, func(t *testing.T) {
			back := meshpatch(t, golden(t, name, "expected.yaml"), "target-istio", "version=1.29")
			if strings.Contains(back, "kind: TrafficExtension") {
				t.Fatal(back)
			}
			lab.OnlyAsked(t, golden(t, name, "input.yaml"), back)
		})
	}
}

// In ambient mode the EnvoyFilter did nothing, so its script starts to refuse requests.
func TestAWaypointRunsTheReplacement(t *testing.T) {
	hasKey := func(c *labreport.Case) bool { return strings.Contains(c.Name, "(x-key: open;") }
	refused := func(c *labreport.Case, _ string) bool { return !hasKey(c) && c.Answer.Status == 401 }
	report := lab.OnlyAskedBut(t, golden(t, "waypoint", "input.yaml"), golden(t, "waypoint", "expected.yaml"),
		"this EnvoyFilter has changed, and reaches no listener", lab.Asked(refused).On("shop/waypoint"))
	admitted := func(c *labreport.Case) bool { return hasKey(c) && c.Answer.Status == 200 }
	if report.Access.Rows == nil || !slices.ContainsFunc(report.Cases, admitted) {
		t.Errorf("want requests that the script refuses and one that it admits, got the rows %v", report.Access.Rows)
	}
}

// generated returns each value under a key in the proxies' config, once.
func generated(t *testing.T, manifests, key string, keep func(map[string]any) bool) []any {
	t.Helper()
	var found []any
	var walk func(any)
	walk = func(value any) {
		switch value := value.(type) {
		case []any:
			for _, item := range value {
				walk(item)
			}
		case map[string]any:
			if value[key] != nil && keep(value) && !slices.ContainsFunc(found, func(old any) bool { return reflect.DeepEqual(old, value[key]) }) {
				found = append(found, value[key])
			}
			for _, field := range value {
				walk(field)
			}
		}
	}
	report := lab.Generate(t, manifests)
	lab.MustPass(t, report)
	for _, proxy := range report.Proxies {
		for _, raw := range slices.Concat(proxy.Config.Listeners, proxy.Config.Extensions) {
			var value any
			if err := json.Unmarshal(raw, &value); err != nil {
				t.Fatal(err)
			}
			walk(value)
		}
	}
	if len(found) != 1 {
		t.Fatalf("want one %s, got %v", key, found)
	}
	return found
}

func TestAModuleGetsTheSameConfig(t *testing.T) {
	plugin := func(name, file string) map[string]any {
		isWasm := func(m map[string]any) bool {
			name, _ := m["@type"].(string)
			return strings.HasSuffix(name, "http.wasm.v3.Wasm")
		}
		config := generated(t, golden(t, name, file), "config", isWasm)[0].(map[string]any)
		var settings any
		if err := json.Unmarshal([]byte(config["configuration"].(map[string]any)["value"].(string)), &settings); err != nil {
			t.Fatal(err)
		}
		config["configuration"], config["fail_open"] = settings, config["fail_open"] == true || config["failure_policy"] == "FAIL_OPEN"
		delete(config, "failure_policy")
		delete(config, "name")
		// The Istio agent takes this out before Envoy sees it.
		delete(config["vm_config"].(map[string]any)["environment_variables"].(map[string]any)["key_values"].(map[string]any), "ISTIO_META_WASM_PLUGIN_RESOURCE_VERSION")
		return config
	}
	for _, name := range []string{"wasm", "wasm-plugin"} {
		if before, after := plugin(name, "input.yaml"), plugin(name, "expected.yaml"); !reflect.DeepEqual(before, after) {
			t.Errorf("%s:\nbefore %v\nafter  %v", name, before, after)
		}
	}
}

func TestAGatewayGetsTheSameAccessLogs(t *testing.T) {
	logs := func(file string) []any {
		all := generated(t, golden(t, "access-log", file), "access_log", func(m map[string]any) bool { return m["http_filters"] != nil })[0].([]any)
		for _, log := range all {
			// Istio spells out the default, which is not to sort.
			delete(log.(map[string]any)["typed_config"].(map[string]any)["log_format"].(map[string]any), "json_format_options")
		}
		return all
	}
	if before, after := logs("input.yaml"), logs("expected.yaml"); len(before) != 2 || !reflect.DeepEqual(before, after) {
		t.Errorf("before %v\nafter  %v", before, after)
	}
}

func TestTheAPIServerAcceptsEveryOutput(t *testing.T) {
	for _, program := range apiserver.Programs {
		harness.Tool(t, program)
	}
	server, err := apiserver.Start()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := server.Stop(); err != nil {
			t.Error(err)
		}
	})
	server.InstallIstioCRDs(t)
	server.Namespace(t, "istio-system", "shop", "auth")
	_, example := loginExample(t)
	outputs := []string{example}
	for _, name := range casesWith(t, "expected.yaml") {
		outputs = append(outputs, golden(t, name, "expected.yaml"))
	}
	for _, name := range []string{"lua-phases", "lua-sidecar", "wasm"} {
		outputs = append(outputs, meshpatch(t, golden(t, name, "expected.yaml"), "target-istio", "version=1.29"))
	}
	var docs []string
	for doc := range strings.SplitSeq(strings.Join(outputs, "---\n"), "---\n") {
		// Only istioctl reads an IstioOperator, and this server lacks the Gateway API's CRDs.
		if !strings.HasPrefix(doc, "apiVersion: install.istio.io") && !strings.HasPrefix(doc, "apiVersion: gateway.networking.k8s.io") && !slices.Contains(docs, doc) {
			docs = append(docs, doc)
		}
	}
	server.Must(t, strings.Join(docs, "---\n"), "apply", "--server-side", "--dry-run=server", "--validate=strict", "-f", "-")
}
