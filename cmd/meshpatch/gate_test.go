package main

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

// verdicts returns "SEVERITY CODE FILE" for each error and warning of the working directory.
func verdicts(t *testing.T, flags string) string {
	t.Helper()
	got := meshpatch("", "check -q --istio 1.30 --results json . "+flags)
	var results []struct {
		Severity string
		File     struct{ Path string }
		Tags     struct{ Code string }
	}
	if err := json.Unmarshal([]byte(got.out), &results); err != nil {
		t.Fatalf("%+v", got)
	}
	var lines []string
	for _, r := range results {
		lines = append(lines, strings.TrimSpace(r.Severity+" "+r.Tags.Code+" "+r.File.Path))
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

func TestLayoutsGiveNoFalseError(t *testing.T) {
	tool(t, "helm")
	for name, want := range map[string]string{
		"argo-plain-dirs":             "",
		"broken-yaml-aborts":          "error filter-name-old edge/filter.yaml",
		"duplicate-of-itself":         "error merge-duplicate charts/store/templates/crd.yaml",
		"headers-all-with-flux":       "",
		"helmfile-values-ignored":     "",
		"undeployed-template-error":   "",
		"unrendered-patch-injection":  "",
		"version-istiod-outside-flux": "error filter-name-old edge/filter.yaml",
	} {
		t.Run(name, func(t *testing.T) {
			inCopyOf(t, "../../testdata/layouts/"+name)
			expect(t, verdicts(t, ""), want)
			if name == "duplicate-of-itself" && !strings.Contains(meshpatch("", "check .").out, "is a duplicate of charts/store/crds/crd.yaml:3") {
				t.Error(meshpatch("", "check .").out)
			}
		})
	}
}

const configMap = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}} # Not for istio.\n"

func TestAGapCountsByWhetherItBearsOnIstio(t *testing.T) {
	const failed, remote = "resources: [all.yaml, gone.yaml]", "resources: [all.yaml, 'http://127.0.0.1:1/base.yaml']"
	const warning = "warning source-unrendered a/kustomization.yaml"
	for name, test := range map[string]struct {
		kustomization, manifest, want, counted string
	}{
		"failed":                 {failed, configMap, "", "1 unit could not be rendered."},
		"failed, with a route":   {failed, route("a"), "error source-unrendered a/kustomization.yaml", "1 unit could not be rendered."},
		"partial":                {remote, configMap, "", "1 unit could be rendered only in part. --download fetches 1 remote part."},
		"partial, with a route":  {remote, route("a"), "", "1 unit could be rendered only in part."},
		"a base of Istio's":      {strings.Replace(remote, "base", "istio", 1), configMap, warning, "only in part."},
		"Istio's CRDs":           {strings.Replace(remote, "base", "istio/crd-all.gen", 1), route("a"), "", "only in part."},
		"a patch of a route":     {"resources: [all.yaml]\npatches: [{path: 'http://127.0.0.1:1/p.yaml'}]", route("a"), warning, "only in part."},
		"without a secret":       {"resources: [all.yaml]\nsecretGenerator: [{name: s, envs: [s.env]}]", route("a"), "", "only in part."},
		"without ksops":          {"resources: [all.yaml]\ngenerators: ['{apiVersion: viaduct.ai/v1, kind: ksops, metadata: {name: s}}']", route("a"), "", "only in part."},
		"outside the repository": {"resources: [all.yaml, ../../b]", route("a"), "warning source-unrendered a/kustomization.yaml", "could not be"},
	} {
		t.Run(name, func(t *testing.T) {
			inTree(t, map[string]string{"a/kustomization.yaml": test.kustomization, "a/all.yaml": test.manifest})
			expect(t, verdicts(t, ""), test.want)
			if got := meshpatch("", "check --strict ."); (got.code == exitDone) != (test.want == "") || !strings.Contains(got.out, test.counted) {
				t.Errorf("%+v", got)
			}
		})
	}
}

func TestAChartFailsTheGateIfItsDeployerCannotRenderIt(t *testing.T) {
	tool(t, "helm")
	files := map[string]string{"c/Chart.yaml": chartFile, "c/templates/r.yaml": route(`{{ required "a name" .Values.name }}`)}
	inTree(t, files)
	expect(t, verdicts(t, ""), "warning source-unrendered c/Chart.yaml")
	become(t, with(files, "app.yaml", "{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: c}, spec: {source: {path: c}}}"))
	expect(t, verdicts(t, ""), "error source-unrendered c/Chart.yaml")
	become(t, with(files, "c/templates/r.yaml", route("{{ if }}")))
	expect(t, verdicts(t, ""), "error source-unrendered c/Chart.yaml")

	t.Setenv("PATH", "")
	become(t, with(files, "d/Chart.yaml", chartFile, "d/templates/a.yaml", configMap))
	expect(t, verdicts(t, ""), "error source-unrendered c/Chart.yaml")
}

func TestWhatNoDeployerDeploysGivesNoError(t *testing.T) {
	files := with(kustomizations("app", route("a"), "old", oldFilter("a")), "samples/bad.yaml", route("b")+"spec: {}\n", "plain/r.yaml", route("c"))
	inTree(t, files)
	expect(t, verdicts(t, ""), "error filter-name-old old/all.yaml", "error source-unreadable samples/bad.yaml")
	files = with(files, "clusters/prod/all.yaml", deploys("app", "plain"))
	become(t, files)
	expect(t, verdicts(t, ""), "warning filter-name-old old/all.yaml", "warning source-unreadable samples/bad.yaml")

	become(t, with(files, "prod/kustomization.yaml", "resources: [../old]", "test/kustomization.yaml", "resources: [../old]",
		"clusters/prod/all.yaml", deploys("prod"), "samples/bad.yaml", ""))
	expect(t, verdicts(t, ""), "error filter-name-old old/all.yaml")

	become(t, with(files, "app.yaml", "{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: c}, spec: {source: {path: samples}}}"))
	expect(t, verdicts(t, ""), "error source-unreadable samples/bad.yaml", "warning filter-name-old old/all.yaml")

	// Nobody can tell what this deploys.
	become(t, with(files, "samples/bad.yaml", "", "set.yaml", applicationSet("generators: [{scmProvider: {}}]", "a", "{path: '{{repository}}'}")))
	expect(t, verdicts(t, "--only filter-name-old"), "error filter-name-old old/all.yaml")
}

func TestAnAppOfAppsSaysNothingOfTheRest(t *testing.T) {
	inTree(t, with(kustomizations("mesh", oldFilter("a")), "root.yaml", deploys("apps"), "apps/other.yaml", deploys("elsewhere")))
	expect(t, verdicts(t, ""), "error filter-name-old mesh/all.yaml")
}

func TestASampleThatAFunctionFailsOnStopsNoRun(t *testing.T) {
	sample := route("b") + "    headers: HEADERS\n"
	inTree(t, map[string]string{"app/route.yaml": route("a"), "docs/sample.yaml": sample, "apps.yaml": deploys("app")})
	if got := succeeds(t, setHeader+" -f . -w"); !strings.Contains(got.err, "docs/sample.yaml:10: warning: ") {
		t.Errorf("%+v", got)
	}
	holds(t, map[string]string{"app/route.yaml": route("a") + header, "docs/sample.yaml": sample})
}

func TestManyPartialUnitsWithOneRemedyAreOneWarning(t *testing.T) {
	files := map[string]string{}
	for _, name := range []string{"a", "b", "c", "d"} {
		files[name+"/kustomization.yaml"], files[name+"/r.yaml"] = "resources: [r.yaml, 'http://127.0.0.1:1/istio-"+name+".yaml']", route(name)
	}
	inTree(t, files)
	expect(t, places(t, "", "."), "source-unrendered a/kustomization.yaml: a,b,c,d")
	if got := places(t, "", "--only source-unrendered ."); strings.Count(got, "source-unrendered") != 4 {
		t.Error(got)
	}
}

func TestASlipOfOneLetterFailsTheGateWhilePartOfTheClusterIsRemote(t *testing.T) {
	const pods = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: gw, namespace: edge}\n" +
		"spec: {template: {metadata: {labels: {istio: public-a}}, spec: {containers: [{name: istio-proxy, image: proxyv2, args: [proxy, router]}]}}}\n"
	policy := func(label string) string {
		return "{apiVersion: security.istio.io/v1, kind: AuthorizationPolicy, metadata: {name: p, namespace: edge}, " +
			"spec: {selector: {matchLabels: {istio: " + label + "}}, action: DENY, rules: [{}]}}"
	}
	anchor := func(name string) string { return strings.Replace(oldFilter("a"), oldManager, name, 1) }
	for manifest, want := range map[string]string{
		policy("public-a"): "", policy("pubilc-a"): "policy-unattached", policy("publc-a"): "policy-unattached", policy("public-b"): "",
		anchor("envoy.filters.network.http_connection_managr"): "anchor-unmatched", anchor("envoy.filters.network.ratelimit"): "",
	} {
		inTree(t, map[string]string{"kustomization.yaml": "resources: [a.yaml, gw.yaml, 'http://127.0.0.1:1/b.yaml']", "gw.yaml": pods, "a.yaml": manifest})
		if got := verdicts(t, ""); strings.Contains(got, "error") != (want != "") || !strings.Contains(got, want) {
			t.Errorf("%s\n%s", manifest, got)
		}
	}
}

func TestOneKindOfDriftInManyPlacesIsOneWarning(t *testing.T) {
	var all string
	for _, name := range []string{"a", "b", "c", "d"} {
		all += "---\n{apiVersion: apps/v1, kind: Deployment, metadata: {name: " + name + "}, spec: {replicas: 2}}\n" +
			"---\n{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: " + name + "}, " +
			"spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: " + name + "}}}\n"
	}
	inTree(t, kustomizations("app", all))
	const warning = "warning yield-drop-has-cost app/all.yaml"
	expect(t, verdicts(t, ""), warning)
	expect(t, verdicts(t, "--only drift"), warning, warning, warning, warning)
}
