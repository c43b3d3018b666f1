package main

import (
	"os"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/kustomize/kyaml/fn/framework"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	"meshpatch.dev/meshpatch/functions"
	"meshpatch.dev/meshpatch/internal/cli"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/testing/triggered"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

func TestAfterAFailureTheResultsFileSaysSo(t *testing.T) {
	files := map[string]string{"pkg/a.yaml": route("a"), "bad.yaml": route("b") + "  - [\n"}
	for args, want := range map[string]string{
		setHeader + " -f pkg -w":      "permission denied",
		setHeader + " -f bad.yaml":    "invalid YAML",
		setHeader + " -f pkg --wrtie": "unknown flag",
		"run enable-iapp -f pkg":      "unknown function",
		"check bad.yaml":              "invalid YAML",
	} {
		for _, format := range cli.ResultFormats {
			inTree(t, files)
			must(t, os.Chmod("pkg/a.yaml", 0o444))
			results := " --results " + format + " --results-file pkg/results.json "
			if format == "text" {
				results = " --results-file pkg/results.txt "
			}
			path := strings.Fields(results)[len(strings.Fields(results))-1]
			if earlier := meshpatch("", setHeader+" -f pkg"+results); earlier.code != exitDone || !strings.Contains(read(t, path), "VirtualService") {
				t.Fatalf("%+v", earlier)
			}
			got := meshpatch("", strings.Replace(args, " ", results, 1))
			triggered.NotePrinted(read(t, path))
			if saved := read(t, path); got.code != exitUsage || !strings.Contains(saved, "command-failed") ||
				!strings.Contains(saved, want) || strings.Contains(saved, "VirtualService") {
				t.Errorf("%s as %s: %+v, and saved %s", args, format, got, saved)
			}
		}
	}
	if got := meshpatch("", setHeader+" -f pkg -w --results-file -"); got.code != exitUsage || got.out != "" {
		t.Errorf("%+v", got)
	}
}

func TestAFailureIsNeverSavedOverAnInput(t *testing.T) {
	files := map[string]string{"pkg/a.yaml": route("a") + "  - [\n", "pkg/b.yaml": route("b"), "notes": "- [\n"}
	inTree(t, files)
	for _, args := range []string{
		"check pkg --results-file pkg/a.yaml", "check pkg --results-file pkg/b.yaml", "check notes --results-file notes",
		"run -c notes --results-file notes", "check --live notes -f pkg --results-file ./notes",
	} {
		if got := meshpatch("", args); got.code != exitUsage {
			t.Errorf("%s: %+v", args, got)
		}
		holds(t, files)
	}
}

func TestAConfigObeysTheLimitOnInput(t *testing.T) {
	inTree(t, map[string]string{"c.yaml": "apiVersion: meshpatch.dev/v1alpha1\nkind: MergeDuplicates\n" + strings.Repeat("# padding\n", 200)})
	const refusal = "meshpatch: c.yaml: the input is larger than 1024 bytes; raise the limit with --max-input or MESHPATCH_MAX_INPUT\n"
	t.Setenv("MESHPATCH_MAX_INPUT", "1KiB")
	for _, args := range []string{"run -c c.yaml", "c.yaml"} {
		if got := meshpatch(route("a"), args); got != (outcome{exitUsage, "", refusal}) {
			t.Errorf("%s: %+v", args, got)
		}
	}
	if got := meshpatch(route("a"), "run -c c.yaml --max-input 3KiB"); got.code != exitDone {
		t.Errorf("%+v", got)
	}
}

// broken edits every resource, and then panics.
type broken struct{}

func (*broken) Validate() error { return nil }

func (*broken) Run(pass *fn.Pass) {
	for _, r := range pass.All() {
		node.Delete(r.Root(), "spec")
	}
	panic("two\nlines")
}

func TestAPanicGivesOneLineAndNoChange(t *testing.T) {
	defer func(all []*fn.Definition) { functions.Definitions = all }(functions.Definitions)
	functions.Definitions = append(slices.Clip(functions.Definitions), &fn.Definition{
		Kind: "Broken", Rules: &fn.Rules{}, New: func() fn.Function { return &broken{} },
		Check: func(pass *fn.Pass, _ fn.CheckOptions) { new(broken).Run(pass) },
	})
	const config = "{apiVersion: meshpatch.dev/v1alpha1, kind: Broken}"
	const list = "apiVersion: config.kubernetes.io/v1\nkind: ResourceList\nitems:\n- {apiVersion: v1, kind: Pod, spec: {}}\nfunctionConfig: " + config + "\n"
	files := map[string]string{"a.yaml": route("a")}
	inTree(t, files)
	for _, args := range []string{"run broken -f . -w", "run broken -f .", "check .", ""} {
		got := meshpatch(list, args)
		if got.code != exitUsage || got.out != "" || strings.Count(got.err, "\n") != 1 ||
			!strings.HasPrefix(got.err, "meshpatch: internal error at meshpatch/failure_test.go:") || !strings.Contains(got.err, "two lines") {
			t.Errorf("%s: %+v", args, got)
		}
		holds(t, files)
	}
	hosted := framework.ResourceList{Items: []*yaml.RNode{yaml.MustParse(route("a"))}, FunctionConfig: yaml.MustParse(config)}
	if err := functions.Processor().Process(&hosted); err == nil || len(hosted.Results) != 1 || hosted.Items[0].Field("spec") == nil {
		t.Errorf("the library gave %v, %v", err, hosted.Results)
	}
}

func TestAFileThatAHostedConfigNamesObeysTheLimitOnInput(t *testing.T) {
	inTree(t, map[string]string{"big.yaml": route("a") + strings.Repeat("# padding\n", 200)})
	t.Setenv("MESHPATCH_MAX_INPUT", "1KiB")
	got := meshpatch("apiVersion: config.kubernetes.io/v1\nkind: ResourceList\nitems: []\n"+
		"functionConfig: {apiVersion: meshpatch.dev/v1alpha1, kind: MergeDuplicates, spec: {files: [big.yaml]}}\n", "")
	if got.code != exitUsage || !strings.Contains(got.err, "big.yaml: the input is larger than 1024 bytes") {
		t.Errorf("%+v", got)
	}
}
