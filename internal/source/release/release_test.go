package release_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"meshpatch.dev/meshpatch/internal/source/release"
	"meshpatch.dev/meshpatch/internal/source/render"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/internal/yaml/values"
)

type files map[string]string

func (f files) reader(t *testing.T) (release.Reader, string) {
	t.Helper()
	root, err := render.Disk{}.Resolve(t.TempDir())
	tree := fstest.MapFS{}
	for name, text := range f {
		tree[name] = &fstest.MapFile{Data: []byte(text)}
	}
	if err == nil {
		err = os.CopyFS(root, tree)
	}
	if err != nil {
		t.Fatal(err)
	}
	return release.Reader{Files: render.Repository{Disk: render.Disk{MaxBytes: 1 << 20}, Roots: []string{root}, Base: root}}, root
}

func load(t *testing.T, text string) []*manifest.Resource {
	t.Helper()
	set := &manifest.Set{}
	if err := set.Load("in.yaml", []byte(text)); err != nil {
		t.Fatal(err)
	}
	return set.All()
}

// expect compares a line for each release: its name, its chart, its values, where "a" is set, and what is missing.
func expect(t *testing.T, releases []*values.Release, want ...string) {
	t.Helper()
	var got []string
	for _, r := range releases {
		merged := values.Merge(r.Layers)
		line := fmt.Sprintf("%s/%s %s/%s:%s %s", r.Namespace, r.Name, r.Repository, r.Chart, r.Version, node.JSON(merged.Get()))
		if origin := merged.Setting("a").Origin(); origin.Path != "" {
			line += fmt.Sprintf(" at %s:%d", origin.Path, origin.Line)
		}
		if len(r.Missing) > 0 {
			line += " without " + strings.Join(r.Missing, "; ")
		}
		got = append(got, line)
	}
	if strings.Join(got, "\n") != strings.Join(want, "\n") {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func flux(kind, name, rest string) string {
	group := "source.toolkit.fluxcd.io/v1"
	if kind == "HelmRelease" {
		group = "helm.toolkit.fluxcd.io/v2"
	}
	return "---\napiVersion: " + group + "\nkind: " + kind + "\nmetadata: {name: " + name + ", namespace: flux}\n" + rest + "\n"
}

func TestFluxOnAStream(t *testing.T) {
	expect(t, release.In(load(t, flux("HelmRelease", "one", `spec:
  targetNamespace: mesh
  chart: {spec: {chart: pilot, version: 1.x, sourceRef: {kind: HelmRepository, name: charts}}}
  valuesFrom:
  - {kind: Secret, name: given, valuesKey: count, targetPath: "list[1].n"}
  - {kind: ConfigMap, name: given}
  - {kind: ConfigMap, name: absent, optional: true}
  values: {b: inline, list: [x, {m: 1}]}`)+`---
apiVersion: v1
kind: ConfigMap
metadata: {name: given, namespace: flux}
data:
  values.yaml: |
    b: weaker
    a: 1
---
{apiVersion: v1, kind: Secret, metadata: {name: given, namespace: flux}, data: {count: Mw==}}
`+flux("HelmRelease", "two", "spec: {releaseName: named, chartRef: {kind: OCIRepository, name: image}}")+
		flux("HelmRelease", "three", "spec: {chartRef: {kind: OCIRepository, name: elsewhere}}")+
		flux("OCIRepository", "image", "spec: {url: 'oci://registry.example/charts/edge', ref: {tag: 2.0.0}}")+
		flux("HelmRepository", "charts", "spec: {url: 'https://charts.example'}"))),
		`mesh/mesh-one https://charts.example/pilot:1.x {"b":"inline","a":1,"list":["x",{"m":1,"n":3}]} at in.yaml:20`+
			" without the values in the ConfigMap absent",
		"flux/named oci://registry.example/charts/edge:2.0.0 {}",
		"flux/three /elsewhere: {}",
	)
}

const argoSources = `apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: mesh}
spec:
  destination: {namespace: system}
  sources:
  - repoURL: registry.example/charts
    chart: pilot
    targetRevision: 1.2.3
    helm:
      valueFiles: [values.yaml, $values/env/last.yaml, "$values/env/*.yaml"]
      values: "c: text"
      parameters:
      - {name: 'notes.x\.y', value: "1,2"}
      - {name: ports, value: "{80,http}"}
      - {name: tag, value: "10", forceString: true}
      - {name: app, value: $ARGOCD_APP_NAME}
  - {repoURL: "https://git.example/fleet", ref: values}
`

func TestAnApplicationWithSeveralSources(t *testing.T) {
	const head, inline = "system/mesh oci://registry.example/charts/pilot:1.2.3 {", `"c":"text","notes":{"x.y":"1,2"},"ports":[80,"http"],"app":"mesh","tag":"10"}`
	expect(t, release.In(load(t, argoSources)), head+inline+" without the values file env/last.yaml; the values file env/*.yaml")
	reader, _ := files{"env/last.yaml": "a: named", "env/a.yaml": "\uFEFF# first\r\na: globbed\r\n", "env/b.yaml": "b: 1\nb: 2"}.reader(t)
	expect(t, reader.In(load(t, argoSources)), head+`"a":"globbed","b":2,`+inline+" at env/a.yaml:2")
}

func TestTheGeneratorsOfAnApplicationSet(t *testing.T) {
	const list = "{list: {elements: [{env: dev, v: 1.0.0}, {env: prod, v: 2.0.0}]}}"
	for generator, want := range map[string][]string{
		list: {"dev 1.0.0", "prod 2.0.0"},
		"{list: {elementsYaml: '[{env: dev, v: 1.0.0}]'}}":                                                     {"dev 1.0.0"},
		"{merge: {mergeKeys: [env], generators: [" + list + ", {list: {elements: [{env: prod, v: 3.0.0}]}}]}}": {"dev 1.0.0", "prod 3.0.0"},
		"{git: {files: [{path: 'env/*.json'}]}}":                                                               {"deep 4.0.0"},
		"{list: {elements: [{env: dev}], template: {metadata: {}, spec: {source: {targetRevision: 5.0.0}}}}}":  {"dev 5.0.0"},
	} {
		reader, _ := files{"env/eu/a.json": `{"env": "deep", "v": "4.0.0"}`}.reader(t)
		for i := range want {
			name, version, _ := strings.Cut(want[i], " ")
			want[i] = "/" + strings.ToUpper(name) + " https://charts.example/pilot:" + version + ` {"a":1} at in.yaml:11`
		}
		expect(t, reader.In(load(t, `apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {name: all}
spec:
  goTemplate: true
  generators: [`+generator+`]
  template:
    metadata: {name: "{{ .env | upper }}"}
    spec:
      source: {repoURL: "https://charts.example", chart: pilot, targetRevision: "{{ .v }}",
        helm: {valuesObject: {a: 1}}}
`)), want...)
	}
}

func TestAnEmptyValueInMatchLabelsNeedsTheLabel(t *testing.T) {
	expect(t, release.In(load(t, `apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {name: all}
spec:
  generators:
  - list: {elements: [{env: without}, {env: empty, mesh: ""}, {env: other, mesh: x}]}
    selector: {matchLabels: {mesh: ""}}
  template:
    metadata: {name: "{{env}}"}
    spec: {source: {repoURL: "https://charts.example", chart: pilot, targetRevision: 1.0.0}}
`)), "/empty https://charts.example/pilot:1.0.0 {}")
}

func TestClustersThatAreNotInTheRepositoryStandForOne(t *testing.T) {
	set := func(helm string) []*manifest.Resource {
		return load(t, "{apiVersion: argoproj.io/v1alpha1, kind: ApplicationSet, metadata: {name: all}, spec: {generators: [{clusters: {}}], template: "+
			"{metadata: {name: 'mesh-{{name}}'}, spec: {source: {repoURL: 'https://charts.example', chart: pilot, targetRevision: 1.0.0, helm: "+helm+"}}}}}")
	}
	expect(t, release.In(set("{}")), "/mesh-any https://charts.example/pilot:1.0.0 {}")
	if got := release.In(set("{values: 'a: {{metadata.labels.a}}'}")); len(got) != 1 || len(got[0].Missing) == 0 {
		t.Errorf("values from a cluster's label are taken as known: %v", got)
	}
}

func TestTheDependenciesOfAChart(t *testing.T) {
	reader, root := files{
		"Chart.yaml": `{apiVersion: v2, name: mesh, version: 0.1.0, dependencies: [
  {name: pilot, version: 1.x, repository: "https://charts.example"},
  {name: edge, alias: public, version: 2.0.0, repository: "@mirror", condition: "absent.enabled, public.enabled"},
  {name: edge, alias: private, version: 2.0.0, repository: "@mirror", condition: private.enabled},
  {name: agent, version: 1.0.0, tags: [node]}]}`,
		"Chart.lock":                 "dependencies: [{name: pilot, version: 1.4.2}]",
		"values.yaml":                "pilot: {a: 1, global: {hub: own, tag: kept}}\nglobal: {hub: shared}\nprivate: {enabled: false}\ntags: {node: false}",
		"prod.yaml":                  "public:\n  enabled: true\n  a: 2",
		"charts/unlisted/Chart.yaml": "{name: unlisted, version: 3.0.0}",
	}.reader(t)
	expect(t, reader.WithDependencies(reader.Chart(root, "r", "ns", []string{filepath.Join(root, "prod.yaml")}))[1:],
		`ns/r https://charts.example/pilot:1.4.2 {"a":1,"global":{"hub":"shared","tag":"kept"}} at values.yaml:1`,
		`ns/r /edge:2.0.0 {"enabled":true,"a":2,"global":{"hub":"shared"}} at prod.yaml:3`,
		`ns/r /unlisted:3.0.0 {"global":{"hub":"shared"}}`,
	)
}

func TestTheHelmChartsOfAKustomization(t *testing.T) {
	const chart = "- {name: pilot, repo: 'https://charts.example', version: 1.0.0, valuesFile: v.yaml, valuesInline: {a: inline, c: 1}"
	reader, root := files{
		"prod/kustomization.yaml": "namespace: mesh\nresources: [../base]",
		"base/kustomization.yaml": "helmCharts:\n" + chart + "}\n" + chart + ", valuesMerge: merge, releaseName: m}\n" +
			chart + ", valuesMerge: replace, namespace: own, additionalValuesFiles: ['https://files.example/v.yaml?t=x']}",
		"base/v.yaml": "a: file\nb: 1",
	}.reader(t)
	k, _ := render.NewLayout(reader.Files).At(filepath.Join(root, "prod"))
	const pilot = " https://charts.example/pilot:1.0.0 "
	expect(t, reader.HelmChartsBelow(k),
		"mesh/release-name"+pilot+`{"a":"inline","b":1,"c":1} at base/kustomization.yaml:2`,
		"mesh/m"+pilot+`{"a":"file","c":1,"b":1} at base/v.yaml:1`,
		"own/release-name"+pilot+`{"a":"inline","c":1} at base/kustomization.yaml:4 without the values file https://files.example/v.yaml?t=(hidden)`,
	)
}

func TestAHelmfile(t *testing.T) {
	reader, root := files{
		"helmfile.yaml.gotmpl": `environments:
  dev: {values: [{version: 1.0.0, edge: {enabled: false}}]}
  prod: {values: [prod.yaml]}
---
repositories: [{name: up, url: registry.example/charts, oci: true}]
templates:
  usual: {namespace: mesh, values: ["values/{{ "{{ .Release.Name }}" }}.yaml"]}
releases:
- name: pilot
  chart: up/pilot
  version: {{ .Values.version }}
  inherit: [{template: usual}]
  set: [{name: b, value: 2}]
- name: edge
  chart: up/edge
  condition: edge.enabled
  values: [edge.yaml.gotmpl]
  secrets: [secrets.yaml]
`,
		"prod.yaml": "{version: 2.0.0, edge: {enabled: true}}", "values/pilot.yaml": "a: 1",
		"edge.yaml.gotmpl": "env: {{ .Environment.Name }}\ntoken: {{ requiredEnv \"TOKEN\" }}\n{{ if exec \"x\" }}\nb: 1\n{{ end }}\na: 1\n",
	}.reader(t)
	installed, _, err := reader.Helmfile(filepath.Join(root, "helmfile.yaml.gotmpl"))
	var releases []*values.Release
	for _, each := range installed {
		each.Name = each.Environment + ":" + each.Name
		releases = append(releases, each.Release)
	}
	if err != nil {
		t.Error(err)
	}
	expect(t, releases,
		`mesh/dev:pilot oci://registry.example/charts/pilot:1.0.0 {"a":1,"b":2} at values/pilot.yaml:1`,
		`mesh/prod:pilot oci://registry.example/charts/pilot:2.0.0 {"a":1,"b":2} at values/pilot.yaml:1`,
		`/prod:edge oci://registry.example/charts/edge: {"env":"prod","a":1} at edge.yaml.gotmpl:6`+
			" without what helmfile fills into edge.yaml.gotmpl; the secrets of the helmfile's release edge",
	)
}
