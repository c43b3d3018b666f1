package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
)

const (
	oldManager = "envoy.http_connection_manager"
	newManager = "envoy.filters.network.http_connection_manager"
	chartFile  = "apiVersion: v2\nname: c\nversion: 0.1.0\n"
	upgrade    = "run target-istio version=1.22"
)

// oldPatch is an item of configPatches that names a filter by its old name on its third line.
const oldPatch = `applyTo: NETWORK_FILTER
match:
  listener: {filterChain: {filter: {name: ` + oldManager + `}}} # keep
patch:
  operation: MERGE
  value:
    typed_config:
      "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
      xff_num_trusted_hops: 1
`

// indented puts first before the first line of a text, and as many spaces before the others.
func indented(first, text string) string {
	return first + strings.ReplaceAll(strings.TrimSuffix(text, "\n"), "\n", "\n"+strings.Repeat(" ", len(first))) + "\n"
}

func filterHead(name string) string {
	return "apiVersion: networking.istio.io/v1alpha3\nkind: EnvoyFilter\nmetadata:\n  name: " + name + "\n  namespace: istio-system\nspec:\n  configPatches:\n"
}

// oldFilter has the old name on line 10.
func oldFilter(name string) string { return filterHead(name) + indented("  - ", oldPatch) }

func cleanFilter(name string) string {
	return strings.Replace(strings.Replace(oldFilter(name), oldManager, newManager, 1), "hops: 1", "hops: 2", 1)
}

// places runs check, and returns "CODE FILE:LINE UNITS" for each finding.
func places(t *testing.T, stdin, args string) string {
	t.Helper()
	got := meshpatch(stdin, "check -q --results json --results-file - "+args)
	var results []struct {
		File struct{ Path string }
		Tags map[string]string
	}
	if err := json.Unmarshal([]byte(got.out), &results); err != nil {
		t.Fatalf("%+v", got)
	}
	var lines []string
	for _, r := range results {
		lines = append(lines, strings.TrimSpace(fmt.Sprintf("%s %s:%s %s", r.Tags["code"], r.File.Path, r.Tags["line"], r.Tags["unit"])))
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

func expect(t *testing.T, got string, want ...string) {
	t.Helper()
	if got != strings.Join(want, "\n") {
		t.Errorf("got\n%s\nwant\n%s", got, strings.Join(want, "\n"))
	}
}

func succeeds(t *testing.T, args string) outcome {
	t.Helper()
	got := meshpatch("", args)
	if got.code != exitDone {
		t.Fatalf("%s: %+v", args, got)
	}
	return got
}

func renamed(files map[string]string) map[string]string {
	fixed := maps.Clone(files)
	for path, text := range files {
		fixed[path] = strings.ReplaceAll(text, oldManager, newManager)
	}
	return fixed
}

func inCopyOf(t *testing.T, dir string) {
	t.Helper()
	scratch := t.TempDir()
	must(t, os.CopyFS(scratch, os.DirFS(dir)))
	t.Chdir(scratch)
}

func TestTheReportedTrees(t *testing.T) {
	t.Run("overlay-tree", func(t *testing.T) {
		inCopyOf(t, "../../testdata/trees/overlay-tree")
		expect(t, succeeds(t, "check .").out, "No problems in 2 resources of 2 units.\n")
		succeeds(t, mergeFirst+" --check -f .")
		expect(t, places(t, "", "--istio 1.16 ."), "api-version-unserved base/route.yaml:1 prod,staging")
		succeeds(t, "run target-istio version=1.16 -w -f .")
		expect(t, places(t, "", "--istio 1.16 ."))
	})
	for dir, place := range map[string]string{"inline-patch": "kustomization.yaml:11", "chart": "templates/filter.yaml:10"} {
		t.Run(dir, func(t *testing.T) {
			if inCopyOf(t, "../../testdata/trees/"+dir); dir == "chart" {
				tool(t, "helm")
			}
			file, _, _ := strings.Cut(place, ":")
			before := map[string]string{file: read(t, file)}
			expect(t, places(t, "", "--istio 1.16-1.31 ."), "filter-name-old "+place+" .")
			succeeds(t, "run target-istio version=1.16-1.31 -w -f .")
			holds(t, renamed(before))
			expect(t, places(t, "", "--istio 1.16-latest ."))
		})
	}
}

func TestAFieldIsFoundAndFixedWhereItIsWritten(t *testing.T) {
	const target = "target: {group: networking.istio.io, version: v1alpha3, kind: EnvoyFilter, name: a}"
	add := "- op: add\n  path: /spec/configPatches/0\n  value:\n" + indented("    ", oldPatch)
	replace := "- op: replace\n  path: /spec/configPatches/0/match/listener/filterChain/filter/name\n  value: " + oldManager + "\n"
	for name, test := range map[string]struct {
		fields, place string
		more          map[string]string
	}{
		"merge patch":        {"patches: [{path: p.yaml}]", "prod/p.yaml:10", map[string]string{"prod/p.yaml": oldFilter("a")}},
		"old merge field":    {"patchesStrategicMerge: [p.yaml]", "prod/p.yaml:10", map[string]string{"prod/p.yaml": oldFilter("a")}},
		"CRLF and a BOM":     {"patches: [{path: p.yaml}]", "prod/p.yaml:10", map[string]string{"prod/p.yaml": "\uFEFF" + strings.ReplaceAll(oldFilter("a"), "\n", "\r\n")}},
		"inline merge patch": {"patches:\n- patch: |\n" + indented("    ", oldFilter("a")), "prod/kustomization.yaml:13", nil},
		"JSON patch":         {"patchesJson6902: [{path: p.yaml, " + target + "}]", "prod/p.yaml:6", map[string]string{"prod/p.yaml": add}},
		"one value":          {"namePrefix: x-\npatches: [{path: p.yaml, " + target + "}]", "prod/p.yaml:3", map[string]string{"prod/p.yaml": replace}},
		"the later patch": {"patches: [{path: p.yaml}, {path: q.yaml, " + target + "}]", "prod/q.yaml:3",
			map[string]string{"prod/p.yaml": cleanFilter("a"), "prod/q.yaml": replace}},
		"component": {"components: [../c]", "c/p.yaml:10", map[string]string{"c/kustomization.yaml": "kind: Component\npatches: [{path: p.yaml}]", "c/p.yaml": oldFilter("a")}},
		"transformer": {"transformers: [t.yaml]", "prod/p.yaml:6",
			map[string]string{"prod/t.yaml": builtin("PatchTransformer", "path: p.yaml, "+target), "prod/p.yaml": add}},
		"base, moved down a list": {"namespace: mesh\npatches: [{path: p.yaml, " + target + "}]", "base/a.yaml:10", map[string]string{
			"base/a.yaml": oldFilter("a"), "prod/p.yaml": strings.NewReplacer(oldManager, newManager, "hops: 1", "hops: 3").Replace(add)}},
	} {
		t.Run(name, func(t *testing.T) {
			files := map[string]string{
				"base/kustomization.yaml": "resources: [a.yaml, b.yaml]\n", "base/a.yaml": cleanFilter("a"), "base/b.yaml": cleanFilter("b"),
				"prod/kustomization.yaml": "resources: [../base]\n" + test.fields + "\n",
			}
			maps.Copy(files, test.more)
			inTree(t, files)
			expect(t, places(t, "", "--istio 1.22 --only filter-name-old ."), "filter-name-old "+test.place+" prod")
			succeeds(t, upgrade+" -w -f .")
			holds(t, renamed(files))
		})
	}
}

func twoOverlays(more ...string) map[string]string {
	files := map[string]string{
		"base/kustomization.yaml": "resources: [a.yaml]\n", "base/a.yaml": oldFilter("a"),
		"prod/kustomization.yaml": "resources: [../base]\nnamePrefix: prod-\n", "staging/kustomization.yaml": "resources: [../base]\nnamespace: staging\n",
	}
	for i := 0; i < len(more); i += 2 {
		files[more[i]] = more[i+1]
	}
	return files
}

func TestAFaultOfASharedBaseIsOneFinding(t *testing.T) {
	files := twoOverlays()
	inTree(t, files)
	expect(t, places(t, "", "--istio 1.22 ."), "filter-name-old base/a.yaml:10 prod,staging")
	expect(t, places(t, "", "--istio 1.22 --exclude staging ."), "filter-name-old base/a.yaml:10 prod")
	expect(t, places(t, "", "--istio 1.22 --exclude base --exclude **/*g/kustomization.yaml prod"), "filter-name-old base/a.yaml:10 prod")
	expect(t, places(t, "", "--istio 1.22 --only headers ."))
	succeeds(t, upgrade+" -w -f base")
	holds(t, renamed(files))
}

func TestNothingIsWrittenIfAUnitWouldComeOutWrong(t *testing.T) {
	const replacement = "resources: [../base, c.yaml]\nreplacements:\n- source: {kind: ConfigMap, name: c, fieldPath: data.name}\n" +
		"  targets: [{select: {kind: EnvoyFilter}, fieldPaths: [spec.configPatches.0.match.listener.filterChain.filter.name]}]\n"
	const test = "resources: [../base]\npatches:\n- target: {kind: EnvoyFilter}\n  patch: |\n" +
		"    - {op: test, path: /spec/configPatches/0/match/listener/filterChain/filter/name, value: " + oldManager + "}\n"
	for name, test := range map[string]struct {
		files       map[string]string
		input, says string
	}{
		"an overlay that was not named": {twoOverlays(), "prod", "staging would have another spec.configPatches"},
		"a replacement": {twoOverlays("staging/kustomization.yaml", replacement,
			"staging/c.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {name: "+oldManager+"}}"), ".", "staging would have another"},
		"a patch that tests the value": {twoOverlays("staging/kustomization.yaml", test), ".", "staging would no longer render"},
	} {
		t.Run(name, func(t *testing.T) {
			inTree(t, test.files)
			got := meshpatch("", upgrade+" -w -f "+test.input)
			if got.code != exitFindings || !strings.Contains(got.err, test.says) || strings.Contains(got.err, "prod would") {
				t.Fatalf("%+v", got)
			}
			holds(t, test.files)
			// The config that it prints does the job.
			_, config, _ := strings.Cut(got.err, "meshpatch.yaml:\n")
			config, _, _ = strings.Cut(config, "    For a kustomization")
			must(t, os.WriteFile("prod/meshpatch.yaml", []byte(config), 0o644))
			must(t, os.WriteFile("prod/kustomization.yaml", []byte("resources: [../base]\ntransformers: [meshpatch.yaml]\n"), 0o644))
			expect(t, places(t, "", "--istio 1.22 prod"))
			must(t, os.Mkdir("top", 0o755))
			must(t, os.WriteFile("top/kustomization.yaml", []byte("resources: [../prod]\n"), 0o644))
			expect(t, succeeds(t, "check --ignore envoyfilter-has-api --istio 1.22 top").out, "No problems in 1 resource.\n")
		})
	}
}

func TestAFunctionRunsWhereItsTargetIs(t *testing.T) {
	files := twoOverlays("base/a.yaml", route("shop"), "edge/kustomization.yaml", "resources: [gateway.yaml]\n", "edge/gateway.yaml", gateway+"  - {name: status-port, port: 15021}\n")
	inTree(t, files)
	if got := succeeds(t, setHeader+" -w -f ."); !strings.Contains(got.err, "[source-unit-skipped]\n    In: edge") {
		t.Errorf("%+v", got)
	}
	files["base/a.yaml"] += header
	holds(t, files)
	succeeds(t, "run enable-iap ports=http2 generate=true neg=true -w -f .")
	holds(t, map[string]string{"base/a.yaml": files["base/a.yaml"]})
	has(t, "edge/gateway.yaml", "backend-config")
	has(t, "edge/iap-backendconfig.yaml", "kind: BackendConfig")
	succeeds(t, "run enable-iap ports=http2 generate=true neg=true --check -f .")
	if got := meshpatch("", setHeader+" targets.name=absent -w -f ."); got.code != exitFindings || strings.Count(got.err, "[target-missing]") != 1 {
		t.Errorf("%+v", got)
	}
}

func TestChartsAreFixedInTheirLiteralText(t *testing.T) {
	tool(t, "helm")
	const secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData: {a: {{ randAlphaNum 20 | quote }}}\n"
	files := map[string]string{
		"c/Chart.yaml": chartFile, "c/values.yaml": "names: []\n", "c/values-prod.yaml": "names: [a, b]\n", "c/templates/secret.yaml": secret,
		"c/templates/f.yaml": "{{- if .Capabilities.APIVersions.Has \"networking.istio.io/v1alpha3\" }}\n{{- range .Values.names }}\n---\n" + oldFilter("{{ . }}") + "{{- end }}\n{{- end }}\n",
		"c/templates/r.yaml": strings.Replace(route("shop"), "host: web", "host: {{ .Release.Name }} ", 1),
	}
	inTree(t, files)
	expect(t, places(t, "", "--istio 1.22 ."), "filter-name-old c/templates/f.yaml:13 c with values-prod.yaml", "filter-name-old c/templates/f.yaml:13 c with values-prod.yaml")
	succeeds(t, upgrade+" -w -f .")
	succeeds(t, "run set-response-headers set.a={{b}} -w -f .")
	files = renamed(files)
	files["c/templates/r.yaml"] += strings.Replace(header, "a: b", `a: "{{"{{"}}b}}"`, 1)
	holds(t, files)
}

func TestAValueOfAChartIsShownAndNotEdited(t *testing.T) {
	tool(t, "helm")
	files := map[string]string{
		"Chart.yaml": chartFile, "values.yaml": "name: " + oldManager + "\n",
		"templates/f.yaml": strings.Replace(oldFilter("a"), oldManager, "{{ .Values.name }} ", 1),
	}
	inTree(t, files)
	expect(t, places(t, "", "--istio 1.22 ."), "filter-name-old templates/f.yaml:10 .")
	if got := meshpatch("", upgrade+" -w -f ."); got.code != exitFindings || !strings.Contains(got.err, "--post-renderer meshpatch") {
		t.Errorf("%+v", got)
	}
	holds(t, files)
	must(t, os.WriteFile("templates/_helpers.tpl", []byte(`{{ define "f" }}`+oldFilter("a")+"{{ end }}"), 0o644))
	must(t, os.WriteFile("templates/f.yaml", []byte(`{{ include "f" . }}`), 0o644))
	if got := meshpatch("", "check --istio 1.22 ."); !strings.Contains(got.out, "  templates/f.yaml: ") || !strings.Contains(got.out, "The line is not known") {
		t.Errorf("%+v", got)
	}
}

func TestAPipedHelmStreamIsPlacedByItsSourceLines(t *testing.T) {
	stream := "---\n# Source: c/templates/f.yaml\n" + oldFilter("a") + "---\n# Source: other/templates/g.yaml\n" + oldFilter("b")
	inTree(t, map[string]string{"c/templates/f.yaml": "{{- if true }}\n" + oldFilter("{{ .Values.name }}") + "{{- end }}\n"})
	expect(t, places(t, stream, "--istio 1.22"), "filter-name-old c/templates/f.yaml:11", "filter-name-old other/templates/g.yaml:")
}

func TestRenderingAsksNoServerAndRunsNoProgram(t *testing.T) {
	tool(t, "helm")
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	defer server.Close()
	url := server.URL
	inTree(t, map[string]string{
		"outside.yaml": oldFilter("outside"), "repo/.git/HEAD": "",
		"repo/base/kustomization.yaml":      "resources: [a.yaml, '" + url + "/org/repo//base?ref=main']",
		"repo/base/a.yaml":                  oldFilter("a"),
		"repo/component/kustomization.yaml": "components: ['" + url + "/org/repo.git']",
		"repo/patch/kustomization.yaml":     "patches: [{path: '" + url + "/patch.yaml'}]",
		"repo/builtin/kustomization.yaml":   "transformers:\n- |\n  " + builtin("PatchTransformer", "path: '"+url+"/patch.yaml'"),
		"repo/inflate/kustomization.yaml":   "helmCharts: [{name: c, version: 1.0.0, repo: '" + url + "'}]",
		"repo/escape/kustomization.yaml":    "resources: [../../outside.yaml]",
		"repo/plugin/kustomization.yaml":    "generators: [g.yaml]",
		"repo/plugin/g.yaml":                "apiVersion: example.com/v1\nkind: G\nmetadata:\n  name: g\n  annotations:\n    config.kubernetes.io/function: 'exec: {path: ./run.sh}'\n",
		"repo/plugin/run.sh":                "#!/bin/sh\ntouch ran\n",
		"repo/dependency/Chart.yaml":        chartFile + "dependencies: [{name: d, version: 1.0.0, repository: '" + url + "'}]\n",
		"repo/schema/Chart.yaml":            chartFile,
		"repo/schema/values.schema.json":    `{"$ref": "` + url + `/schema.json"}`,
		"repo/schema/templates/r.yaml":      route("shop"),
		"repo/link/Chart.yaml":              chartFile,
	})
	must(t, os.Chmod("repo/plugin/run.sh", 0o755))
	must(t, os.Symlink("../../outside.yaml", "repo/link/data"))
	t.Chdir("repo")
	want := []string{"filter-name-old base/a.yaml:10 base"}
	for _, file := range strings.Fields("base/k builtin/k component/k dependency/C escape/k inflate/k link/C patch/k plugin/k") {
		want = append(want, "source-unrendered "+strings.NewReplacer("/k", "/kustomization.yaml", "/C", "/Chart.yaml").Replace(file)+": "+filepath.Dir(file))
	}
	expect(t, places(t, "", "--istio 1.22 --only filter-name-old,source-unrendered ."), want...)
	got := meshpatch("", "check --only source-unrendered .").out
	if strings.Count(got, "without the remote") != 3 || !strings.Contains(got, "outside.yaml is outside the repository") ||
		!strings.Contains(got, "3 units could not be rendered.") {
		t.Error(got)
	}
	if _, err := os.Stat("plugin/ran"); err == nil || requests.Load() > 0 {
		t.Errorf("%d requests; the plugin's file: %v", requests.Load(), err)
	}
	// The server does count.
	response, err := server.Client().Get(url)
	must(t, err)
	if response.Body.Close(); requests.Load() != 1 {
		t.Error(requests.Load())
	}
}

func TestWithoutHelmThePlainTemplatesAreStillRead(t *testing.T) {
	t.Setenv("PATH", "")
	inTree(t, map[string]string{"Chart.yaml": chartFile, "values-a.yaml": "", "templates/a.yaml": oldFilter("a"), "templates/b.yaml": oldFilter("{{ .Values.b }}")})
	expect(t, places(t, "", "--istio 1.22 ."), "filter-name-old templates/a.yaml:10 .", "source-unrendered Chart.yaml: .")
	if got := meshpatch("", "check --istio 1.16-1.18 .").out; !strings.Contains(got, "install Helm") || !strings.Contains(got, "not checked") {
		t.Error(got)
	}
}

func TestLooseCopiesAreDuplicatesOnceTheyAreKnownToGoTogether(t *testing.T) {
	files := map[string]string{
		"app/kustomization.yaml": "resources: [a.yaml]", "app/a.yaml": route("a"), "samples/a.yaml": route("a"), "samples/b.yaml": route("a"),
		"option/kustomization.yaml": "kind: Component\nnamePrefix: a-",
	}
	inTree(t, files)
	expect(t, places(t, "", "."), "source-copies-loose samples/b.yaml:1")
	succeeds(t, "run merge-duplicates -w -f .")
	holds(t, files)
	must(t, os.CopyFS("app/samples", os.DirFS("samples")))
	expect(t, places(t, "", "."), "source-copies-loose app/samples/b.yaml:1", "source-copies-loose samples/b.yaml:1")
	must(t, os.RemoveAll("app/samples"))
	expect(t, places(t, "", "app samples/a.yaml samples/b.yaml"), "merge-duplicate samples/b.yaml:1 loose manifests")
	must(t, os.WriteFile(".meshpatch.yaml", []byte("apiVersion: meshpatch.dev/v1alpha1\nkind: Repository\nspec: {clusters: [{name: a, units: [{path: samples}]}]}"), 0o644))
	expect(t, places(t, "", "."), "merge-duplicate samples/b.yaml:1 samples")
}

func TestALooseFileThatDoesNotParseStopsNoOther(t *testing.T) {
	files := twoOverlays("a.yaml", "apiVersion: v1\nkind: Service\n\tmetadata: {}\n", "b.yaml", route("b")+"spec: {}\n", "c.yaml", route("{{ name }}"))
	inTree(t, files)
	expect(t, places(t, "", "--istio 1.22 ."),
		"filter-name-old base/a.yaml:10 prod,staging", "source-unreadable b.yaml:10", "source-unrendered c.yaml:")
	expect(t, places(t, "", "--only source-unreadable ."), "source-unreadable a.yaml:3", "source-unreadable b.yaml:10")
	if got := succeeds(t, upgrade+" -w -f ."); strings.Count(got.err, "[source-unreadable]") != 1 {
		t.Errorf("%+v", got)
	}
	holds(t, renamed(files))
}

func TestOneNameInTheNamespacesOfTwoUnitsIsNoDuplicate(t *testing.T) {
	text := strings.Replace(route("a"), "  namespace: web\n", "", 1)
	files := map[string]string{"a/r.yaml": text, "b/r.yaml": text, ".meshpatch.yaml": "apiVersion: meshpatch.dev/v1alpha1\nkind: Repository\n" +
		"spec: {clusters: [{name: a, units: [{path: a, namespace: a}, {path: b, namespace: b}]}]}"}
	inTree(t, files)
	expect(t, succeeds(t, "check .").out, "No problems in 2 resources of 2 units.\n")
	succeeds(t, "run merge-duplicates -w -f .")
	holds(t, files)
}

func TestABuildErrorShowsNoSecret(t *testing.T) {
	inTree(t, map[string]string{
		"a/kustomization.yaml": "secretGenerator: [{name: a, literals: [password=hunter2, hunter3]}]",
		"b/kustomization.yaml": "patches: [{patch: 'stringData: {password: hunter2'}]",
		"c/kustomization.yaml": "secretGenerator: [{name: a, envs: [env]}]", "c/env": "password=hunter2\xff\n",
		"d/kustomization.yaml": "resources: [s.yaml]", "d/s.yaml": "apiVersion: v1\nkind: Secret\nmetadata: {}\nstringData: {password: hunter2}\n",
	})
	if got := meshpatch("", "check ."); strings.Contains(got.out, "hunter") || strings.Contains(got.out, "104 117") || !strings.Contains(got.out, "4 units could not be rendered") {
		t.Errorf("%+v", got)
	}
}

func istiod(version string) string {
	return "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: istiod, namespace: istio-system, labels: {app: istiod}}\n" +
		"spec: {template: {metadata: {labels: {app: istiod}}, spec: {containers: [{name: discovery, image: 'docker.io/istio/pilot:" + version + "'}]}}}\n"
}

func TestUnitsAreOneAnothersContext(t *testing.T) {
	inTree(t, twoOverlays("istio/kustomization.yaml", "resources: [istiod.yaml]", "istio/istiod.yaml", istiod("1.22.0")))
	expect(t, places(t, "", "."), "filter-name-old base/a.yaml:10 prod,staging")
	// Of two control planes that are each other's alternative, neither tells the version.
	must(t, os.CopyFS("older", os.DirFS("istio")))
	must(t, os.WriteFile("older/istiod.yaml", []byte(istiod("1.16.0")), 0o644))
	expect(t, places(t, "", "."), "istio-version-unknown :")
	const settings = "apiVersion: meshpatch.dev/v1alpha1\nkind: Repository\nspec:\n  clusters:\n  - {name: old, units: [{path: older}, {path: prod}]}\n"
	must(t, os.WriteFile(".meshpatch.yaml", []byte(settings+"  - {name: new, istio: 1.18-1.20, units: [{path: staging}]}\n"), 0o644))
	expect(t, places(t, "", "."), "filter-name-old base/a.yaml:10 staging")
	if got := meshpatch("", "check .").out; !strings.Contains(got, "In cluster new:\nEnvoyFilter   1.18    1.19-1.20   Istio's own API\nstaging/a ") {
		t.Error(got)
	}
	expect(t, succeeds(t, "check --ignore envoyfilter-has-api prod").out, "No problems in 1 resource.\n")
	must(t, os.WriteFile(".meshpatch.yaml", []byte(settings+"  - {name: new, units: [{path: stagin}]}\n"), 0o644))
	if got := meshpatch("", "check ."); got.code != exitUsage || !strings.Contains(got.err, `.meshpatch.yaml:6: spec.clusters[1].units[0].path: "stagin" does not exist`) {
		t.Errorf("%+v", got)
	}
}

func TestApplicationsAndFluxObjectsGiveValuesAndNamespaces(t *testing.T) {
	tool(t, "helm")
	const flux = "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {name: apps}\nspec: {path: ./releases, targetNamespace: flux, sourceRef: {kind: GitRepository}}\n"
	inTree(t, map[string]string{
		"c/Chart.yaml":       chartFile,
		"c/templates/f.yaml": strings.Replace(oldFilter(`{{ required "a name" .Values.name }}`), "istio-system", "{{ .Release.Namespace }}", 1),
		"env/argo.yaml":      "name: from-file\n",
		"apps/shop.yaml": "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {name: shop}\n" +
			"spec: {destination: {name: east, namespace: argo}, source: {path: c, helm: {valueFiles: [../env/argo.yaml]}}}\n",
		"clusters/west/apps.yaml":     flux,
		"releases/kustomization.yaml": "resources: [r.yaml]\n",
		"releases/r.yaml": "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: cart}\n" +
			"spec: {chart: {spec: {chart: ./c, sourceRef: {kind: GitRepository}}}, values: {name: inline}}\n",
	})
	got := meshpatch("", "check --istio 1.18-1.19 .").out
	for _, want := range []string{"In cluster east:\nEnvoyFilter      1.18    1.19      Istio's own API\nargo/from-file ", "In cluster west:\nEnvoyFilter   1.18    1.19      Istio's own API\nflux/inline ", "In: c as cart, c as shop", "1 error and 0 warnings"} {
		if !strings.Contains(got, want) {
			t.Fatalf("no %q in\n%s", want, got)
		}
	}
}

func TestAUnitSeesTheApplicationThatDeploysIt(t *testing.T) {
	inTree(t, map[string]string{
		"shop/kustomization.yaml": "resources: [r.yaml]",
		"shop/r.yaml": `{apiVersion: argoproj.io/v1alpha1, kind: Rollout, metadata: {name: cart, namespace: shop},
  spec: {strategy: {canary: {trafficRouting: {istio: {virtualService: {name: cart, routes: [main]}}}}}}}
---
{apiVersion: networking.istio.io/v1, kind: VirtualService, metadata: {name: cart, namespace: shop},
  spec: {hosts: [cart], http: [{name: main, route: [{destination: {host: cart}, weight: 100}, {destination: {host: canary}, weight: 0}]}]}}
`,
		"app.yaml": "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {name: shop, namespace: argocd}\n" +
			"spec: {destination: {name: east, namespace: shop}, source: {path: shop}, syncPolicy: {automated: {selfHeal: true}}}\n",
	})
	if got := meshpatch("", "check .").out; !strings.Contains(got, "yield-ignore-needed") || !strings.Contains(got, "Application argocd/shop") {
		t.Error(got)
	}
	must(t, os.WriteFile("both.txt", []byte("{apiVersion: meshpatch.dev/v1alpha1, kind: Pipeline, metadata: {name: p}, spec: {steps: [{kind: MergeDuplicates},"+
		" {kind: YieldControllerFields, spec: {applier: argocd, applications: [shop]}}]}}"), 0o644))
	if got := meshpatch("", "run -c both.txt -f . -w"); got.code != exitFindings || !strings.Contains(got.err, "run YieldControllerFields by itself") {
		t.Errorf("%+v", got)
	}
	for _, fields := range []string{"", " applications=shop"} {
		if got := succeeds(t, "run yield-controller-fields applier=argocd -f . --diff"+fields); !strings.Contains(got.out, "+++ b/app.yaml") {
			t.Errorf("%q: %+v", fields, got)
		}
	}
	succeeds(t, "run yield-controller-fields applier=argocd -f . -w")
	expect(t, succeeds(t, "check .").out, "No problems in 3 resources of 2 units.\n")
}

func TestResultsForAReviewerKeepUsersTextAsText(t *testing.T) {
	const name = "a|b`<img>@team"
	inTree(t, map[string]string{
		".git/HEAD": "", "apps/a,b/kustomization.yaml": "resources: [f.yaml]\n", "apps/a,b/f.yaml": oldFilter(`"` + name + "```" + `\n::error::x"`),
	})
	t.Chdir("apps")
	results := func(args string) string { return meshpatch("", "check . --results-file - "+args).out }
	github := results("--istio 1.22 -q --results github")
	if !strings.HasPrefix(github, "::error title=meshpatch filter-name-old,file=apps/a%2Cb/f.yaml,line=10::") || strings.Count(github, "\n") != 1 {
		t.Error(github)
	}
	markdown := results("--istio 1.18-1.19 --results markdown")
	if !strings.Contains(markdown, "| <code>istio-system/a&#124;b&#96;&#60;img&#62;&#64;team") || !strings.Contains(markdown, "| works | **fixable** |") ||
		!strings.Contains(markdown, "\n``````text\na,b/f.yaml:10: EnvoyFilter istio-system/"+name) {
		t.Error(markdown)
	}
	if sarif := results("--results sarif"); !strings.Contains(sarif, "istio-version-unknown") || !strings.Contains(sarif, `"uri": "apps/a,b/kustomization.yaml"`) {
		t.Error(sarif)
	}
}
