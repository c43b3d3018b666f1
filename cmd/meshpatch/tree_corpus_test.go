//go:build corpus

package main

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/testing/fntest"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

func values(t *testing.T, stream string) *node.Node {
	t.Helper()
	roots, err := manifest.ParseFile("stream", []byte(stream))
	must(t, err)
	return node.List(roots...)
}

func TestCorpusKubeflowTree(t *testing.T) {
	kustomize := tool(t, "kustomize")
	inCopyOf(t, fntest.CorpusPath(t, "trees/kubeflow-v1.7.0"))
	found := places(t, "", "--istio 1.16-1.31 .")
	for _, want := range []string{
		"filter-name-old common/oidc-authservice/base/envoy-filter.yaml:16 ",
		"source-unrendered common/dex/overlays/github/kustomization.yaml: common/dex/overlays/github\n",
	} {
		if !strings.Contains(found, want) || strings.Contains(found, "merge-") || strings.Count(found, "kustomization.yaml: ") != 1 {
			t.Fatalf("want %q, of the units that do not build only the one that names Istio, and no duplicate in\n%s", want, found)
		}
	}
	if text := meshpatch("", "check --istio 1.16-1.31 .").out; !strings.Contains(strings.SplitN(text, "\n", 3)[1], "EnvoyFilter istio-system/authn-filter") {
		t.Errorf("the auth filter that 1.19 drops is not the first finding:\n%.500s", text)
	}
	const function = "run target-istio version=1.16-1.31"
	build := func(dir string) string {
		out, err := exec.Command(kustomize, "build", dir).Output()
		must(t, err)
		return string(out)
	}
	wanted := map[string]*node.Node{}
	for _, dir := range []string{
		"common/istio-1-16/istio-install/base", "common/oidc-authservice/base", "common/oidc-authservice/overlays/ibm-storage-config",
	} {
		before := build(dir)
		got := meshpatch(before, function)
		if got.code != exitDone || got.out == before {
			t.Fatalf("%s: %s", dir, got.err)
		}
		wanted[dir] = values(t, got.out)
	}
	// docs holds kinds that Istio has removed, which no function can rewrite. The other has been dead since Istio 1.6, and is not woken.
	succeeds(t, function+" -w -f . --exclude docs --exclude add-anonymous-user-filter")
	for dir, want := range wanted {
		if !node.Equal(values(t, build(dir)), want) {
			t.Errorf("%s renders to something else", dir)
		}
	}
	succeeds(t, function+" --check -f . --exclude docs --exclude add-anonymous-user-filter")
}

// Each fix that works on a plain file must work where the file is a base or a template.
func TestCorpusFixesReachEachKindOfSource(t *testing.T) {
	tool(t, "helm")
	var paths []string
	for _, pattern := range []string{"wild/*.yaml", "wild/*/*.yaml", "deploykf/*.yaml"} {
		found, err := filepath.Glob(filepath.Join(fntest.CorpusPath(t, "."), pattern))
		must(t, err)
		paths = append(paths, found...)
	}
	fixed := 0
	for _, path := range paths {
		text := read(t, path)
		for _, function := range []string{"run target-istio version=1.31", "run target-istio version=1.14"} {
			plain := meshpatch(text, function)
			if plain.code != exitDone || plain.out == text {
				continue
			}
			fixed++
			for name, files := range map[string]map[string]string{
				"base":     {"kustomization.yaml": "resources: [templates/f.yaml]"},
				"template": {"Chart.yaml": chartFile},
			} {
				t.Run(filepath.Base(path)+" "+name, func(t *testing.T) {
					files["templates/f.yaml"] = text
					inTree(t, files)
					if got := meshpatch("", function+" -w -f ."); got.code != exitDone || !node.Equal(values(t, read(t, "templates/f.yaml")), values(t, plain.out)) {
						t.Errorf("%s: %.1500s", function, got.err[max(strings.Index(got.err, "nothing was written"), 0):])
					}
				})
			}
		}
	}
	if t.Log(fixed, "fixes"); fixed < 20 {
		t.Errorf("only %d files needed a fix", fixed)
	}
}
