package argocd

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// fakePrograms puts on PATH a kustomize and a helm that print their arguments and the kustomization that they find.
func fakePrograms(t *testing.T, then string) {
	t.Helper()
	dir := t.TempDir()
	for _, name := range []string{"kustomize", "helm"} {
		script := "#!/bin/sh\necho \"" + name + " $*.\"\n/bin/cat kustomization.yaml\n" + then + "\n"
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(script), 0o755))
	}
	t.Setenv("PATH", dir)
}

func TestTheSidecarsProgramsGetWhatNeedsADownload(t *testing.T) {
	fakePrograms(t, "echo deprecated >&2")
	const remote, withHelm = "resources: ['https://git.invalid/a//b?ref=c']", "kustomize build --enable-helm --helm-kube-version=1.31 --helm-api-versions=v1."
	const pod = "{apiVersion: v1, kind: Pod, metadata: {name: a}}"
	for name, test := range map[string]struct {
		tree       files
		enableHelm bool
		want       string
	}{
		"a remote base":           {files{"kustomization.yaml": remote}, false, "kustomize build.\n" + remote},
		"a remote base of a base": {files{"kustomization.yaml": "resources: [../base]", "../base/kustomization.yaml": remote}, false, "kustomize build."},
		"a remote patch":          {files{"kustomization.yaml": "patches: [{path: 'https://git.invalid/p.yaml'}]"}, false, "kustomize build."},
		"an unknown field":        {files{"kustomization.yaml": "ofANewerKustomize: true"}, false, "kustomize build."},
		"a remote chart":          {files{"kustomization.yaml": "helmCharts: [{name: a, repo: 'https://charts.invalid'}]"}, true, withHelm},
		"a committed chart":       {files{"kustomization.yaml": "helmCharts: [{name: a, nameTemplate: b}]", "charts/a/Chart.yaml": ""}, true, withHelm},
		"a chart by its generator": {files{"kustomization.yaml": "generators: [g.yaml]",
			"g.yaml": "{apiVersion: builtin, kind: HelmChartInflationGenerator, metadata: {name: a}, name: a}"}, true, withHelm},
		"an override beside a remote base": {files{"kustomization.yaml": "-> real.yaml", "real.yaml": remote, ".argocd-source.yaml": "kustomize: {namePrefix: b-}"},
			false, "namePrefix: b-\nresources:\n- https://git.invalid/a//b?ref=c\n"},
		"values are validated beside a packed dependency": {files{"Chart.yaml": "", "charts/a.tgz": ""}, false, "helm template --include-crds --kube-version=1.31 --api-versions=v1 -- shop"},
		"all else stays in process":                       {files{"kustomization.yaml": "resources: [pod.yaml]", "pod.yaml": pod}, true, "kind: Pod"},
	} {
		t.Run(name, func(t *testing.T) {
			app, err := open(t, test.tree, map[string]string{"KUBE_VERSION": "1.31", "KUBE_API_VERSIONS": "v1"})
			must(t, err)
			rendered, err := app.Render(t.Context(), test.enableHelm)
			must(t, err)
			if !strings.Contains(string(rendered.Stream), test.want) || strings.Contains(rendered.Warnings, "deprecated") == (test.want == "kind: Pod") {
				t.Errorf("got %s with the warnings %q, want %q", rendered.Stream, rendered.Warnings, test.want)
			}
			if text, _ := os.ReadFile(filepath.Join(app.dir, "kustomization.yaml")); strings.Contains(string(text), "namePrefix") {
				t.Error("the override was written to the repository")
			}
		})
	}
}

func TestTheSidecarsKustomizeFails(t *testing.T) {
	fakePrograms(t, "echo 'Error: no such ref' >&2; exit 1")
	const remote = "'https://git.invalid/a'"
	for want, tree := range map[string]files{
		"no such ref":                       {"kustomization.yaml": "resources: [" + remote + "]"},
		`"../../../other" is outside`:       {"kustomization.yaml": "resources: [" + remote + ", ../base]", "../base/kustomization.yaml": "resources: [../../../other]"},
		`"../../../component" is outside`:   {"kustomization.yaml": "resources: [" + remote + "]", ".argocd-source.yaml": "kustomize: {components: [../../../component]}"},
		`"git::file:///other" is outside`:   {"kustomization.yaml": "resources: [" + remote + ", 'git::file:///other']"},
		"need --enable-helm; add that flag": {"kustomization.yaml": "helmCharts: [{name: a, repo: " + remote + "}]"},
	} {
		app, err := open(t, tree, nil)
		must(t, err)
		if rendered, err := app.Render(t.Context(), false); err == nil || !strings.Contains(err.Error(), want) || len(rendered.Stream) > 0 {
			t.Errorf("got %q and %v, want %q", rendered.Stream, err, want)
		}
	}
}
