package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// judged returns the errors and warnings of the working directory, but for those on what was not rendered, and each unit that is not whole.
func judged(t *testing.T, istio string) string {
	t.Helper()
	var results []struct {
		File        struct{ Path string }
		ResourceRef struct{ Namespace, Name string }
		Tags        map[string]string
	}
	got := meshpatch("", "check -q --results json --istio "+istio+" .")
	if err := json.Unmarshal([]byte(got.out), &results); err != nil {
		t.Fatalf("%+v", got)
	}
	var lines []string
	for _, r := range results {
		if r.Tags["code"] != "source-unrendered" {
			lines = append(lines, fmt.Sprintf("%s %s/%s %s:%s", r.Tags["code"], r.ResourceRef.Namespace, r.ResourceRef.Name, r.File.Path, r.Tags["line"]))
		}
	}
	var described struct {
		Clusters []struct {
			Units []struct{ Path, State, Reason string }
		}
	}
	must(t, json.Unmarshal([]byte(succeeds(t, "describe -o json .").out), &described))
	for _, cluster := range described.Clusters {
		for _, u := range cluster.Units {
			if u.State != "checked" {
				lines = append(lines, u.State+" "+u.Path+": "+strings.TrimPrefix(u.Reason, "was checked without "))
			}
		}
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

func TestWhatIsJudgedIsWhatIsDeployed(t *testing.T) {
	const old = "filter-name-old shop/"
	const inChart, inTemplate = old + "legacy chart/templates/ef.yaml:", " chart/templates/"
	var capabilities []string
	for name := range strings.FieldsSeq("extensionsistioiov1alpha1 gatewaynetworkingk8siov1oute networkingistioiov1 " +
		"networkingistioiov1beta1roxyonfig telemetryistioiov1") {
		capabilities = append(capabilities, old+name+inTemplate+name+".yaml:14")
	}
	wanted := map[string][]string{
		"appset-files-glob":                    {inChart + "14"},
		"argo-build-env":                       {inChart + "14"},
		"argo-directory-recurse-kustomization": {old + "legacy apps/shop/sub/ef.yaml:13"},
		"argo-helm-apiversions":                {old + "a" + inTemplate + "a.yaml:14", old + "b" + inTemplate + "b.yaml:14"},
		"argo-param-list":                      {inChart + "14"},
		"argo-skip-marker":                     {},
		"argo-valuefiles-glob":                 {inChart + "14"},
		"flux-helmrelease-chartref":            {inChart + "14"},
		"flux-long-release":                    {inChart + "13"},
		"flux-oci":                             {old + "legacy clusters/prod/shop.yaml:12"},
		"flux-plain-component-patch":           {old + "legacy components/x/kustomization.yaml:6"},
		"flux-sourceignore":                    {},
		"flux-substitute-default":              {},
		"flux-substitute-disabled":             {"anchor-unmatched shop/legacy apps/shop/ef.yaml:14"},
		"flux-substitute-plain":                {old + "legacy apps/shop/ef.yaml:13"},
		"flux-targetnamespace-plain":           {"ambient-auth-lost shop/login apps/shop/all.yaml:8"},
		"flux-valuesfiles":                     {inChart + "13"},
		"helm-capabilities":                    capabilities,
		"helmfile-values-ignored":              {},
		"ignore-missing-components":            {},
		"kustomize-helmcharts-namespace": {
			"filter-name-old istio-system/fixed base/kustomization.yaml:2", old + "rel-shop base/kustomization.yaml:2",
		},
		"unrendered-patch-injection": {"partial prod: the kustomize plugin SecretMaker"},
	}
	cases, err := os.ReadDir("../../testdata/deployers")
	if err != nil || len(cases) != len(wanted) {
		t.Fatalf("%d cases, and %d results: %v", len(cases), len(wanted), err)
	}
	for name, want := range wanted {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			must(t, os.CopyFS(dir, os.DirFS(filepath.Join("../../testdata/deployers", name))))
			t.Chdir(dir)
			if charts, _ := filepath.Glob("*/Chart.yaml"); len(charts) > 0 || strings.Contains(name, "helm") {
				tool(t, "helm")
			}
			istio := "1.24"
			if name == "flux-targetnamespace-plain" {
				istio = "1.31"
			}
			expect(t, judged(t, istio), want...)
		})
	}
}

const (
	oldHCM, newHCM = "envoy.http_connection_manager", "envoy.filters.network.http_connection_manager"
	// noServer is an address that nothing asks.
	noServer = "https://127.0.0.1:1"
	breakHCM = `[{"op": "replace", "path": "/spec/configPatches/0/match/listener/filterChain/filter/name", "value": "` + oldHCM + `"}]`
	pod      = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: NAME}\n" +
		"spec: {template: {metadata: {labels: {app: api}}, spec: {containers: [{name: a, image: a}]}}}\n"
)

func TestTheRestOfAKustomizationIsRendered(t *testing.T) {
	const base = "'" + noServer + "/a.git'"
	const withBase, lacksBase = "resources: [f.yaml, " + base + "]\n", "the remote base " + noServer + "/a.git"
	absent := strings.Replace(pod, "NAME", "absent", 1)
	for name, test := range map[string]struct{ fields, lacks string }{
		"base":          {withBase, lacksBase},
		"its patch":     {withBase + "patchesStrategicMerge: [absent.yaml]", lacksBase},
		"its ConfigMap": {withBase + "configMapGenerator: [{name: theirs, behavior: merge, literals: [a=b]}]", lacksBase},
		"its replicas":  {withBase + "replicas: [{name: absent, count: 2}]", lacksBase + " and the replacements, vars and replicas of a"},
		"component":     {"resources: [f.yaml]\ncomponents: [" + base + "]", "the remote component " + noServer + "/a.git"},
		"chart":         {"resources: [f.yaml]\nhelmCharts: [{name: c, repo: '" + noServer + "'}]", "the chart c of " + noServer},
		"old chart":     {"resources: [f.yaml]\nhelmChartInflationGenerator: [{chartName: c, chartRepoUrl: '" + noServer + "'}]", "the chart c of " + noServer},
		"secret":        {"resources: [f.yaml]\nsecretGenerator: [{name: s, envs: [.env]}]", "the secret's file a/.env"},
		"generator":     {"resources: [f.yaml]\ngenerators: [plugin.yaml]", "the kustomize plugin Maker"},
		"directory":     {"resources: [f.yaml]\ntransformers: [../plugins]", "the plugins in plugins"},
	} {
		t.Run(name, func(t *testing.T) {
			const plugin = "{apiVersion: example.com/v1, kind: Maker, metadata: {name: m}}"
			inTree(t, map[string]string{
				"a/kustomization.yaml": "patches: [{path: p.yaml, target: {kind: EnvoyFilter}}]\n" + test.fields, "a/p.yaml": breakHCM,
				"a/f.yaml": cleanFilter("f"), "a/absent.yaml": absent, "a/plugin.yaml": plugin,
				"plugins/kustomization.yaml": "resources: [p.yaml]", "plugins/p.yaml": plugin,
			})
			expect(t, judged(t, "1.24"), "filter-name-old istio-system/f a/p.yaml:1", "partial a: "+test.lacks)
		})
	}
}

func TestAPatchWithoutATargetFailsAWholeKustomization(t *testing.T) {
	inTree(t, map[string]string{"a/kustomization.yaml": "patches: [{path: p.yaml}]", "a/p.yaml": strings.Replace(pod, "NAME", "absent", 1)})
	if got := judged(t, "1.24"); !strings.HasPrefix(got, "failed a: ") {
		t.Error(got)
	}
}

func TestAMissingTransformerMayAddTheSidecar(t *testing.T) {
	for field, want := range map[string]string{"generators": "workload-without-proxy", "transformers": "partial a"} {
		inTree(t, map[string]string{
			"a/kustomization.yaml": "namespace: api\nresources: [r.yaml]\n" + field + ": ['{apiVersion: example.com/v1, kind: M, metadata: {name: m}}']",
			"a/r.yaml": strings.Replace(pod, "NAME", "api", 1) + "---\n{apiVersion: v1, kind: Namespace, metadata: {name: api}}\n---\n" +
				cleanFilter("f") + "  workloadSelector: {labels: {app: api}}\n",
		})
		if got := judged(t, "1.24"); !strings.Contains(got, want) || field == "transformers" && strings.Contains(got, "\n") {
			t.Errorf("%s: %s", field, got)
		}
	}
}

func TestAChartIsRenderedWithoutItsAbsentDependencies(t *testing.T) {
	tool(t, "helm")
	inTree(t, map[string]string{
		"c/Chart.yaml": chartFile + "dependencies:\n- {name: far, version: 1.0.0, repository: '" + noServer + "'}\n" +
			"- {name: unused, version: 1.0.0, repository: '" + noServer + "', condition: unused.enabled}\n" +
			"- {name: lib, version: 1.0.0, repository: 'file://../lib'}\n",
		"c/values.yaml":            "unused: {enabled: false}",
		"c/templates/f.yaml":       oldFilter(`{{ include "lib.name" . }}`),
		"lib/kustomization.yaml":   "resources: [absent.yaml]",
		"lib/Chart.yaml":           "{apiVersion: v2, name: lib, version: 1.0.0, type: library}",
		"lib/templates/_names.tpl": `{{ define "lib.name" }}from-lib{{ end }}`,
	})
	expect(t, judged(t, "1.24"), "filter-name-old istio-system/from-lib c/templates/f.yaml:10", "partial c: the chart far of "+noServer)
	succeeds(t, "run target-istio version=1.24 -w -f .")
	expect(t, judged(t, "1.24"), "partial c: the chart far of "+noServer)
}

func localRelease(spec string) string {
	return "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: shop, namespace: shop}\n" +
		"spec:\n  chart: {spec: {chart: ./c, sourceRef: {kind: GitRepository, name: fleet}}}\n" + indented("  ", spec)
}

func TestAHelmReleaseGetsItsValuesAndPostRenderers(t *testing.T) {
	tool(t, "helm")
	const fromMap, at = "valuesFrom: [{kind: ConfigMap, name: given}]", " c/templates/f.yaml:10"
	for name, test := range map[string]struct{ spec, want string }{
		"valuesFrom":   {fromMap, "filter-name-old istio-system/given" + at},
		"inline wins":  {fromMap + "\nvalues: {name: inline}", "filter-name-old istio-system/inline" + at},
		"targetPath":   {"valuesFrom: [{kind: ConfigMap, name: given, valuesKey: one, targetPath: hcm}]", "filter-name-old istio-system/f" + at},
		"postRenderer": {"postRenderers: [{kustomize: {patches: [{target: {kind: EnvoyFilter}, patch: '" + breakHCM + "'}]}}]", "filter-name-old istio-system/f" + at},
		"a secret": {
			"values: {hcm: " + oldHCM + "}\nvaluesFrom: [{kind: Secret, name: absent, targetPath: hcm}]",
			"partial c as shop: the values in the Secret absent",
		},
	} {
		t.Run(name, func(t *testing.T) {
			inTree(t, map[string]string{
				"c/Chart.yaml": chartFile, "c/values.yaml": "{name: f, hcm: " + newHCM + "}",
				"c/templates/f.yaml": strings.Replace(oldFilter("{{ .Values.name }}"), oldHCM, "{{ .Values.hcm }} ", 1), "release.yaml": localRelease(test.spec),
				"values/kustomization.yaml": "namespace: shop\ngeneratorOptions: {disableNameSuffixHash: true}\n" +
					"configMapGenerator: [{name: given, files: [values.yaml], literals: [one=" + oldHCM + "]}]",
				"values/values.yaml": "name: given\nhcm: " + oldHCM + "\n",
			})
			expect(t, judged(t, "1.24"), test.want)
		})
	}
}

func TestALiteralFaultIsFoundWhateverValuesAreMissing(t *testing.T) {
	tool(t, "helm")
	inTree(t, map[string]string{
		"c/Chart.yaml": chartFile, "c/templates/f.yaml": oldFilter("f"), "release.yaml": localRelease("valuesFrom: [{kind: Secret, name: absent}]"),
	})
	expect(t, judged(t, "1.24"), "filter-name-old istio-system/f c/templates/f.yaml:10", "partial c as shop: the values in the Secret absent")
}

func TestFluxTakesItsVariablesFromItsOwnCluster(t *testing.T) {
	files := map[string]string{"app/kustomization.yaml": "resources: [f.yaml]", "app/f.yaml": strings.Replace(oldFilter("${NAME}"), oldHCM, `"${HCM}"`, 1)}
	for cluster, data := range map[string]string{
		"new": "{NAME: a, HCM: " + newHCM + "}", "old": "{NAME: b, HCM: " + oldHCM + "}", "sealed": "{NAME: c, HCM: 'ENC[AES256_GCM,data:x]'}",
	} {
		files["clusters/"+cluster+"/app.yaml"] = fluxKustomization("app", "path: app, postBuild: {substituteFrom: [{kind: Secret, name: vars}]}")
		files["clusters/"+cluster+"/vars.yaml"] = "{apiVersion: v1, kind: Secret, metadata: {name: vars}, stringData: " + data + "}"
	}
	inTree(t, files)
	expect(t, judged(t, "1.24"), "filter-name-old istio-system/b app/f.yaml:10", "partial app on sealed: the value of ${HCM}")
}

func TestADirectoryThatFluxPatchesIsEditedInPlace(t *testing.T) {
	inTree(t, map[string]string{
		"app/f.yaml":        oldFilter("f"),
		"app/gateway.yaml":  read(t, "../../examples/lab/manifests/shop.yaml"),
		"clusters/a/k.yaml": fluxKustomization("app", "path: app, commonMetadata: {labels: {team: edge}}"),
	})
	succeeds(t, "run target-istio version=1.24 -w -f .")
	expect(t, read(t, "app/f.yaml"), strings.Replace(oldFilter("f"), oldHCM, newHCM, 1))
	succeeds(t, "run set-response-headers gateways=all set.a=b version=1.31 -w -f .")
	if files, _ := filepath.Glob("app/*"); len(files) != 3 || !strings.HasSuffix(files[2], "-envoyfilter.yaml") {
		t.Error(files)
	}
}

func application(name, spec string) string {
	return "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {name: " + name + "}\nspec: {destination: {namespace: api}, " + spec + "}\n"
}

func TestArgoCDLabelsTheNamespaceThatItCreates(t *testing.T) {
	for labels, want := range map[string]bool{"istio-injection: enabled": false, "team: api": true} {
		inTree(t, map[string]string{
			"api/r.yaml": strings.Replace(pod, "NAME", "api", 1) + "---\n" +
				strings.Replace(cleanFilter("f"), "istio-system", "api", 1) + "  workloadSelector: {labels: {app: api}}\n",
			"app.yaml": application("api", "source: {path: api}, "+
				"syncPolicy: {syncOptions: [CreateNamespace=true], managedNamespaceMetadata: {labels: {"+labels+"}}}"),
		})
		if got := judged(t, "1.24"); strings.Contains(got, "workload-without-proxy") != want {
			t.Errorf("%s: %s", labels, got)
		}
	}
}

func TestTheNamespaceOfARemoteChartReachesTheUpgradeNotes(t *testing.T) {
	const waypoint = "{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, metadata: {name: w, namespace: api}, spec: {gatewayClassName: istio-waypoint}}"
	cni := argoApp("cni", "repoURL: 'https://blob.istio.io/istio-release/charts', chart: cni, targetRevision: 1.29.1, "+
		"helm: {valuesObject: {profile: ambient, excludeNamespaces: [api]}}")
	for name, layout := range map[string][]string{
		"plain files":      nil,
		"a kustomization":  {"apps/kustomization.yaml", "resources: [api.yaml]"},
		"a deployed one":   {"apps/kustomization.yaml", "resources: [api.yaml]", "root.yaml", argoApp("apps", "path: apps")},
		"each is deployed": {"root.yaml", argoApp("apps", "path: apps") + argoApp("mesh", "path: mesh")},
	} {
		for _, test := range []struct{ mesh, minors, labels, want string }{
			{waypoint, "1.21-1.22", "istio.io/use-waypoint: w", ""},
			{waypoint, "1.21-1.22", "a: b", "error upgrade-breaks mesh/a.yaml"},
			{cni, "1.29-1.30", "istio.io/dataplane-mode: ambient", "error upgrade-breaks mesh/a.yaml"},
			{cni, "1.29-1.30", "a: b", ""},
		} {
			t.Run(name, func(t *testing.T) {
				inTree(t, with(map[string]string{
					"mesh/a.yaml": test.mesh,
					"apps/api.yaml": application("api", "source: {repoURL: 'https://charts.example.com', chart: api, targetRevision: 1.0.0}, "+
						"syncPolicy: {syncOptions: [CreateNamespace=true], managedNamespaceMetadata: {labels: {"+test.labels+"}}}"),
				}, layout...))
				expect(t, errorLines(t, "--only upgrade-breaks --istio", test.minors), test.want)
			})
		}
	}
}

func TestAChartWithRandomValuesTakesAFixedNumberOfRenders(t *testing.T) {
	helm := tool(t, "helm")
	for name, most := range map[string]int{"root": 2, "'a{{ randNumeric 9 }}'": 4} {
		inTree(t, map[string]string{
			"c/Chart.yaml":       chartFile,
			"c/templates/a.yaml": application(name, "source: {path: c, helm: {valuesObject: {token: '{{ randAlpha 9 }}'}}}"),
		})
		bin := t.TempDir()
		must(t, os.WriteFile(filepath.Join(bin, "helm"), []byte("#!/bin/sh\necho >>"+bin+"/count\nexec "+helm+` "$@"`), 0o755))
		t.Setenv("PATH", bin+string(os.PathListSeparator)+filepath.Dir(helm))
		succeeds(t, "check .")
		if renders := len(read(t, filepath.Join(bin, "count"))); renders > most {
			t.Errorf("%s: %d renders", name, renders)
		}
	}
}

func TestValuesOfARemoteChartThatDoNotParseFailTheCheck(t *testing.T) {
	for text, code := range map[string]int{"pilot: {}": exitDone, "pilot: {": exitFindings} {
		inTree(t, map[string]string{
			"mesh/values.yaml": text, "apps/kustomization.yaml": "resources: [mesh.yaml]",
			"apps/mesh.yaml": strings.Replace(application("mesh", "sources: [{ref: values}, {repoURL: '"+noServer+"/istio', chart: istiod, targetRevision: 1.30.2, "+
				"helm: {valueFiles: [$values/mesh/values.yaml]}}]"), "api}", "istio-system}", 1),
		})
		if got := meshpatch("", "check ."); got.code != code || code != exitDone && !strings.Contains(got.out, "mesh/values.yaml:1") {
			t.Errorf("%s: %+v", text, got)
		}
	}
}

func TestTheDeployersOfTwoEnvironmentsAreNoDuplicates(t *testing.T) {
	for other, code := range map[string]int{"staging/app.yaml": exitDone, "prod/copy.yaml": exitFindings} {
		app := application("a", "source: {repoURL: '"+noServer+"', chart: a}")
		inTree(t, map[string]string{"prod/app.yaml": app, other: app})
		if got := meshpatch("", "check ."); got.code != code {
			t.Errorf("%s: %+v", other, got)
		}
	}
}
