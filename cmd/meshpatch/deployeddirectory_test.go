package main

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

const unparsed = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: [\n"

func TestTheUnitsOfADeployedDirectory(t *testing.T) {
	const settings = "apiVersion: meshpatch.dev/v1alpha1\nkind: Repository\nspec: {clusters: [{name: b, units: [{path: shared}]}]}\n"
	flux := fluxKustomization("shared", "path: shared")
	argo := func(directory string) string {
		return application("shared", "source: {path: shared, directory: "+directory+"}")
	}
	for name, c := range map[string]struct {
		files        map[string]string
		want, absent string
	}{
		"a kustomization reports its file that does not parse": {want: "shared/x failed", files: map[string]string{
			"app.yaml": argo("{recurse: true}"), "shared/x/kustomization.yaml": "resources: [a.yaml, b.yaml]\n",
			"shared/x/a.yaml": "{a: [\n", "shared/x/b.yaml": oldFilter("b"),
		}},
		"a kustomization of which Argo CD takes a part stays": {want: "shared/x checked", files: map[string]string{
			"app.yaml": argo("{recurse: true, include: x/a.yaml}"), "shared/x/kustomization.yaml": "resources: [a.yaml, b.yaml]\n",
			"shared/x/a.yaml": oldFilter("a"), "shared/x/b.yaml": oldFilter("b"),
		}},
		"one of which it takes all goes": {want: "shared checked", absent: "shared/x checked", files: map[string]string{
			"app.yaml": argo("{recurse: true}"), "shared/x/kustomization.yaml": "resources: [a.yaml]\n", "shared/x/a.yaml": oldFilter("a"),
		}},
		"an overlay that Flux does not reach stays": {want: "shared/x/y checked", files: map[string]string{
			"flux.yaml": flux, "shared/a.yaml": oldFilter("a"), "shared/x/b.yaml": oldFilter("b"),
			"shared/x/kustomization.yaml": "resources: [b.yaml]\n", "shared/x/y/kustomization.yaml": "resources: [../../a.yaml]\n",
		}},
		"Flux takes no file of another extension": {want: "a checked", absent: "shared checked", files: map[string]string{
			"flux.yaml": flux, "shared/a.txt": oldFilter("a"), "a/kustomization.yaml": "resources: [../shared/a.txt]\n",
		}},
		"Flux lists a file that does not parse": {want: "shared partial", files: map[string]string{
			"flux.yaml": flux, "shared/a.yaml": unparsed, "shared/b.yaml": oldFilter("b"),
		}},
		"Argo CD lists one": {want: "shared partial", files: map[string]string{"app.yaml": argo("{}"), "shared/a.yaml": unparsed}},
		"one that an overlay lists too": {want: "shared partial", files: map[string]string{
			"app.yaml": argo("{}"), "shared/a.yaml": unparsed, "shared/b.yaml": oldFilter("b"), "a/kustomization.yaml": "resources: [../shared/a.yaml]\n",
		}},
		"a template": {want: "shared partial", files: map[string]string{
			"flux.yaml": flux, "shared/a.yaml": "{{ if .on }}\n" + oldFilter("a") + "{{ end }}\n", "shared/b.yaml": oldFilter("b"),
		}},
		"one that Argo CD skips": {want: "shared checked", files: map[string]string{
			"app.yaml": argo("{}"), "shared/a.yaml": "# +argocd:skip-file-rendering\n" + unparsed, "shared/b.yaml": oldFilter("b"),
		}},
		"the settings take no base beside its overlay": {want: "shared/prod checked", absent: "shared/base checked", files: map[string]string{
			".meshpatch.yaml": settings, "shared/base/a.yaml": oldFilter("a"),
			"shared/base/kustomization.yaml": "resources: [a.yaml]\n", "shared/prod/kustomization.yaml": "resources: [../base]\n",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			inTree(t, c.files)
			var described struct {
				Clusters []struct {
					Units []struct{ Path, State string }
				}
			}
			if err := json.Unmarshal([]byte(meshpatch("", "describe . -o json").out), &described); err != nil {
				t.Fatal(err)
			}
			var units []string
			for _, cluster := range described.Clusters {
				for _, u := range cluster.Units {
					units = append(units, u.Path+" "+u.State)
				}
			}
			if !slices.Contains(units, c.want) || slices.Contains(units, c.absent) {
				t.Errorf("got %q", units)
			}
		})
	}
}

func TestADeployerAppliesAFileWhateverAKustomizationMakesOfIt(t *testing.T) {
	for deployer, text := range map[string]string{
		"Flux": fluxKustomization("shared", "path: shared"), "Argo CD": application("shared", "source: {path: shared}"),
	} {
		for use, files := range map[string][]string{
			"a patch":         {"a/kustomization.yaml", "{resources: [a.yaml], patches: [{path: ../shared/patch.yaml}]}", "a/a.yaml", cleanFilter("a")},
			"an input":        {"a/kustomization.yaml", "configMapGenerator: [{name: a, files: [../shared/patch.yaml, ../shared/values.yaml]}]"},
			"a patch now off": {"kustomization.yaml", "resources: [deployer.yaml]"},
		} {
			t.Run(deployer+", "+use, func(t *testing.T) {
				inTree(t, with(map[string]string{"deployer.yaml": text, "shared/patch.yaml": oldFilter("a"), "shared/values.yaml": "a: b\n"}, files...))
				expect(t, errorLines(t), "error filter-name-old shared/patch.yaml")
				if got := succeeds(t, "render . --cluster in-cluster"); !strings.Contains(got.out, "kind: EnvoyFilter") {
					t.Errorf("%+v", got)
				}
				if use == "an input" {
					refused(t, upgrade+" -w -f .", "a would lack ConfigMap")
				} else if got := written(t, upgrade+" -w -f ."); got != "shared/patch.yaml" {
					t.Errorf("wrote %q", got)
				}
			})
		}
	}
}

func TestAFileThatDoesNotParseProvesNothingAbsent(t *testing.T) {
	inTree(t, edited(wholeCluster(), "shop/cache.yaml", "", unparsed))
	expect(t, errorLines(t), "")
}

func TestAFileThatDoesNotParseKeepsItsDirectoryFromEachCluster(t *testing.T) {
	flux := fluxKustomization("own", "path: shared")
	files := map[string]string{"clusters/a/all.yaml": flux, "clusters/b/all.yaml": flux, "shared/a.yaml": cleanFilter("a"), "shared/b.yaml": unparsed}
	for name, more := range map[string][]string{
		"loose":               nil,
		"below its name":      {"shared/b.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\ndata:\n  a: b: c\n"},
		"an overlay lists it": {"x/kustomization.yaml", "resources: [../shared/b.yaml]"},
	} {
		t.Run(name, func(t *testing.T) {
			inTree(t, with(files, more...))
			for _, flags := range []string{"", "--cluster a", "--cluster b"} {
				expect(t, verdicts(t, flags), "error source-unreadable shared/b.yaml")
			}
		})
	}
}

func TestAResourceSetMayDeployAnything(t *testing.T) {
	const head = "apiVersion: fluxcd.controlplane.io/v1\nkind: ResourceSet\nmetadata: {name: all}\nspec:\n  inputs: [{path: edge}]\n"
	child := fluxKustomization("own", "path: '<< inputs.path >>'")
	for spec, want := range map[string]string{
		"  resources:\n" + indented("  - ", child):           "error",
		"  resourcesTemplate: |\n" + indented("    ", child): "error",
		"  resources: [{apiVersion: v1, kind: Namespace}]\n": "warning",
	} {
		inTree(t, map[string]string{
			"clusters/a/all.yaml": fluxApp("sets", "own", ""), "sets/a.yaml": head + spec, "sets/b.yaml": configMap, "edge/a.yaml": oldFilter("a"),
		})
		expect(t, verdicts(t, ""), want+" filter-name-old edge/a.yaml")
		if got := meshpatch("", "describe .").out; strings.Contains(got, "what the ResourceSet all generates") != (want == "error") {
			t.Error(got)
		}
	}
}

func TestLooseCopiesAreOfTheTopicDuplicates(t *testing.T) {
	inTree(t, with(kustomizations("app", configMap), "a.yaml", cleanFilter("a"), "b.yaml", cleanFilter("a")))
	expect(t, verdicts(t, "--only duplicates"), "warning source-copies-loose b.yaml")
	expect(t, verdicts(t, "--only iap"), "")
}

func TestSinceSeesAChangeInADirectoryOfAHelmfile(t *testing.T) {
	const helmfile = "releases: [{name: edge, chart: ./edge}]\n"
	for name, more := range map[string][]string{"plain": nil, "a kustomization": {"edge/kustomization.yaml", "resources: [a.yaml, b.yaml]"}} {
		t.Run(name, func(t *testing.T) {
			files := with(map[string]string{"helmfile.yaml": helmfile, "edge/a.yaml": oldFilter("a"), "edge/b.yaml": cleanFilter("b")}, more...)
			files["spare/c.yaml"] = oldFilter("c")
			inTree(t, files)
			commit(t)
			become(t, with(files, "edge/a.yaml", "# Note.\n"+oldFilter("a")))
			expect(t, verdicts(t, "--since HEAD"), "")
			become(t, with(files, "helmfile.yaml", strings.Replace(helmfile, "}]", "}, {name: spare, chart: ./spare}]", 1)))
			expect(t, verdicts(t, "--since HEAD"), "error filter-name-old spare/c.yaml")
			become(t, with(files, "edge/b.yaml", oldFilter("b")))
			expect(t, verdicts(t, "--since HEAD"), "error filter-name-old edge/b.yaml")
			if got := written(t, upgrade+" --since HEAD -w -f ."); got != "edge/a.yaml edge/b.yaml" {
				t.Errorf("wrote %q", got)
			}
		})
	}
}

func TestOneClusterIsNotAllDoneIfItMayDeployWhatWasLeftOut(t *testing.T) {
	set := document("fluxcd.controlplane.io/v1", "ResourceSet", "flux", "all", "resources: [{apiVersion: kustomize.toolkit.fluxcd.io/v1}]")
	inTree(t, map[string]string{"clusters/a/all.yaml": fluxApp("sets", "own", ""), "sets/a.yaml": set, "edge/a.yaml": oldFilter("a")})
	expect(t, verdicts(t, "--cluster a"), "warning source-unrendered sets/a.yaml")
	if got := meshpatch("", upgrade+" --diff -f . --cluster a"); !strings.Contains(got.err, "what the ResourceSet all generates") {
		t.Errorf("%+v", got)
	}
}
