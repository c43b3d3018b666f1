package main

import (
	"os"
	"os/exec"
	"reflect"
	"strings"
	"testing"

	"github.com/owenrumney/go-sarif/v3/pkg/report/v210/sarif"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"sigs.k8s.io/yaml"

	"meshpatch.dev/meshpatch/internal/testing/fntest"
)

var twice = map[string]string{"my app/a.yaml": route("a") + "---\n" + route("b"), "my app/b.yaml": route("a") + "---\n" + route("b")}

func TestCheckGroupsFindingsAndItsFixWorks(t *testing.T) {
	inTree(t, twice)
	got := meshpatch("", "check -f", "my app")
	holds(t, twice)
	for _, want := range []string{"my app/b.yaml:1: VirtualService web/a", "my app/b.yaml:11: ", "Effect: ", "error merge-duplicate", "\n2 errors and 0 warnings in 4 resources."} {
		if got.code != exitFindings || got.err != "" || strings.Count(got.out, want) != 1 {
			t.Fatalf("want %q once in %+v", want, got)
		}
	}
	_, fix, _ := strings.Cut(got.out, "Fix: ")
	fix, _, _ = strings.Cut(fix, "\n")
	must(t, shell(t, fix).Run())
	if again := meshpatch("", "check", "my app"); again != (outcome{exitDone, "No problems in 2 resources.\n", ""}) {
		t.Errorf("after %s: %+v", fix, again)
	}
}

func TestCheckIgnoresCodes(t *testing.T) {
	annotated := strings.Replace(route("a"), "spec:", "  annotations: {meshpatch.dev/ignore: 'other, merge-duplicate'}\nspec:", 1)
	for _, c := range []struct {
		input, args string
		code        int
	}{
		{route("a"), "check", exitFindings},
		{route("a"), "check --ignore merge-duplicate", exitDone},
		{route("a"), "check --ignore merge-duplicat", exitUsage},
		{annotated, "check", exitDone},
	} {
		if got := meshpatch(c.input+"---\n"+c.input, c.args); got.code != c.code {
			t.Errorf("%s: %+v", c.args, got)
		}
	}
}

func TestCheckParsesWhatRunPassesThrough(t *testing.T) {
	input := route("a") + "---\napiVersion: v1\nkind: ConfigMap\ndata:\n  a: 1\n  a: 2\n"
	if run, check := meshpatch(input, setHeader), meshpatch(input, "check"); run.code != exitDone || check.code != exitUsage || !strings.Contains(check.err, "<stdin>:15:") {
		t.Errorf("%+v\n%+v", run, check)
	}
	if empty := meshpatch("", "check"); empty.code != exitUsage {
		t.Errorf("%+v", empty)
	}
}

// sarifSchema reads OASIS's schema out of go-sarif, whose own Validate would judge its re-encoding and not our bytes.
func sarifSchema(t *testing.T) *jsonschema.Schema {
	dir, err := exec.Command("go", "list", "-f", "{{.Dir}}", reflect.TypeFor[sarif.Report]().PkgPath()).Output()
	must(t, err)
	_, text, _ := strings.Cut(read(t, strings.TrimSpace(string(dir))+"/schema.go"), "`")
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(text[:strings.LastIndex(text, "`")]))
	must(t, err)
	compiler := jsonschema.NewCompiler()
	must(t, compiler.AddResource("sarif.json", document))
	return compiler.MustCompile("sarif.json")
}

func TestSARIFFitsItsSchema(t *testing.T) {
	schema := sarifSchema(t)
	if schema.Validate(map[string]any{"version": "2.1.0", "runs": []any{map[string]any{}}}) == nil {
		t.Fatal("the schema accepts a run without a tool")
	}
	inTree(t, twice)
	for args, results := range map[string]int{"check -f .": 2, "check -f . --ignore merge-duplicate": 0, "run enable-iap -f . --check": 1} {
		text := meshpatch("", args+" --results sarif --results-file -").out
		log, err := sarif.FromString(text)
		must(t, err)
		if len(log.Runs[0].Results) != results || results == 2 && !strings.Contains(text, `"uri": "my%20app/b.yaml"`) {
			t.Errorf("%s: %s", args, text)
		}
		value, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
		must(t, err)
		must(t, schema.Validate(value))
	}
}

func TestThePreCommitHooksFailThenFix(t *testing.T) {
	var hooks []struct {
		ID, Entry string
		Args      []string
	}
	root := fntest.Root(t)
	must(t, yaml.Unmarshal([]byte(read(t, root+"/.pre-commit-hooks.yaml")), &hooks))
	inTree(t, twice)
	must(t, os.WriteFile("meshpatch.yaml", []byte(meshpatch("", "check -f . --suggest").out), 0o644))
	for i, want := range []int{exitFindings, exitDone, exitDone} {
		hook := hooks[i%2]
		if got := meshpatch("", strings.TrimPrefix(hook.Entry, "meshpatch"), hook.Args...); got.code != want {
			t.Errorf("%s: %+v", hook.ID, got)
		}
	}
}

func TestARangeGivesATableOfFiltersByVersion(t *testing.T) {
	filter := func(name, fields string) string {
		return `apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata: {name: ` + name + `, namespace: ` + name + `}
spec:
  configPatches:
  - applyTo: HTTP_FILTER
    match: {listener: {filterChain: {filter: {name: envoy.filters.network.http_connection_manager}}}}
    patch:
      operation: INSERT_BEFORE
      value:
        name: lua
        typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua, ` + fields + "}\n---\n"
	}
	input := filter("old", "inline_code: x = 1") + filter("new", "default_source_code: {inline_string: x = 1}") +
		filter("newer", "inline_code: x = 1, clear_route_cache: false")
	const want = `
EnvoyFilter   1.12-1.14        1.15-1.25        1.26-1.28   Istio's own API
old/old       works            works            works       TrafficExtension from 1.30
new/new       fixable          works            works       TrafficExtension from 1.30
newer/newer   needs a person   needs a person   works       TrafficExtension from 1.30
`
	if got := meshpatch(input, "check --istio 1.12-1.28"); got.code != exitFindings || !strings.Contains(got.out, want) {
		t.Error(got.out)
	}
	if got := meshpatch(input, "check --istio 1.28"); got.code != exitDone || strings.Contains(got.out, "works") {
		t.Error(got.out)
	}
	// That Istio has an API for a filter is advice, and no problem.
	if got := meshpatch(input, "check --istio 1.28 --strict"); got.code != exitDone || !strings.Contains(got.out, "info envoyfilter-has-api") ||
		!strings.HasSuffix(got.out, "No problems in 3 resources.\n") {
		t.Error(got.err)
	}
}

func TestCheckOfADumpAloneAsksForTheManifests(t *testing.T) {
	got := meshpatch("", "check --live ../../examples/stale-webhook/cluster.yaml")
	if got.code != 2 || !strings.Contains(got.err, "name the manifests with -f") {
		t.Errorf("%+v", got)
	}
}

func TestCheckNamesTheCostOfAFixBeforeItIsRun(t *testing.T) {
	got := meshpatch("", "check ../../examples/knative-webhook/manifests")
	for _, want := range []string{"add applier=argocd to keep it", "the cost of dropping it: on a first install"} {
		if !strings.Contains(got.out+got.err, want) {
			t.Errorf("want %q in %+v", want, got)
		}
	}
}

func TestAFixThatRestsOnAGuessWritesNothing(t *testing.T) {
	files := map[string]string{"a.yaml": route("a"), "b.yaml": strings.Replace(route("a"), "a.example", "b.example", 1)}
	inTree(t, files)
	const guess = "assumes that the copy that is read first is the right one"
	got := meshpatch("", "check . --suggest")
	_, fix, _ := strings.Cut(got.err, "Fix: ")
	fix, next, _ := strings.Cut(fix, "\n")
	if !strings.HasPrefix(next, "      This "+guess) || !strings.Contains(got.out, "# MergeDuplicates "+guess) {
		t.Errorf("%+v", got)
	}
	if diff, err := shell(t, fix).Output(); err != nil || !strings.Contains(string(diff), "-  hosts: [b.example.com]") {
		t.Errorf("%s: %v\n%s", fix, err, diff)
	}
	holds(t, files)
	for _, format := range []string{"json", "sarif"} {
		if got := meshpatch("", "check . --results "+format); !strings.Contains(got.out, "the copy that is read first") {
			t.Errorf("%s names no guess: %+v", format, got)
		}
	}
}

func TestTheExamplesGetNoFixThatWritesAGuess(t *testing.T) {
	t.Chdir(fntest.Root(t) + "/examples")
	for function, args := range map[string]string{
		"target-istio":            "--istio 1.14 deploykf-lua",
		"yield-controller-fields": "knative-webhook/manifests",
		"retarget-istiod":         "stale-webhook/manifests --live stale-webhook/cluster.yaml",
	} {
		_, fix, _ := strings.Cut(meshpatch("", "check "+args).out, "Fix: meshpatch run "+function)
		if command, next, _ := strings.Cut(fix, "\n"); !strings.HasSuffix(command, " --diff") || !strings.HasPrefix(next, "      This assumes that ") {
			t.Errorf("%s: %s", function, fix)
		}
	}
}

func TestTheLastLineSaysThatEnvoyFiltersWereNotChecked(t *testing.T) {
	const filter = "apiVersion: networking.istio.io/v1alpha3\nkind: EnvoyFilter\nmetadata: {name: a, namespace: a}\nspec: {}\n"
	for args, want := range map[string]string{
		"check":                                "1 error and 0 warnings in 1 resource. 1 EnvoyFilter was not checked: add --istio VERSION.\n",
		"check --ignore istio-version-unknown": "0 errors and 0 warnings in 1 resource. 1 EnvoyFilter was not checked: add --istio VERSION.\n",
		"check --istio 1.22":                   "No problems in 1 resource.\n",
	} {
		if got := meshpatch(filter, args); !strings.HasSuffix(got.out, want) {
			t.Errorf("%s: %+v", args, got)
		}
	}
}
