package main

import (
	"encoding/json"
	"maps"
	"os"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

// overlay is a base, and an overlay whose kustomization ends in the given fields and has a copy of the base's route.
func overlay(fields string, more ...string) map[string]string {
	files := map[string]string{
		"base/kustomization.yaml": "resources: [route.yaml]\n",
		"base/route.yaml":         route("shop"),
		"prod/kustomization.yaml": "resources: [../base]\n" + fields + "\n",
		"prod/sub/host.yaml":      strings.Replace(route("shop"), "shop.example", "prod.example", 1),
	}
	for i := 0; i < len(more); i += 2 {
		files[more[i]] = more[i+1]
	}
	return files
}

func builtin(kind, fields string) string {
	return "{apiVersion: builtin, kind: " + kind + ", metadata: {name: x}, " + fields + "}"
}

const mergeFirst = "run merge-duplicates onConflict=first"

func TestNoFormOfPatchIsMergedOrEdited(t *testing.T) {
	patcher := builtin("PatchTransformer", "path: sub/host.yaml")
	for name, files := range map[string]map[string]string{
		"patches":               overlay("patches: [{path: sub/host.yaml}]"),
		"patchesStrategicMerge": overlay("patchesStrategicMerge: [./sub/host.yaml]"),
		"patchesJson6902":       overlay("patchesJson6902: [{path: sub/host.yaml, target: {name: shop}}]"),
		"patches as strings":    overlay("patches: [sub/host.yaml]"),
		"replacements":          overlay("replacements: [{path: sub/host.yaml}]"),
		"ConfigMap source":      overlay("configMapGenerator: [{name: a, files: [key=sub/host.yaml]}]"),
		"Secret source":         overlay("secretGenerator: [{name: a, files: [sub/host.yaml]}]"),
		"Helm values":           overlay("helmCharts: [{name: a, valuesFile: sub/host.yaml}]"),
		"function config":       overlay("transformers: [sub/host.yaml]"),
		"transformer":           overlay("transformers: [t.yaml]", "prod/t.yaml", patcher),
		"inline transformer":    overlay("transformers:\n- |\n  " + builtin("PatchStrategicMergeTransformer", "paths: [sub/host.yaml]")),
		"transformer directory": overlay("transformers: [../t]", "t/kustomization.yaml", "resources: [t.yaml]", "t/t.yaml", patcher),
		"generator":             overlay("generators: [g.yaml]", "prod/g.yaml", builtin("ConfigMapGenerator", "files: [sub/host.yaml]")),
		"component":             overlay("components: [sub]", "prod/sub/Kustomization", "kind: Component\npatches: [{path: host.yaml}]"),
		"broken kustomization":  overlay("patches: [{path: sub/host.yaml"),
		"commented out":         overlay("#patches:\n#- path: sub/host.yaml"),
		"also a resource":       overlay("patches: [{path: sub/host.yaml}]", "prod/sub/kustomization.yml", "resources: [host.yaml]"),
		"outside its root":      overlay("", ".git/HEAD", "", "x/kustomization.yaml", "patches: [{path: ../prod/sub/host.yaml}]"),
	} {
		t.Run(name, func(t *testing.T) {
			inTree(t, files)
			must(t, os.Symlink("prod/sub/host.yaml", "link.yaml"))
			for _, input := range []string{"-f .", "-f base -f prod/sub", "-f prod/sub/host.yaml -f base/route.yaml", "-f base -f link.yaml"} {
				if got := meshpatch("", "check --no-render "+input); got.code != exitDone || strings.Contains(got.out, "merge-") {
					t.Errorf("check %s: %+v", input, got)
				}
				if got := meshpatch("", mergeFirst+" --no-render -w "+input); got.code != exitDone || !strings.Contains(got.err, "[source-unrendered]") {
					t.Errorf("merge %s: %+v", input, got)
				}
				holds(t, files)
			}
			if got := meshpatch("", "check --no-render ."); strings.Contains(got.out, "No problems") || !strings.HasSuffix(got.out, "not checked: render first.\n") {
				t.Errorf("%+v", got)
			}
			if got := meshpatch("", setHeader+" -w -f prod/sub/host.yaml"); got.code != exitUsage {
				t.Errorf("a patch alone: %+v", got)
			}
			for _, args := range []string{"check --ignore source-unrendered .", mergeFirst + " -w -f ."} {
				if got := meshpatch("", args); got.code != exitDone || strings.Contains(got.out+got.err, "merge-") {
					t.Errorf("rendered, %s: %+v", args, got)
				}
			}
			holds(t, files)
			edited := maps.Clone(files)
			edited["base/route.yaml"] += header
			meshpatch("", setHeader+" --no-render -w -f .")
			holds(t, edited)
		})
	}
}

func TestCopiesOfDifferentOwnersStayApart(t *testing.T) {
	for name, files := range map[string]map[string]string{
		"two overlays": overlay("", "prod/kustomization.yaml", "resources: [sub/host.yaml]"),
		"not listed":   overlay(""),
		"renamed base": overlay("", "prod/kustomization.yaml", "resources: [../base, sub/host.yaml]", "base/kustomization.yaml", "resources: [route.yaml]\nnamePrefix: a-"),
		"component":    overlay("components: [sub]", "prod/sub/kustomization.yaml", "kind: Component\nresources: [host.yaml]"),
		"two charts":   {"a/Chart.yaml": "name: a", "a/templates/r.yaml": route("shop"), "b/Chart.yaml": "name: b", "b/templates/r.yaml": route("shop")},
		"merge-into": overlay("", "prod/kustomization.yaml", "resources: [../base, sub/host.yaml]",
			"prod/sub/host.yaml", strings.Replace(route("copy"), "spec:", "  annotations: {meshpatch.dev/merge-into: shop}\nspec:", 1)),
		"directive": {"a.yaml": route("shop"), "b.yaml": route("shop") + "$patch: delete\n"},
	} {
		t.Run(name, func(t *testing.T) {
			inTree(t, files)
			for _, args := range []string{"check --ignore source-unrendered .", mergeFirst + " -w -f ."} {
				// Once it is rendered, a renamed copy is in one unit with its target.
				if name == "merge-into" {
					args += " --no-render"
				}
				if got := meshpatch("", args); got.code != exitDone {
					t.Errorf("%s: %+v", args, got)
				}
			}
			holds(t, files)
		})
	}
}

func TestAKustomizationThatGetsAResourceTwiceFails(t *testing.T) {
	files := overlay("", "prod/kustomization.yaml", "resources: [../base, sub/host.yaml]")
	inTree(t, files)
	for _, args := range []string{"check .", mergeFirst + " -w -f ."} {
		if got := meshpatch("", args); got.code != exitFindings || !strings.Contains(got.out+got.err, "prod/kustomization.yaml gets both") || strings.Contains(got.out+got.err, "meshpatch run") {
			t.Errorf("%s: %+v", args, got)
		}
	}
	holds(t, files)
}

func TestCopiesThatOneKustomizationListsAreMerged(t *testing.T) {
	inTree(t, map[string]string{"kustomization.yaml": "resources: [a.yaml, b.yaml]", "a.yaml": route("a"), "b.yaml": route("a") + "---\n" + route("b")})
	meshpatch("", "run merge-duplicates -w -f .")
	if got := meshpatch("", "check ."); got.out != "No problems in 2 resources.\n" {
		t.Errorf("%+v", got)
	}
}

func TestFilesThatTheirKustomizationDoesNotList(t *testing.T) {
	files := map[string]string{
		"kustomization.yaml": "resources: []", "dispatch.yaml": route("a"), "b.yaml": route("a"),
		"patches/a.yaml": route("a"), "host_patch.yaml": route("a"),
	}
	inTree(t, files)
	if got := meshpatch("", "check --no-render ."); got.code != exitFindings || strings.Contains(got.out, "meshpatch run") {
		t.Errorf("%+v", got)
	}
	meshpatch("", "run merge-duplicates --no-render -w -f .")
	files["dispatch.yaml"] = ""
	holds(t, files)
}

func TestTheUpgradeTableSaysThatItLeavesOutPatches(t *testing.T) {
	inTree(t, map[string]string{
		"kustomization.yaml": "resources: [a.yaml]\npatches: [{patch: '[]', target: {name: a}}]",
		"a.yaml":             "apiVersion: networking.istio.io/v1alpha3\nkind: EnvoyFilter\nmetadata: {name: a, namespace: a}\nspec: {}\n",
	})
	for args, want := range map[string]bool{".": true, "a.yaml": false} {
		if got := meshpatch("", "check --no-render --istio 1.16-1.31 "+args); strings.Contains(got.out, "before any kustomize patch") != want {
			t.Errorf("%s: %+v", args, got)
		}
	}
}

func TestAFluxKustomizationIsAResource(t *testing.T) {
	const flux = "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {name: a}\nspec: {path: .}\n"
	inTree(t, map[string]string{"kustomization.yaml": flux})
	if got := meshpatch("", "check ."); got.out != "No problems in 1 resource.\n" {
		t.Errorf("%+v", got)
	}
}

func TestCheckNamesWhatItDidNotJudge(t *testing.T) {
	inTree(t, overlay("patches: [{path: sub/host.yaml}, {path: ops.json}, {patch: '[]'}]",
		"prod/ops.json", `[{"op": "remove", "path": "/spec"}]`,
		"remote/kustomization.yaml", "resources: [https://example.com/base]",
		"chart/Chart.yaml", "apiVersion: v2\nname: a",
		"chart/templates/route.yaml", route("{{ .Values.name }}")))
	var results []struct{ File struct{ Path string } }
	must(t, json.Unmarshal([]byte(meshpatch("", "check . --no-render --results json --results-file -").out), &results))
	var paths []string
	for _, result := range results {
		paths = append(paths, result.File.Path)
	}
	if got := strings.Join(paths, " "); got != "chart/templates/route.yaml prod/kustomization.yaml prod/ops.json prod/sub/host.yaml remote/kustomization.yaml" {
		t.Error(got)
	}
	if got := meshpatch("", "check . --no-render --ignore source-unrendered"); got.out != "0 errors and 0 warnings in 1 resource. 5 kustomize or Helm files were not checked: render first.\n" {
		t.Errorf("%+v", got)
	}
	if got := meshpatch("", setHeader+" -f base -f prod"); got.out != route("shop")+header+"---\n"+read(t, "prod/sub/host.yaml") {
		t.Errorf("the patch does not pass through: %+v", got)
	}
}

func TestAPatchInAKptPackageIsLeftAlone(t *testing.T) {
	item := func(path, text string) (object map[string]any) {
		must(t, yaml.Unmarshal([]byte(text), &object))
		object["metadata"].(map[string]any)["annotations"] = map[string]string{"internal.config.kubernetes.io/path": path}
		return object
	}
	const kustomization = "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\nmetadata: {name: k}\n"
	for fields, want := range map[string]int{"patches: [{path: b.yaml}]": 2, "namePrefix: a": 1} {
		list := map[string]any{
			"apiVersion": "config.kubernetes.io/v1", "kind": "ResourceList",
			"functionConfig": item("fn.yaml", "apiVersion: meshpatch.dev/v1alpha1\nkind: MergeDuplicates\nmetadata: {name: m}"),
			"items":          []any{item("p/a.yaml", route("a")), item("p/b.yaml", route("a")), item("p/kustomization.yaml", kustomization+fields)},
		}
		for _, marshal := range []func(any) ([]byte, error){yaml.Marshal, json.Marshal} {
			text, err := marshal(list)
			must(t, err)
			if got := meshpatch(string(text), ""); got.code != exitDone || strings.Count(got.out, "a.example.com") != want {
				t.Errorf("%s: %+v", fields, got)
			}
		}
	}
}
