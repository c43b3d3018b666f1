package main

import (
	"strings"
	"testing"
)

// These tests are about what an upgrade must not change, and what it must not leave behind without a word.

const (
	istiodRelease = "- {name: istiod, namespace: istio-system, chart: istio/istiod, version: 1.30.2"
	shopRelease   = "- {name: shop, chart: oci://example.com/shop"
)

func TestAnUpgradeChangesNoOtherChart(t *testing.T) {
	const elements = "list: {elements: [{chart: istiod}, {chart: shop}]}"
	const files = "git: {repoURL: 'https://git.example.com/a', files: [{path: 'clusters/*.yaml'}]}"
	const fromAll = "  valuesFrom: [{kind: ConfigMap, name: all}]\n"
	fromFile := istioSet(files, "targetRevision: '{{version}}'")
	for name, tree := range map[string]map[string]string{
		"a template's version": {"set.yaml": istioSet(elements, "targetRevision: 1.30.2")},
		"a matrix's parameter": {"set.yaml": istioSet(
			"matrix: {generators: [{list: {elements: [{version: 1.30.2}]}}, {"+elements+"}]}", "targetRevision: '{{version}}'")},
		"a generator's file": {
			"istio.yaml": strings.ReplaceAll(fromFile, "{{chart}}", "istiod"), "clusters/a.yaml": "version: 1.30.2\n",
			"shop.yaml": strings.NewReplacer("{{chart}}", "shop", "{name: istio,", "{name: shop,").Replace(fromFile),
		},
		"a helmfile's template": {"helmfile.yaml": istioRepository + "templates:\n  all: {version: 1.30.2}\nreleases:\n" +
			"- {name: istiod, chart: istio/istiod, inherit: [{template: all}]}\n" + shopRelease + ", inherit: [{template: all}]}\n"},
		"a tag in a shared ConfigMap": {
			"istiod.yaml": istiodAt("1.30.2") + fromAll, "shop.yaml": strings.ReplaceAll(istiodAt("2.0.0"), "istiod", "shop") + fromAll,
			"all.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: all, namespace: istio-system}\ndata:\n  values.yaml: 'global: {tag: 1.30.2}'\n",
		},
		"a tag in shared values": {
			"helmfile.yaml": istioRepository + "releases:\n" + istiodRelease + ", values: [all.yaml]}\n" + shopRelease + ", values: [all.yaml]}\n",
			"all.yaml":      "global: {tag: 1.30.2}\n",
		},
	} {
		t.Run(name, func(t *testing.T) {
			inTree(t, tree)
			refused(t, upgradeIstio+" accept=unhealthy-endpoints", "the release shop, which is no part of Istio, would change too")
		})
	}
}

func TestAParameterThatAGitSourceReadsTooIsNotEdited(t *testing.T) {
	set := strings.Replace(istioSet("list: {elements: [{chart: istiod, version: 1.30.2}]}", "targetRevision: '{{version}}'"), "source:\n        repoURL",
		"sources:\n      - {repoURL: 'https://git.example.com/shop', path: shop, targetRevision: '{{version}}'}\n      - repoURL", 1)
	inTree(t, map[string]string{"set.yaml": set})
	refused(t, upgradeIstio, "filled in by a template")
}

func TestAPinStaysOutOfValuesThatAnotherChartReads(t *testing.T) {
	inTree(t, map[string]string{
		"helmfile.yaml": istioRepository + "releases:\n" + istiodRelease + ", values: [all.yaml]}\n" + shopRelease + ", values: [all.yaml]}\n",
		"all.yaml":      "env: {REGION: eu}\n",
	})
	if changed := written(t, upgradeIstio); changed != "helmfile.yaml" {
		t.Error(changed)
	}
	has(t, "helmfile.yaml", pinned)
}

func TestAnUpgradeNamesWhatMayStayBehind(t *testing.T) {
	const gateway = "- name: edge\n  chart: istio/gateway\n  version: 1.30.1\n"
	helmfile := istioRepository + "releases:\n" + istiodRelease + ", values: [own.yaml]}\n"
	for says, tree := range map[string]map[string]string{
		"warning: this is still at 1.30.1": {"helmfile.yaml": helmfile + gateway + "  installed: false\n", "own.yaml": "replicaCount: 2\n"},
		"this is still at 1.30.1; if it is a part of this install, give it 1.31.2": {
			"helmfile.yaml.gotmpl": helmfile + "{{ if eq .Environment.Name \"prod\" }}\n" + gateway + "{{ end }}\n", "own.yaml": "replicaCount: 2\n",
		},
		"this tag does not show its version": {"istiod.yaml": istiodAt("1.30.2") + "  values: {global: {tag: '${TAG}'}}\n"},
		"if that sets a tag, give it 1.31.2": {"istiod.yaml": istiodAt("1.30.2") + "  valuesFrom: [{kind: Secret, name: own}]\n"},
		"does not state the version of the gateway chart": {
			"istiod.yaml": istiodAt("1.30.2"),
			"set.yaml":    strings.ReplaceAll(istioSet("clusters: {}", "targetRevision: '{{metadata.labels.istio}}'"), "{{chart}}", "gateway"),
		},
	} {
		t.Run(says, func(t *testing.T) {
			inTree(t, tree)
			if got := succeeds(t, upgradeIstio); !strings.Contains(got.err, says) {
				t.Error(got.err)
			}
			if after := onDisk(t); after["set.yaml"] != tree["set.yaml"] {
				t.Error(after["set.yaml"])
			}
		})
	}
}

func TestCheckSaysThatOutputLagsBehindItsOperator(t *testing.T) {
	inTree(t, map[string]string{
		"install/operator.yaml":      "apiVersion: install.istio.io/v1alpha1\nkind: IstioOperator\nmetadata: {name: mesh}\nspec: {tag: 1.31.2}\n",
		"install/kustomization.yaml": "resources: [operator.yaml]\n",
		"output/istiod.yaml": "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: istiod, namespace: istio-system, labels: {app: istiod}}\n" +
			"spec:\n  template:\n    metadata: {labels: {app: istiod}}\n    spec: {containers: [{name: discovery, image: 'docker.io/istio/pilot:1.30.2'}]}\n",
		"output/kustomization.yaml": "resources: [istiod.yaml]\n",
		"shop/filter.yaml": "apiVersion: networking.istio.io/v1alpha3\nkind: EnvoyFilter\nmetadata: {name: buffer, namespace: shop}\n" +
			"spec:\n  configPatches: [{applyTo: CLUSTER, patch: {operation: MERGE, value: {connect_timeout: 1s}}}]\n",
		"shop/kustomization.yaml": "resources: [filter.yaml]\n",
		".meshpatch.yaml": "apiVersion: meshpatch.dev/v1alpha1\nkind: Repository\nmetadata: {name: all}\nspec:\n  clusters:\n  - {name: shop, units: [{path: shop}]}\n" +
			"  - {name: a, units: [{path: install}]}\n  - {name: b, units: [{path: output}]}\n",
	})
	got := meshpatch("", "check . --results json")
	if got.code != exitFindings || !strings.Contains(got.out, "Istio 1.31.2 in install/operator.yaml and 1.30.2 in output/istiod.yaml") {
		t.Errorf("%+v", got)
	}
}
