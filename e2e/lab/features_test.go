// Package lab holds meshpatch-lab to its contract, and runs meshpatch's output on a real Envoy.
package lab

import (
	"encoding/xml"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/e2e/internal/harness"
	"meshpatch.dev/meshpatch/e2e/internal/lab"
	"meshpatch.dev/meshpatch/internal/report/labreport"
	"meshpatch.dev/meshpatch/internal/testing/edgetest"
)

func read(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func run(t *testing.T, stdin string, args ...string) harness.Result {
	t.Helper()
	return harness.Command{Stdin: stdin, Env: []string{"ENVOY=" + lab.Envoy(t)}}.Run(t, harness.Lab(t), args...)
}

func want(t *testing.T, result harness.Result, exitCode int, parts ...string) {
	t.Helper()
	output := result.Stdout + result.Stderr
	if result.ExitCode != exitCode || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(output, part) }) {
		t.Errorf("want exit %d and %q, got exit %d:\n%s", exitCode, parts, result.ExitCode, output)
	}
}

// envoyFilter returns one for every gateway, with a line for each patch.
func envoyFilter(patches ...string) string {
	return "apiVersion: networking.istio.io/v1alpha3\nkind: EnvoyFilter\nmetadata: {name: mine, namespace: istio-system}\nspec:\n  configPatches:\n  - " +
		strings.Join(patches, "\n  - ") + "\n"
}

const firstPatchLine = 6

// httpFilter is a patch that puts a filter before the router. Its type is below envoy.extensions.filters.http.
func httpFilter(name, kind, fields string) string {
	return fmt.Sprintf("{applyTo: HTTP_FILTER, match: {listener: {filterChain: {filter: {name: envoy.filters.network.http_connection_manager, "+
		"subFilter: {name: envoy.filters.http.router}}}}}, patch: {operation: INSERT_BEFORE, value: {name: %s, typed_config: "+
		"{'@type': type.googleapis.com/envoy.extensions.filters.http.%s, %s}}}}", name, kind, fields)
}

func luaFilter(name, script string) string {
	return httpFilter(name, "lua.v3.Lua", fmt.Sprintf("inline_code: %q", script))
}

func onGateway(patches ...string) string {
	return edgetest.Stream(envoyFilter(patches...), lab.Gateway, lab.Routes)
}

func TestEveryKindOfProxyAndStub(t *testing.T) {
	report := lab.Test(t, read(t, "testdata", "mesh.yaml"), read(t, "testdata", "mesh.test.yaml"))
	lab.MustPass(t, report)
	if report.Istio != fmt.Sprint("1.", lab.Minor) || len(report.Proxies) != 4 {
		t.Errorf("got Istio %s and %d proxies", report.Istio, len(report.Proxies))
	}
	for _, part := range []string{"istio.stats", "mTLS", "shop/limits"} {
		if !strings.Contains(strings.Join(report.StandIns, "\n"), part) {
			t.Errorf("%s is not among %q", part, report.StandIns)
		}
	}
}

func TestEnvoyMatchesTheGenerator(t *testing.T) {
	if version := lab.Inspect(t, lab.Gateway).Envoy; !strings.HasPrefix(version, fmt.Sprintf("1.%d.", lab.Minor+8)) {
		t.Errorf("Istio 1.%d does not ship Envoy %s", lab.Minor, version)
	}
}

func TestOlderAndNewerEnvoysGiveTheSameAnswers(t *testing.T) {
	all := read(t, "testdata", "mesh.test.yaml")
	// The last Test is the waypoint's, whose config the oldest Envoy rejects.
	for name, tests := range map[string]string{"envoy-oldest": all[:strings.LastIndex(all, "---")], "envoy-newest": all} {
		lab.MustPass(t, lab.Test(t, read(t, "testdata", "mesh.yaml"), tests, "--envoy", harness.Tool(t, name)))
	}
}

func TestAFailureShowsExpectedAndGotAndEnvoysReason(t *testing.T) {
	junit := filepath.Join(t.TempDir(), "junit.xml")
	tests := lab.File(t, "t.yaml", lab.Suite("",
		"{name: good, request: {url: 'http://a/'}, expect: {status: 200}}",
		"{name: '<bad>', request: {url: 'http://a/break'}, expect: {status: 401}}"))
	script := `function envoy_on_request(h) if h:headers():get(":path") == "/break" then error("it broke", 0) end end`
	want(t, run(t, onGateway(luaFilter("a", script)), "test", "-t", tests, "--junit", junit), 1,
		"t.yaml:4", "status: expected 401, got 200", "Lua error: it broke", "Envoy's reason: via_upstream", "1 passed, 1 failed")
	var got struct {
		Cases []struct {
			Name    string `xml:"name,attr"`
			Failure string `xml:"failure"`
		} `xml:"testsuite>testcase"`
	}
	if err := xml.Unmarshal([]byte(read(t, junit)), &got); err != nil || len(got.Cases) != 2 ||
		got.Cases[0].Failure != "" || got.Cases[1].Name != "<bad>" || !strings.Contains(got.Cases[1].Failure, "it broke") {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestInspectTracesChangesAndRejectionsToTheirPatches(t *testing.T) {
	const timeout = "{applyTo: HTTP_ROUTE, patch: {operation: MERGE, value: {route: {timeout: 3s}}}}"
	report := lab.Inspect(t, onGateway(
		luaFilter("fine", "-- nothing"),
		luaFilter("unparsed", "function ("),
		timeout,
		timeout,
		"{applyTo: HTTP_ROUTE, patch: {operation: INSERT_FIRST, value: {name: no-match, direct_response: {status: 200}}}}",
		"{applyTo: CLUSTER, patch: {operation: ADD, value: {name: named, type: STATIC, load_assignment: {cluster_name: named, "+
			"endpoints: [{lb_endpoints: [{endpoint: {address: {socket_address: {address: a.invalid, port_value: 80}}}}]}]}}}}"))
	var got []string
	for _, f := range report.Findings {
		got = append(got, fmt.Sprint(f.Line-firstPatchLine, " ", f.Code))
	}
	if slices.Sort(got); !slices.Equal(got, []string{"1 config-rejected", "3 patch-changes-nothing", "4 config-rejected", "5 config-rejected"}) {
		t.Errorf("got %q in %q", got, lab.Errors(report))
	}
	if reason := report.Patches[4].Rejection; !strings.Contains(reason, "RouteValidationError.Match") {
		t.Errorf("the route is rejected with %q", reason)
	}
	if got := fmt.Sprint(report.Patches[2].Changes); got != "[{istio-system/istio-ingressgateway routes http.8080 changed [*:80/app]}]" {
		t.Errorf("the timeout changes %s", got)
	}
}

func TestInspectReportsWhatIstioRejects(t *testing.T) {
	want(t, run(t, onGateway("{applyTo: HTTP_FILTER, patch: {operation: INSERT_FIRST}}"), "inspect", "--no-envoy"), 1, "<stdin>:1", "resource-rejected")
}

func TestAPatchForAnotherWorkloadIsNoFault(t *testing.T) {
	sidecarsOnly := envoyFilter("{applyTo: CLUSTER, match: {context: SIDECAR_INBOUND}, patch: {operation: MERGE, value: {connect_timeout: 3s}}}")
	flags := []string{"inspect", "--no-envoy", "--workload", "istio-ingressgateway"}
	want(t, run(t, edgetest.Stream(read(t, "testdata", "mesh.yaml"), sidecarsOnly), flags...), 0, "of shop/cart")
	want(t, run(t, edgetest.Stream(lab.Gateway, sidecarsOnly), flags...), 1, "patch-changes-nothing")
}

func TestWithoutEnvoy(t *testing.T) {
	bare := harness.Command{Stdin: lab.Gateway, Env: []string{"ENVOY=", "PATH=" + t.TempDir()}}
	file := lab.File(t, "a.yaml", lab.Gateway)
	want(t, bare.Run(t, harness.Lab(t), "inspect"), 0, "envoy.filters.http.router", "envoy-missing", "No Envoy ran")
	want(t, bare.Run(t, harness.Lab(t), "diff", file, "-"), 0, "differ: 0", "envoy-missing")
	want(t, bare.Run(t, harness.Lab(t), "test", "-t", file), 2, "no Envoy was found")
}

func TestBadUsageIsRefused(t *testing.T) {
	const ok = "{request: {url: 'http://a/'}, expect: {status: 200}}"
	for suite, message := range map[string]string{
		lab.Suite("", "{request: {url: 'http://a/'}}"):                    "t.yaml:3: the case expects nothing",
		lab.Suite("stubs: [{host: ap.web.svc.cluster.local}]", ok):        `did you mean "app.web.svc.cluster.local"`,
		lab.Suite("workload: istio-system/istio-ingresgateway", ok):       `did you mean "istio-system/istio-ingressgateway"`,
		lab.Suite("", strings.Replace(ok, "'}", "', outbound: true}", 1)): "only a sidecar",
	} {
		want(t, run(t, edgetest.Stream(lab.Gateway, lab.Routes), "test", "-t", lab.File(t, "t.yaml", suite)), 2, message)
	}
	want(t, run(t, lab.Routes, "inspect"), 2, "no gateway")
	want(t, run(t, "kind: [", "inspect"), 2, "<stdin>:1")
	input := lab.File(t, "a.yaml", lab.Gateway)
	if want(t, run(t, "", "inspect", input, "--results-file", input), 2, "would overwrite"); read(t, input) != lab.Gateway {
		t.Error("the input was overwritten")
	}
}

func TestDiffShowsConfigAndAnswers(t *testing.T) {
	const routes = `apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: app, namespace: web}
spec:
  hosts: ["*.example.com"]
  gateways: [public]
  http:
  - match: [{uri: {regex: '/v[0-9]+/(items|orders)/[^/]+'}, method: {exact: PUT}, headers: {x-plan: {prefix: gold}}, queryParams: {a: {exact: b}}}]
    route: [{destination: {host: old}}]
  - route: [{destination: {host: app}}]
    timeout: 5s
`
	before := edgetest.Stream(lab.Gateway, routes)
	file := lab.File(t, "before.yaml", before)
	want(t, run(t, strings.Replace(before, "host: old", "host: new", 1), "diff", file, "-"), 1,
		"+      cluster: outbound|80||new.web.svc.cluster.local", "PUT http://lab.example.com/v0/items/a?a=", "(x-plan: gold)",
		"backend: was outbound|80||old.web.svc.cluster.local, is outbound|80||new.web.svc.cluster.local", "rerouted")
	want(t, run(t, strings.Replace(before, "5s", "6s", 1), "diff", file, "-"), 0, "-      timeout: 5s", "No request gets another answer")

	// The script computes the header's name, so only a case shows the change.
	after := edgetest.Stream(before, envoyFilter(luaFilter("a", `function envoy_on_request(h) h:headers():remove(("resu-x"):reverse()) end`)))
	tests := lab.File(t, "t.yaml", lab.Suite("", "{request: {url: 'http://a.example.com/', headers: {x-user: ada}}}"))
	want(t, run(t, after, "diff", file, "-"), 1, "change-not-reached")
	want(t, run(t, after, "diff", file, "-", "-t", tests), 1, `header x-user to app.web.svc.cluster.local: was "ada", is none`)
	if result := run(t, after, "diff", file, "-", "-t", tests, "--ignore-header", "X-User"); strings.Contains(result.Stderr, "answer-changed") {
		t.Errorf("an ignored header counts:\n%s", result.Stderr)
	}
}

func TestDiffOfAnInputWithItselfIsEmpty(t *testing.T) {
	mesh := read(t, "testdata", "mesh.yaml")
	report := lab.Diff(t, mesh, mesh, "-t", filepath.Join("testdata", "mesh.test.yaml"))
	if lab.MustPass(t, report); report.ConfigDiffs != nil || !slices.ContainsFunc(report.Cases, func(c *labreport.Case) bool { return c.Before.Backend != nil }) {
		t.Errorf("got %d cases and %v", len(report.Cases), report.ConfigDiffs)
	}
}

// The blocks of the page that start the lab run in order, and print what stands below them.
func TestThePageRuns(t *testing.T) {
	root := harness.Root(t)
	blocks := regexp.MustCompile("(?ms)^```shell\n([^`]*meshpatch-lab [^`]*)^```\n\n```(?:text|diff)\n(.*?)^```").FindAllStringSubmatch(read(t, root, "docs", "lab.md")+read(t, root, "docs", "diff.md"), -1)
	if len(blocks) < 3 {
		t.Fatalf("the page has %d commands", len(blocks))
	}
	bin := t.TempDir()
	if err := os.Symlink(harness.Lab(t), filepath.Join(bin, "meshpatch-lab")); err != nil {
		t.Fatal(err)
	}
	user := harness.Command{Dir: root, Env: []string{"ENVOY=" + lab.Envoy(t), "PATH=" + bin + string(os.PathListSeparator) + os.Getenv("PATH")}}
	for _, block := range blocks {
		result := user.Run(t, "sh", "-c", block[1])
		want(t, result, result.ExitCode, slices.DeleteFunc(strings.Split(block[2], "\n"), func(line string) bool { return strings.TrimSpace(line) == "..." })...)
	}
}

func TestTheGuidesExamples(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(filepath.Join(harness.Root(t), "examples"))); err != nil {
		t.Fatal(err)
	}
	user := harness.Command{Dir: dir, Env: []string{"ENVOY=" + lab.Envoy(t)}}
	inspect := func() harness.Result { return user.Run(t, harness.Lab(t), "inspect", "shop/overlays/prod") }
	want(t, inspect(), 1, "shop/base/login.yaml:11: HTTP_FILTER INSERT_FIRST\n    changes nothing")
	user.Must(t, harness.Binary(t), "run", "target-istio", "version=1.16-1.31", "from=1.16", "-f", "shop", "-w")
	want(t, inspect(), 0, "      login\n")

	test := func() harness.Result {
		return user.Run(t, harness.Lab(t), "test", "idle-filter/manifests", "-t", "idle-filter/test.yaml")
	}
	want(t, test(), 1, "status: expected 401, got 200")
	user.Must(t, "sed", "-i", "s/portNumber: 80/portNumber: 9090/", "idle-filter/manifests/filter.yaml")
	want(t, test(), 0, "1 passed")
}
