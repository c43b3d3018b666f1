package argocd

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

type files map[string]string

// open lays out files, named from the Application's directory repo/apps/shop, and opens it.
// A text that starts with "-> " makes a symlink.
func open(t *testing.T, tree files, env map[string]string) (*App, error) {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "repo", "apps", "shop")
	must(t, os.MkdirAll(dir, 0o755))
	for name, text := range tree {
		path := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		if target, ok := strings.CutPrefix(text, "-> "); ok {
			must(t, os.Symlink(target, path))
		} else {
			must(t, os.WriteFile(path, []byte(text), 0o644))
		}
	}
	all := map[string]string{"ARGOCD_APP_SOURCE_PATH": "apps/shop"}
	maps.Copy(all, env)
	return Open(dir, func(name string) string { return all[name] })
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// passes is the error of an Application that got as far as running its tool.
const passes = "helm is not on PATH; run the sidecar"

func TestRender(t *testing.T) {
	t.Setenv("PATH", "")
	const outside = "is outside the repository"
	chart := files{"Chart.yaml": "", "../../../beside.yaml": "", "../shared.yaml": ""}
	for name, test := range map[string]struct {
		tree             files
		parameters, want string
	}{
		"no parameters":       {chart, "null", passes},
		"broken parameters":   {chart, "[", "ARGOCD_APP_PARAMETERS"},
		"unknown parameter":   {chart, `[{"name":"stict"}]`, `"stict": unknown; did you mean "strict"?`},
		"repeated parameter":  {chart, `[{"name":"set"},{"name":"set"}]`, "given twice"},
		"cleared parameter":   {chart, `[{"name":"strict","string":""}]`, passes},
		"not a boolean":       {chart, `[{"name":"strict","string":"sure"}]`, "neither true nor false"},
		"not a string":        {chart, `[{"name":"config","array":["a"]}]`, `"string:"`},
		"not an array":        {chart, `[{"name":"values-files","string":"a"}]`, `"array:"`},
		"not a map":           {chart, `[{"name":"set","array":["a=b"]}]`, `"map:"`},
		"two keys in one":     {chart, `[{"name":"set","map":{"a=1,b":"2"}}]`, "is not a key"},
		"values, but no Helm": {nil, `[{"name":"values","string":"a: b"}]`, "is for a Helm chart, and this Application is a plain directory"},

		"values inside":   {chart, `[{"name":"values-files","array":["../shared.yaml"]}]`, passes},
		"values outside":  {chart, `[{"name":"values-files","array":["../../../beside.yaml"]}]`, outside},
		"values absolute": {chart, `[{"name":"values-files","array":["/values.yaml"]}]`, outside},
		"values by URL":   {chart, `[{"name":"values-files","array":["https://charts.invalid/a.yaml"]}]`, "does not exist"},
		"values above a link": {files{"Chart.yaml": "", "top": "-> ../..", "../../../beside.yaml": ""},
			`[{"name":"values-files","array":["top/../beside.yaml"]}]`, outside},
		"link outside": {files{"../a.yaml": "-> ../../beside.yaml", "../../../beside.yaml": ""}, "", "../a.yaml leads out"},

		"kustomize wins": {files{"Chart.yaml": "", "Kustomization": "resources: []"}, "", ""},
		"remote base": {files{
			"kustomization.yaml":         `resources: [../base, "https://git.invalid/a//b?ref=c"]`,
			"../base/kustomization.yaml": "resources: [../shop]"}, "", "kustomize may render it, but is not on PATH"},
		"remote base behind a link": {files{"kustomization.yaml": "-> other.yaml", "other.yaml": `bases: ["file:///other"]`}, "", outside},
		"a plugin":                  {files{"kustomization.yaml": "transformers: [m.yaml]", "m.yaml": "{apiVersion: meshpatch.dev/v1alpha1, kind: Check, metadata: {name: a}}"}, "", "take it out"},
		"charts without the flag":   {files{"kustomization.yaml": "helmCharts: [{name: a}]"}, "", "--enable-helm; add that flag"},
		"broken override":           {files{"Chart.yaml": "", ".argocd-source.yaml": "helm: ["}, "", ".argocd-source.yaml:1"},
		"base of a base outside": {files{
			"kustomization.yaml":        "resources: [../base]",
			"../base/kustomization.yml": "components: [../../../other]"}, "", `../base/kustomization.yml: "../../../other" ` + outside},
		"base by file URL":   {files{"kustomization.yaml": `bases: ["file:///other"]`}, "", outside},
		"chart home outside": {files{"kustomization.yaml": "helmGlobals: {chartHome: /charts}\nhelmCharts: [{name: a}]"}, "", outside},
		"chart name outside": {files{"kustomization.yaml": "helmCharts: [{name: ../../../../other}]"}, "", outside},

		"plain":                {files{"a/b.yaml": "", "a/loop": "-> ..", ".old/Chart.yaml": ""}, "", ""},
		"Jsonnet":              {files{"a/b.jsonnet": ""}, "", "a/b.jsonnet: meshpatch does not evaluate Jsonnet"},
		"skipped manifest":     {files{"a/b.yaml": "# +argocd:skip-file-rendering\napiVersion: v1\nkind: Secret"}, "", "a/b.yaml is marked"},
		"skipped values":       {files{"values.yaml": "# +argocd:skip-file-rendering\nreplicas: 2"}, "", ""},
		"nested kustomization": {files{"a": "-> ../base", "../base/kustomization.yaml": ""}, "", "a is a kustomization inside a plain directory"},
	} {
		t.Run(name, func(t *testing.T) {
			app, err := open(t, test.tree, map[string]string{"ARGOCD_APP_PARAMETERS": test.parameters})
			if err == nil {
				_, err = app.Render(t.Context(), strings.HasPrefix(name, "chart "))
			}
			if (err == nil) != (test.want == "") || err != nil && !strings.Contains(err.Error(), test.want) {
				t.Errorf("got %v, want %q", err, test.want)
			}
		})
	}
}

func TestRepositoryRoot(t *testing.T) {
	for sourcePath, want := range map[string]string{
		"": "shop", ".": "shop", "shop": "apps", "./apps/shop/": "repo", "elsewhere": "shop",
		// Argo CD sent only the part below monorepo/team.
		"monorepo/team/apps/shop": "repo",
	} {
		app, err := open(t, nil, map[string]string{"ARGOCD_APP_SOURCE_PATH": sourcePath})
		must(t, err)
		if got := filepath.Base(app.root); got != want {
			t.Errorf("for %q the root is %s, want %s", sourcePath, got, want)
		}
	}
}

func TestHelmArguments(t *testing.T) {
	overrides := files{
		".argocd-source.yaml":            "helm: {releaseName: store, parameters: [{name: c, value: weak}]}",
		".argocd-source-team_store.yaml": "helm: {parameters: [{name: c, value: '1', forcestring: true}]}",
	}
	app, err := open(t, overrides, map[string]string{
		"ARGOCD_APP_NAME": "team_store", "ARGOCD_APP_NAMESPACE": "shop", "KUBE_VERSION": "1.31", "KUBE_API_VERSIONS": "v1,apps/v1",
		"ARGOCD_APP_PARAMETERS": `[{"name":"set","map":{"b":"x,y=$(z)","a":"{1}"}},{"name":"values","string":"a: b"}]`,
	})
	must(t, err)
	renderer := app.renderer()
	spec, err := app.spec(renderer, chart)
	must(t, err)
	args, err := renderer.HelmArgs(spec.Release)
	must(t, err)
	want := strings.Fields(`template --include-crds --kube-version=1.31 --api-versions=v1 --api-versions=apps/v1
		--namespace=shop --values=- --set=a=\{1} --set=b=x\,y=$(z) --set-string=c=1 -- store .`)
	if !slices.Equal(args, want) {
		t.Errorf("got  %q\nwant %q", args, want)
	}
}

func TestAnOverrideFileSetsTheImageOfAKustomization(t *testing.T) {
	app, err := open(t, files{
		"kustomization.yaml":  "resources: [pod.yaml]\nimages: [{name: shop, newName: old/shop}]",
		"pod.yaml":            "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{name: a, image: shop}]}}",
		".argocd-source.yaml": "kustomize: {images: ['shop=registry.example.com:5000/shop:v2'], namePrefix: b-}",
	}, nil)
	must(t, err)
	rendered, err := app.Render(t.Context(), false)
	must(t, err)
	if got := string(rendered.Stream); !strings.Contains(got, "image: registry.example.com:5000/shop:v2\n") || !strings.Contains(got, "name: b-a\n") {
		t.Error(got)
	}
}

func TestPluginAnnouncesEveryParameter(t *testing.T) {
	text, err := os.ReadFile("../../../plugins/argocd/plugin.yaml")
	must(t, err)
	var plugin struct {
		Spec struct {
			Discover   struct{ FileName string }
			Parameters struct{ Static []parameter }
		}
	}
	must(t, yaml.Unmarshal(text, &plugin))
	// Argo CD does not send the defaults that it shows, so they have to be ours.
	var shown Parameters
	for _, entry := range plugin.Spec.Parameters.Static {
		must(t, shown.add(entry))
	}
	if len(shown.given) != len(known) || shown.Config != defaultConfig || shown.Strict || plugin.Spec.Discover.FileName != defaultConfig {
		t.Errorf("plugin.yaml discovers %s and announces %+v", plugin.Spec.Discover.FileName, shown)
	}
}
