package main

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/engine"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
)

// described gives a line for each install and gateway of each cluster.
func described(t *testing.T, stdin, args string) string {
	t.Helper()
	got := meshpatch(stdin, "describe -o json "+args)
	var description engine.Description
	if err := json.Unmarshal([]byte(got.out), &description); err != nil {
		t.Fatalf("%v in %v", err, got)
	}
	var lines []string
	for _, c := range description.Clusters {
		for _, in := range c.Istio {
			lines = append(lines, fmt.Sprintf("%s: %s %s/%s %s assumed=%v", c.Name, in.Version, in.Namespace, in.Revision, in.File, in.Assumed))
		}
		for _, g := range c.Gateways {
			lines = append(lines, fmt.Sprintf("%s: %s/%s %v %s", c.Name, g.Namespace, g.Name, g.Selector, g.File))
		}
	}
	return strings.Join(lines, "\n")
}

func TestCheckLearnsTheInstallFromItsDeclaration(t *testing.T) {
	for args, want := range map[string]string{
		"argo": "filter-name-old", "flux": "filter-name-old", "umbrella": "filter-name-old", "sail": "filter-name-old",
		"kustomize": "filter-name-old", "version-istiod-outside-flux": "filter-name-old", "provider-in-values": "provider-missing",
		"revision-without-default-tag/broken.yaml": "revision-unserved", "revision-without-default-tag/fixed.yaml": "No problems",
		"gateway-selector-helm-label/broken.yaml": "reference-unresolved", "gateway-selector-helm-label/fixed.yaml": "No problems",
		"argo-chart-webhook-drift/broken.yaml": "yield-ignore-added", "argo-chart-webhook-drift/fixed.yaml": "No problems",
	} {
		t.Run(args, func(t *testing.T) {
			inCopyOf(t, filepath.Join(fntest.Root(t), "testdata", "installs", strings.Split(args, "/")[0]))
			_, file, _ := strings.Cut(args, "/")
			if got := meshpatch("", "check ./"+file); !strings.Contains(got.out, want) || strings.Contains(got.out, "istio-version-unknown") {
				t.Errorf("want %s, got %v", want, got)
			}
		})
	}
}

func istioRelease(name, chart, version, more string) string {
	return fmt.Sprintf(`---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: %s, namespace: istio-system}
spec:
  chart: {spec: {chart: %s, version: '%s', sourceRef: {kind: HelmRepository, name: istio}}}
  %s
`, name, chart, version, more)
}

func TestDescribeAppliesPostRenderers(t *testing.T) {
	const patch = `postRenderers: [{kustomize: {patches: [{target: {kind: Service}, patch: '- {op: add, path: /spec/selector/app, value: a}'}]}}]`
	if got := described(t, istioRelease("istio-edge", "gateway", "1.30.2", patch), "-"); !strings.Contains(got, "map[app:a istio:edge]") {
		t.Errorf("got %s", got)
	}
}

func TestImpliedResourcesNeverReachTheOutput(t *testing.T) {
	input := istioRelease("istiod", "istiod", "1.30.2", "") + istioRelease("istio-ingress", "gateway", "1.30.2", "")
	got := meshpatch(input, "run set-response-headers gateways=all set.a=b")
	added, kept := strings.CutPrefix(got.out, input)
	if !kept || strings.Count(added, "\nkind: ") != 1 || !strings.Contains(added, "kind: EnvoyFilter") || !strings.Contains(added, "istio: ingress") {
		t.Errorf("got %v", got)
	}
}

func TestOnlyAnOnlyInstallCountsForOtherClusters(t *testing.T) {
	cluster := func(name string) string {
		return "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {name: apps, namespace: flux-system}\n" +
			"spec: {path: ./apps/" + name + ", sourceRef: {kind: GitRepository, name: fleet}}\n"
	}
	files := map[string]string{
		"clusters/a/apps.yaml": cluster("a"), "apps/a/istiod.yaml": istioRelease("istiod", "istiod", "1.30.2", ""),
		"clusters/b/apps.yaml": cluster("b"), "apps/b/filter.yaml": cleanFilter("b"),
	}
	inTree(t, files)
	if got, want := described(t, "", "."), "b: 1.30.2 istio-system/default apps/a/istiod.yaml assumed=true"; !strings.Contains(got, want) {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
	files["clusters/c/apps.yaml"], files["apps/c/istiod.yaml"] = cluster("c"), istioRelease("istiod", "istiod", "1.29.0", "")
	inTree(t, files)
	expect(t, described(t, "", "."),
		"a: 1.30.2 istio-system/default apps/a/istiod.yaml assumed=false", "c: 1.29.0 istio-system/default apps/c/istiod.yaml assumed=false")
}

func TestTheOperatorsChartGivesTheVersion(t *testing.T) {
	input := istioRelease("operator", "istio-operator", "1.20.3", "") + "---\napiVersion: install.istio.io/v1alpha1\nkind: IstioOperator\nspec: {profile: minimal}\n"
	expect(t, described(t, input, "-"), ": 1.20.3 istio-system/default <stdin> assumed=false")
}

func TestDescribeRefusesAnUnknownFormat(t *testing.T) {
	if got := meshpatch(cleanFilter("a"), "describe -o yaml"); got.code != 2 || got.out != "" {
		t.Errorf("got %v", got)
	}
}
