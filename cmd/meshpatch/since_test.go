package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"sigs.k8s.io/kustomize/kyaml/fn/framework"
)

func commit(t *testing.T) {
	t.Helper()
	tool(t, "git")
	must(t, shell(t, "git init -q && git add -A && git -c user.name=t -c user.email=t@example.com commit -q --allow-empty -m next").Run())
}

// become replaces the files of the working directory.
func become(t *testing.T, files map[string]string) {
	t.Helper()
	entries, err := os.ReadDir(".")
	must(t, err)
	for _, entry := range entries {
		if entry.Name() != ".git" {
			must(t, os.RemoveAll(entry.Name()))
		}
	}
	for path, text := range files {
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		must(t, os.WriteFile(path, []byte(text), 0o644))
	}
}

func TestSinceSeesWhatAChangeDoesAnywhere(t *testing.T) {
	tool(t, "helm")
	cases, err := filepath.Abs("../../testdata/since")
	must(t, err)
	for name, code := range map[string]string{
		"ambient-context": "ambient-auth-lost", "deleted-patch": "filter-name-old", "files-get": "lua-syntax", "helmrelease-patch": "filter-name-old",
	} {
		t.Run(name, func(t *testing.T) {
			inCopyOf(t, filepath.Join(cases, name, "before"))
			commit(t)
			become(t, nil)
			must(t, os.CopyFS(".", os.DirFS(filepath.Join(cases, name, "after"))))
			if got := meshpatch("", "check --istio 1.28 --since HEAD ."); got.code != exitFindings || !strings.Contains(got.out, "error "+code) {
				t.Errorf("%+v", got)
			}
		})
	}
}

func TestSinceCountsOldFaultsAndReportsNewOnes(t *testing.T) {
	files := twoOverlays("istio/kustomization.yaml", "resources: [istiod.yaml]", "istio/istiod.yaml", istiod("1.22.0"))
	inTree(t, files)
	commit(t)
	const old = "0 errors and 0 warnings in 3 resources of 3 units. Not shown, since they are not new: 1 error and 0 warnings.\n"
	expect(t, succeeds(t, "check --strict --since HEAD .").out, old)

	moved := with(files, "base/kustomization.yaml", "resources: [sub/b.yaml]", "base/sub/b.yaml", "# Moved.\n\n"+oldFilter("a"), "live/kustomization.yaml", files["prod/kustomization.yaml"])
	delete(moved, "base/a.yaml")
	delete(moved, "prod/kustomization.yaml")
	become(t, moved)
	here, err := os.Getwd()
	must(t, err)
	expect(t, succeeds(t, "check --strict --since HEAD .").out, old)
	t.Chdir(t.TempDir())
	expect(t, succeeds(t, "check --strict --since HEAD "+here).out, old)
	t.Chdir(here)

	become(t, with(files, "test/kustomization.yaml", "resources: [../base]\nnamespace: test\n"))
	expect(t, places(t, "", "--since HEAD ."), "filter-name-old base/a.yaml:10 test")
	expect(t, places(t, "", "--istio 1.22 --since HEAD test"), "filter-name-old base/a.yaml:10 test")
	if got := meshpatch("", "check --since=--output=x ."); got.code != exitUsage || !strings.Contains(got.err, "--since --output=x: git merge-base") {
		t.Errorf("%+v", got)
	}
}

func TestSinceSeesWhatANewIstiodDoesToAnOldFilter(t *testing.T) {
	files := kustomizations("istio", istiod("1.16.0"), "edge", oldFilter("a"))
	inTree(t, files)
	commit(t)
	become(t, with(files, "istio/all.yaml", istiod("1.22.0")))
	expect(t, places(t, "", "--since HEAD ."), "filter-name-old edge/all.yaml:10 edge")
}

func TestSincePassesAChangeThatCorrectsAnUnreadableTree(t *testing.T) {
	inTree(t, map[string]string{"a.yaml": route("a") + "  - [\n"})
	commit(t)
	become(t, map[string]string{"a.yaml": cleanFilter("a")})
	if got := succeeds(t, "check --istio 1.22 --since HEAD ."); !strings.Contains(got.out, "the earlier tree cannot be read: a.yaml:") {
		t.Errorf("%+v", got)
	}
}

func TestSinceRendersAnUnchangedChartOnceAndLeavesNothingBehind(t *testing.T) {
	helm, log, scratch := tool(t, "helm"), filepath.Join(t.TempDir(), "log"), t.TempDir()
	files := map[string]string{".gitignore": "ignored.yaml\n", "a/templates/ignored.yaml": oldFilter("ignored")}
	for _, name := range []string{"a", "b", "c"} {
		files[name+"/Chart.yaml"], files[name+"/templates/f.yaml"] = chartFile, oldFilter(name)
	}
	inTree(t, files)
	commit(t)
	bin := t.TempDir()
	must(t, os.WriteFile(filepath.Join(bin, "helm"), fmt.Appendf(nil, "#!/bin/sh\necho run >> '%s'\nexec '%s' \"$@\"\n", log, helm), 0o755))
	t.Setenv("PATH", bin+string(os.PathListSeparator)+os.Getenv("PATH"))
	t.Setenv("TMPDIR", scratch)
	become(t, with(files, "a/README.md", "Read me.\n"))
	succeeds(t, "check --istio 1.22 --since HEAD .")
	if left, _ := os.ReadDir(scratch); strings.Count(read(t, log), "run") != 4 || len(left) > 0 {
		t.Errorf("helm ran %q, and %v is left", read(t, log), left)
	}
}

func TestRunSinceTakesTheUnitsThatRenderDifferently(t *testing.T) {
	files := kustomizations("a", oldFilter("a"), "b", oldFilter("b"), "c", oldFilter("c"))
	inTree(t, files)
	commit(t)
	succeeds(t, upgrade+" --since HEAD --check -f .")
	files = with(files, "a/kustomization.yaml", "resources: [all.yaml]\nnamePrefix: x-\n", "b/kustomization.yaml", "resources: [all.yaml] # The same.\n")
	become(t, files)
	succeeds(t, upgrade+" --since HEAD -w -f .")
	holds(t, with(files, "a/all.yaml", renamed(files)["a/all.yaml"]))
}

// fleet is a tree in which each switch, kept in another kind of file, brings in one error of its own.
type fleet struct {
	faults [8]bool
	// The others move files and lines.
	padding     int
	base, chart string
}

func (f fleet) files() map[string]string {
	pick := func(fault int, bad, good string) string {
		return map[bool]string{true: bad, false: good}[f.faults[fault]]
	}
	name := func(fault int) string { return pick(fault, oldManager, newManager) }
	filter := func(resource, name string) string {
		own := strings.Replace(oldFilter(resource), "istio-system", resource, 1)
		return strings.Repeat("# A note.\n", f.padding) + strings.Replace(own, oldManager, name, 1)
	}
	const target = "target: {kind: EnvoyFilter, name: %s}"
	const replace = "- {op: replace, path: /spec/configPatches/0/match/listener/filterChain/filter/name, value: %s}"
	files := map[string]string{
		f.base + "/kustomization.yaml":     "resources: [based.yaml, patched.yaml, fluxed.yaml]",
		f.base + "/based.yaml":             filter("based", name(0)),
		f.base + "/patched.yaml":           filter("patched", newManager),
		f.base + "/fluxed.yaml":            filter("fluxed", "'${NAME}'"),
		"patches/p.yaml":                   fmt.Sprintf(replace, name(1)),
		"app/kustomization.yaml":           "resources: [../" + f.base + pick(2, ", added.yaml", "") + "]\npatches: [{path: ../patches/p.yaml, " + fmt.Sprintf(target, "patched") + "}]",
		f.chart + "/Chart.yaml":            chartFile,
		f.chart + "/data/name.txt":         name(3),
		f.chart + "/templates/read.yaml":   filter("read", `{{ .Files.Get "data/name.txt" }} `),
		f.chart + "/templates/valued.yaml": filter("valued", "{{ .Values.name }} "),
		"values/prod.yaml":                 "name: " + name(4),
		"plain/f.yaml":                     filter("plain", name(5)),
		"clusters/prod/all.yaml": deploys("plain", "old") + "---\n" + fluxKustomization("app", "path: app, postBuild: {substitute: {NAME: "+name(6)+"}}") +
			"---\napiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: c}\n" +
			"spec: {chart: {spec: {chart: ./" + f.chart + ", sourceRef: {kind: GitRepository}, valuesFiles: [values/prod.yaml]}}}\n",
		"old/f.yaml": filter("deleted", oldManager),
	}
	if f.faults[2] {
		files["app/added.yaml"] = filter("added", oldManager)
	}
	// Without its kustomization, Flux deploys every file of the directory.
	if !f.faults[7] {
		files["old/kustomization.yaml"] = "resources: [f.yaml]\npatches: [{patch: '" + fmt.Sprintf(replace, newManager) + "', " + fmt.Sprintf(target, "deleted") + "}]"
	}
	return files
}

// errorsOf returns the code and the resource of each error.
func errorsOf(t *testing.T, args string) (all []string) {
	t.Helper()
	got := meshpatch("", "check --istio 1.28 --results json . "+args)
	var results framework.Results
	if err := json.Unmarshal([]byte(got.out), &results); err != nil || got.code != results.ExitCode() {
		t.Fatalf("%v: %+v", err, got)
	}
	for _, r := range results {
		if r.Severity == framework.Error && r.ResourceRef != nil {
			all = append(all, r.Tags["code"]+" "+r.ResourceRef.Name)
		} else if r.Severity == framework.Error {
			t.Fatal(r)
		}
	}
	slices.Sort(all)
	return all
}

func TestSinceIsRedExactlyWhenTheFullCheckGainsAnError(t *testing.T) {
	tool(t, "helm")
	steps, _ := strconv.Atoi(cmp.Or(os.Getenv("MESHPATCH_SINCE_STEPS"), "16"))
	random, f := rand.New(rand.NewPCG(1, 2)), fleet{base: "base", chart: "chart"}
	inTree(t, f.files())
	before, red := errorsOf(t, ""), 0
	for step := range steps {
		commit(t)
		// Each switch has its turn, with other changes beside it.
		for _, change := range []int{step % 11, random.IntN(16), random.IntN(16)} {
			switch {
			case change < len(f.faults):
				f.faults[change] = !f.faults[change]
			case change == 8:
				f.padding = random.IntN(9)
			case change == 9:
				f.base = fmt.Sprint("base", step)
			case change == 10:
				f.chart = fmt.Sprint("charts/c", step)
			}
		}
		become(t, f.files())
		after := errorsOf(t, "")
		gained := slices.DeleteFunc(slices.Clone(after), func(e string) bool { return slices.Contains(before, e) })
		if on := strings.Count(fmt.Sprint(f.faults), "true"); len(after) != on {
			t.Fatalf("step %d: %+v gives %q", step, f, after)
		}
		if got := errorsOf(t, "--since HEAD"); !slices.Equal(got, gained) {
			t.Fatalf("step %d: %+v gains %q, and --since says %q", step, f, gained, got)
		}
		before, red = after, red+min(len(gained), 1)
	}
	if red == 0 || red == steps {
		t.Errorf("%d of %d changes gain an error", red, steps)
	}
}

func TestTheEarlierTreeHasEachFileThatADeployerReads(t *testing.T) {
	tool(t, "helm")
	files := map[string]string{
		"c/Chart.yaml": chartFile, "c/templates/f.yaml": oldFilter("{{ .Values.name }}"), "settings/name.txt": "a",
		"helmfile.yaml.gotmpl": `releases: [{name: c, chart: ./c, values: [{name: {{ readFile "settings/name.txt" }} }]}]`,
	}
	inTree(t, files)
	commit(t)
	become(t, with(files, "README.md", "Read me.\n"))
	if got := succeeds(t, "check --istio 1.28 --since HEAD ."); !strings.Contains(got.out, "not new: 1 error") {
		t.Errorf("%+v", got)
	}
}

// Whether a file bears on Istio is read from the disk, by the name that both trees give it.
func TestTheEarlierTreeIsJudgedByItsOwnFiles(t *testing.T) {
	files := with(kustomizations("app", route("a")), "bad.yaml", "apiVersion: v1\nkind: Service\n\tmetadata: {}\n")
	inTree(t, files)
	commit(t)
	become(t, with(files, "bad.yaml", "apiVersion: networking.istio.io/v1\nkind: Sidecar\n\tmetadata: {}\n"))
	expect(t, verdicts(t, "--since HEAD"), "error source-unreadable bad.yaml")
}

// Each unit is judged again, with only the checks that have findings today.
func TestACommentInEveryFileMakesNothingNew(t *testing.T) {
	for _, dir := range []string{"../../examples/shop", "../../testdata/since/ambient-context/after", "../../testdata/trees/inline-patch"} {
		t.Run(dir, func(t *testing.T) {
			inCopyOf(t, dir)
			commit(t)
			must(t, shell(t, `find . -name '*.yaml' -exec sh -c 'printf "\n# Changed.\n" >> "$0"' {} \;`).Run())
			got := meshpatch("", "check --ambient --strict --istio 1.28 --since HEAD .")
			if got.code != exitDone || !strings.Contains(got.out, "they are not new") {
				t.Errorf("%+v", got)
			}
		})
	}
}

func TestWhatIsAboveARepositoryOwnsNoneOfItsFiles(t *testing.T) {
	for path, text := range map[string]string{"kustomization.yaml": "resources: [", "Chart.yaml": chartFile} {
		t.Run(path, func(t *testing.T) {
			inTree(t, with(map[string]string{path: text, "clone/a.yaml": oldFilter("a"), "clone/b.yaml": cleanFilter("b")},
				"clone/app/kustomization.yaml", "resources: [a.yaml]", "clone/app/a.yaml", configMap))
			t.Chdir("clone")
			commit(t)
			expect(t, places(t, "", "--istio 1.22 ."), "filter-name-old a.yaml:10 loose manifests")
		})
	}
}

func TestAKustomizationOwnsTheFilesOfASubmoduleBelowIt(t *testing.T) {
	inTree(t, map[string]string{
		".git/HEAD": "", "app/kustomization.yaml": "resources: [a.yaml]", "app/a.yaml": configMap,
		"app/vendor/.git": "gitdir: elsewhere", "app/vendor/a.yaml": oldFilter("a"),
	})
	expect(t, places(t, "", "--istio 1.22 ."), "filter-name-old app/vendor/a.yaml:10 unlisted manifests in app/vendor")
}
