package main

import (
	"encoding/json"
	"os"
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

func TestFluxRefusesADirectoryWhosePartsOverlap(t *testing.T) {
	const lists = "resources: [a.yaml]\n"
	inShop := strings.Replace(cleanFilter("a"), "istio-system", "shop", 1)
	for name, c := range map[string]struct {
		spec    string
		files   []string
		refused bool
	}{
		"a file and a kustomization": {"path: shared", []string{"shared/a.yaml", cleanFilter("a")}, true},
		"two kustomizations":         {"path: shared", []string{"shared/y/kustomization.yaml", lists, "shared/y/a.yaml", cleanFilter("a")}, true},
		"a base and its overlay":     {"path: shared", []string{"shared/y/kustomization.yaml", "resources: [../x]\n"}, true},
		"one target namespace":       {"path: shared, targetNamespace: a", []string{"shared/a.yaml", inShop}, true},
		"a prefix for all":           {"path: shared, namePrefix: a-", []string{"shared/a.yaml", cleanFilter("a")}, true},
		"a component":                {"path: shared", []string{"shared/c/kustomization.yaml", "kind: Component\nnamePrefix: c-\n"}, true},
		"two namespaces":             {"path: shared", []string{"shared/a.yaml", inShop}, false},
		"a copy under another name":  {"path: shared", []string{"shared/y/kustomization.yaml", lists + "namePrefix: y-\n", "shared/y/a.yaml", cleanFilter("a")}, false},
		"the root of any repository": {"path: ./", []string{"shared/a.yaml", cleanFilter("a")}, false},
	} {
		t.Run(name, func(t *testing.T) {
			inTree(t, with(map[string]string{
				"flux.yaml": fluxKustomization("shared", c.spec), "shared/x/kustomization.yaml": lists, "shared/x/a.yaml": cleanFilter("a"),
			}, c.files...))
			if got := errorLines(t); strings.Contains(got, "error source-unrendered") != c.refused {
				t.Errorf("got %q", got)
			}
		})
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

func TestAResourceSetOfRemoteChartsDeploysNoDirectory(t *testing.T) {
	const set = "apiVersion: fluxcd.controlplane.io/v1\nkind: ResourceSet\nmetadata: {name: all}\nspec:\n  resources:\n" +
		"  - {apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, spec: {chart: {spec: {chart: edge, sourceRef: {kind: KIND}}}}}\n"
	for kind, want := range map[string]string{"HelmRepository": "warning", "GitRepository": "error"} {
		inTree(t, map[string]string{
			"clusters/a/all.yaml": fluxApp("sets", "own", ""), "sets/a.yaml": strings.Replace(set, "KIND", kind, 1),
			"sets/b.yaml": configMap, "edge/a.yaml": oldFilter("a"),
		})
		expect(t, verdicts(t, ""), want+" filter-name-old edge/a.yaml")
	}
}

func TestAFileIsAnErrorBesideIstiosOnlyIfItsDeployerRejectsIt(t *testing.T) {
	const (
		fault    = "error source-unreadable shared/b.yaml"
		repeated = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\ndata:\n  a: b\n  a: b\n"
		notes    = "of: {apiVersion: v1, kind: ConfigMap}\nsays: a: b\n"
		template = "{{ if .on }}\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n{{ end }}\n"
	)
	flux, argo := fluxKustomization("own", "path: shared"), application("own", "source: {path: shared}")
	plugin := application("own", "source: {path: shared, plugin: {name: fill}}")
	for name, each := range map[string]struct{ deployer, text, want string }{
		"Flux, a repeated key":       {flux, repeated, fault},
		"Flux, no resource":          {flux, notes, fault},
		"Flux, a template":           {flux, template, fault},
		"Argo CD, a resource":        {argo, unparsed, fault},
		"Argo CD, a template":        {argo, template, fault},
		"Argo CD, a repeated key":    {argo, repeated, ""},
		"Argo CD, no resource":       {argo, notes, ""},
		"Argo CD, a lost filter":     {argo, "apiVersion: networking.istio.io/v1alpha3\nkind: EnvoyFilter\nspec: a: b\n", fault},
		"Argo CD, braces in a value": {argo, cleanFilter("b") + "# {{a}}\n  a: b: c\n", fault},
		"a plugin, a resource":       {plugin, unparsed, ""},
		"a plugin, a template":       {plugin, template, ""},
	} {
		t.Run(name, func(t *testing.T) {
			inTree(t, map[string]string{"deployer.yaml": each.deployer, "shared/a.yaml": cleanFilter("a"), "shared/b.yaml": each.text})
			expect(t, errorLines(t), each.want)
			expect(t, errorLines(t, "--cluster in-cluster"), each.want)
		})
	}
}

func TestATemplateInTheDirectoryOfAHelmfileIsDeployed(t *testing.T) {
	inTree(t, map[string]string{
		"clusters/a/all.yaml": fluxKustomization("own", "path: shared"), "shared/a.yaml": cleanFilter("a"),
		"helmfile.yaml": "releases: [{name: edge, chart: ./edge}]\n", "edge/a.yaml": cleanFilter("b") + "# {{a}}\n  a: b: c\n",
	})
	expect(t, verdicts(t, ""), "warning source-unrendered edge/a.yaml")
}

func TestArgoCDReadsAManifestThroughASymlink(t *testing.T) {
	on := func(cluster string) string {
		return "---\n" + strings.Replace(application(cluster, "source: {path: "+cluster+"}"), "namespace: api", "name: "+cluster, 1)
	}
	inTree(t, map[string]string{"apps.yaml": on("test") + on("prod"), "test/a.yaml": oldFilter("a"), "prod/b.yaml": configMap})
	must(t, os.Symlink("../test/a.yaml", "prod/a.yaml"))
	if got := errorLines(t, "--cluster prod"); !strings.HasPrefix(got, "error filter-name-old") {
		t.Errorf("prod has %q", got)
	}
	if got := errorLines(t, "--cluster test"); !strings.HasPrefix(got, "error filter-name-old") {
		t.Errorf("test has %q", got)
	}
	refused(t, upgrade+" -w -f . --cluster test", "prod")
	succeeds(t, upgrade+" -w -f .")
	expect(t, errorLines(t), "")
}

func TestASecondClusterMakesNothingNewInTheFirst(t *testing.T) {
	flux := fluxKustomization("own", "path: shared")
	files := map[string]string{"clusters/b/all.yaml": flux, "shared/kustomization.yaml": "resources: [a.yaml]", "shared/a.yaml": oldFilter("a")}
	inTree(t, files)
	commit(t)
	become(t, with(files, "clusters/a/all.yaml", flux))
	if got := meshpatch("", "check --istio 1.30 --since HEAD ."); !strings.Contains(got.out, "In: shared on a\n") {
		t.Errorf("%+v", got)
	}
	succeeds(t, upgrade+" --since HEAD --cluster b --check -f .")
	become(t, with(files, "clusters/a/all.yaml", flux, "shared/kustomization.yaml", "resources: [gone.yaml]"))
	expect(t, errorLines(t, "--since HEAD --cluster b"), "error source-unrendered shared/kustomization.yaml")
}

func TestAChangedResourceSetMayBringTheTarget(t *testing.T) {
	set := document("fluxcd.controlplane.io/v1", "ResourceSet", "flux-system", "far",
		"inputs: [{version: v1}], resources: [{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease}]")
	files := with(wholeCluster(), "clusters/prod/far.yaml", set)
	inTree(t, files)
	commit(t)
	become(t, edited(files, "shop/login.yaml", "", ""))
	expect(t, errorLines(t, "--since HEAD"), "error reference-lost rules/policy.yaml")
	become(t, edited(files, "shop/login.yaml", "", "", "clusters/prod/far.yaml", ": v1}", ": v2}"))
	expect(t, errorLines(t, "--since HEAD"), "")
}
