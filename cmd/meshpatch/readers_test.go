package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"strings"
	"testing"
)

// These tests are about the other readers of a value that an upgrade changes.

const (
	patchUpgrade = "run upgrade-istio version=1.30.3 -w -f ."
	umbrellaFile = "apiVersion: v2\nname: platform\nversion: 1.0.0\ndependencies:\n" +
		"- {name: istiod, version: 1.30.2, repository: 'https://blob.istio.io/istio-release/charts'}\n"
	shopFile       = "apiVersion: v2\nname: shop\nversion: 1.0.0\n"
	shopDependency = "- {name: shop, version: 1.0.0, repository: 'oci://example.com'}\n"
)

func printing(value string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: shop}\ndata:\n  image: " + value + "\n"
}

func packedShop(t *testing.T, template string) string {
	var out bytes.Buffer
	zipped := gzip.NewWriter(&out)
	archive := tar.NewWriter(zipped)
	for name, text := range map[string]string{"shop/Chart.yaml": shopFile, "shop/templates/shop.yaml": template} {
		must(t, archive.WriteHeader(&tar.Header{Name: name, Mode: 0o600, Size: int64(len(text))}))
		_, err := archive.Write([]byte(text))
		must(t, err)
	}
	must(t, archive.Close())
	must(t, zipped.Close())
	return out.String()
}

func umbrella(pairs ...string) map[string]string {
	return with(map[string]string{"mesh/Chart.yaml": umbrellaFile, "mesh/values.yaml": "global:\n  tag: 1.30.2\n  region: eu\n"}, pairs...)
}

func TestAnUpgradeLeavesAGlobalValueThatAnotherChartReads(t *testing.T) {
	tool(t, "helm")
	const own, platform, shop = "mesh/templates/shop.yaml", "the chart platform, which is no part of Istio, reads global.", "the chart shop"
	reads := printing("shop:{{ .Values.global.tag }}")
	for name, test := range map[string]struct {
		tree map[string]string
		says string
	}{
		"its template":   {umbrella(own, reads), platform + "tag"},
		"a branch":       {umbrella(own, "{{ if .Values.shop }}\n"+reads+"{{ end }}\n"), platform},
		"with":           {umbrella(own, printing("shop:{{ with .Values.global }}{{ .tag }}{{ end }}")), platform},
		"a variable":     {umbrella(own, "{{ $all := .Values.global }}\n"+printing("shop:{{ $all.tag }}")), platform},
		"index":          {umbrella(own, printing(`shop:{{ index .Values "global" "tag" }}`)), platform},
		"the whole map":  {umbrella(own, printing("{{ toJson .Values.global | quote }}")), platform},
		"a sibling":      {umbrella("mesh/charts/shop/Chart.yaml", shopFile, "mesh/charts/shop/templates/shop.yaml", reads), shop},
		"a packed one":   {umbrella("mesh/Chart.yaml", umbrellaFile+shopDependency, "mesh/charts/shop-1.0.0.tgz", packedShop(t, reads)), shop},
		"an absent one":  {umbrella("mesh/Chart.yaml", umbrellaFile+shopDependency), shop + " gets global.tag too and may read it"},
		"a retired hub":  {umbrella("mesh/values.yaml", "global: {hub: gcr.io/istio-release}\n", own, printing("{{ .Values.global.hub }}/shop")), platform + "hub"},
		"a value in tpl": {umbrella("mesh/values.yaml", "global: {tag: 1.30.2}\nimage: 'shop:{{ .Values.global.tag }}'\n", own, printing("{{ tpl .Values.image . }}")), platform},
		"a HelmRelease's values": {umbrella(own, reads, "mesh/values.yaml", "global: {tag: a}\n", "release.yaml",
			strings.NewReplacer("chart: istiod", "chart: ./mesh", "HelmRepository", "GitRepository").Replace(istiodAt("1.0.0"))+
				"  values: {global: {tag: 1.30.2}}\n"), platform},
		"an Application's values": {umbrella(own, reads, "mesh/values.yaml", "global: {}\n", "app.yaml", application("mesh",
			"source: {repoURL: 'https://git.example.com/a', path: mesh, helm: {values: 'global: {tag: 1.30.2}'}}")), platform},
	} {
		t.Run(name, func(t *testing.T) {
			inTree(t, test.tree)
			refused(t, patchUpgrade, test.says)
		})
	}
}

func TestAnUpgradeChangesAGlobalValueThatOnlyIstioReads(t *testing.T) {
	tool(t, "helm")
	const own = "mesh/templates/shop.yaml"
	other := printing("{{ with .Values.global }}{{ .region }}{{ end }}-{{ .Values.global.tags }}{{/* .Values.global.tag */}}")
	for name, tree := range map[string]map[string]string{
		"only Istio's charts": umbrella("mesh/Chart.yaml", umbrellaFile+
			"- {name: base, version: 1.30.2, repository: 'https://blob.istio.io/istio-release/charts'}\n"),
		"other values":     umbrella(own, other),
		"a packed sibling": umbrella("mesh/Chart.yaml", umbrellaFile+shopDependency, "mesh/charts/shop-1.0.0.tgz", packedShop(t, other)),
		"its own proxy":    umbrella(own, strings.Replace(ownProxy, "gcr.io/istio-release/proxyv2", "docker.io/istio/proxyv2:{{ .Values.global.tag }}", 1)),
		"istiod's own":     umbrella("mesh/Chart.yaml", umbrellaFile+shopDependency, "mesh/values.yaml", "istiod:\n  global:\n    tag: 1.30.2\n"),
	} {
		t.Run(name, func(t *testing.T) {
			inTree(t, tree)
			if changed := written(t, patchUpgrade); changed != "mesh/Chart.yaml mesh/values.yaml" {
				t.Error(changed)
			}
			has(t, "mesh/values.yaml", "tag: 1.30.3")
		})
	}
}

func TestAPinStaysOutOfAGlobalThatAnotherChartReads(t *testing.T) {
	tool(t, "helm")
	inTree(t, umbrella("mesh/values.yaml", "global:\n  region: eu\n",
		"mesh/templates/shop.yaml", printing(`{{ .Values.global.hub | default "example.com" }}/shop`)))
	written(t, patchUpgrade)
	has(t, "mesh/values.yaml", "global:\n  region: eu\nistiod:\n  global:\n    hub: ")
}

// unseenReaders holds the ways in which the Flux Kustomization shop gets the variable NAME for content that is out of sight.
func unseenReaders() map[string]map[string]string {
	shop := func(path, source, postBuild string) string {
		return strings.NewReplacer("{name: mesh,", "{name: shop,", "./mesh", path, "name: flux-system}", "name: "+source+"}").Replace(deploysMesh(postBuild))
	}
	const file = "clusters/a/shop.yaml"
	return map[string]map[string]string{
		"another repository":        {file: shop("./deploy", "shop", fromVars)},
		"a path that is here too":   {file: shop("./shop", "shop", fromVars), "shop/a.yaml": printing("a")},
		"a remote base":             {file: shop("./shop", "flux-system", fromVars), "shop/kustomization.yaml": "resources: ['https://git.example.com/shop//a?ref=v1']\n"},
		"a variable that is passed": {"mesh/shop.yaml": shop("./deploy", "shop", "substitute: {NAME: '${NAME}'}")},
	}
}

func withVariable(name string, more map[string]string) map[string]string {
	files := map[string]string{
		"mesh/istiod.yaml": istiodAt("${NAME}"), "clusters/a/mesh.yaml": deploysMesh(fromVars), "clusters/a/vars.yaml": strings.Replace(vars, "ISTIO", "NAME", 1),
	}
	for path, text := range more {
		files[path] = text
	}
	for path, text := range files {
		files[path] = strings.ReplaceAll(text, "NAME", name)
	}
	return files
}

func TestAVariableThatIsReadOutOfSightChangesOnlyIfItIsIstios(t *testing.T) {
	for name, more := range unseenReaders() {
		t.Run(name, func(t *testing.T) {
			inTree(t, withVariable("VERSION", more))
			refused(t, patchUpgrade, "also gives ${VERSION} to the Flux Kustomization flux-system/shop")

			inTree(t, withVariable("ISTIO_VERSION", more))
			if got := succeeds(t, patchUpgrade); !strings.Contains(got.err, "out of sight with Kustomization flux-system/shop;") {
				t.Error(got.err)
			}
			has(t, "clusters/a/vars.yaml", "ISTIO_VERSION: 1.30.3")
		})
	}
}

func TestIstiosVariableStaysIfItIsPassedOnForSomethingElse(t *testing.T) {
	remote := unseenReaders()["a variable that is passed"]["mesh/shop.yaml"]
	for says, text := range map[string]string{
		"${SHOP} to the Flux Kustomization flux-system/shop":     strings.Replace(remote, "{NAME:", "{SHOP:", 1),
		"spec.images of the Flux Kustomization flux-system/shop": remote + "  images: [{name: shop, newTag: '${NAME}'}]\n",
	} {
		inTree(t, withVariable("ISTIO_VERSION", map[string]string{"mesh/shop.yaml": text}))
		refused(t, patchUpgrade, says)
	}
}

func TestReadersOfAVariableAreFoundOutsideTheNamedPaths(t *testing.T) {
	const named = "run upgrade-istio version=1.30.3 -w -f mesh -f clusters/a/mesh.yaml -f clusters/a/vars.yaml"
	remote := unseenReaders()["another repository"]
	inTree(t, withVariable("VERSION", remote))
	refused(t, named, "Kustomization flux-system/shop")

	local := strings.Replace(remote["clusters/a/shop.yaml"], "name: shop}", "name: flux-system}", 1)
	inTree(t, withVariable("ISTIO_VERSION", map[string]string{
		"clusters/a/shop.yaml": local, "deploy/pod.yaml": "apiVersion: v1\nkind: Pod\nmetadata: {name: shop}\nspec: {containers: [{name: a, image: 'shop:${NAME}'}]}\n",
	}))
	refused(t, named, "of Pod shop")
}

func TestAVariableThatNoUnseenReaderGetsIsEdited(t *testing.T) {
	remote := unseenReaders()["another repository"]["clusters/a/shop.yaml"]
	for _, shop := range []string{strings.Replace(remote, fromVars, "{}", 1), remote + "    substitute: {NAME: 2.0.0}\n"} {
		inTree(t, withVariable("VERSION", map[string]string{"clusters/a/shop.yaml": shop}))
		if got := succeeds(t, patchUpgrade); strings.Contains(got.err, "out of sight") {
			t.Error(got.err)
		}
		has(t, "clusters/a/vars.yaml", "VERSION: 1.30.3")
	}
}

func TestAnUpgradeSparesAChartOutsideTheNamedPaths(t *testing.T) {
	const mesh = istioRepository + "releases:\n" + istiodRelease + ", values: [all.yaml]}\n"
	for path, text := range map[string]string{
		"shop/helmfile.yaml": "releases:\n" + shopRelease + ", values: [../mesh/all.yaml]}\n",
		"kustomization.yaml": "helmCharts: [{name: shop, repo: 'https://example.com', version: 1.0.0, valuesFile: mesh/all.yaml}]\n",
	} {
		inTree(t, map[string]string{".git/HEAD": "", "mesh/helmfile.yaml": mesh, "mesh/all.yaml": "global: {tag: 1.30.2}\n", path: text})
		refused(t, "run upgrade-istio version=1.30.3 -w -f mesh", "the chart shop in "+path+", which is no part of Istio")
	}
}

func TestAnUpgradeOnlyNamesAnImageThatMayBeAStrangers(t *testing.T) {
	const image = "example.com/calico/install-cni:1.29.0"
	inTree(t, map[string]string{"istiod.yaml": istiodAt("1.30.2") + "  values: {extraContainers: [{name: a, image: '" + image + "'}]}\n"})
	if got := succeeds(t, upgradeIstio); !strings.Contains(got.err, "if it is a copy of Istio's image") {
		t.Error(got.err)
	}
	has(t, "istiod.yaml", image)
}

func TestAnUpgradeMovesACustomCommentForRenovate(t *testing.T) {
	const comment = " # datasource=helm depName=istiod repository=https://"
	inTree(t, map[string]string{"istiod.yaml": istiodAt("1.30.2" + comment + "istio-release.storage.googleapis.com/charts")})
	written(t, upgradeIstio)
	has(t, "istiod.yaml", "1.31.2"+comment+"blob.istio.io/istio-release/charts")
}

func TestAnUpgradePinsAVendoredGatewayWithoutAWarning(t *testing.T) {
	tool(t, "helm")
	inTree(t, map[string]string{
		"Chart.yaml":                strings.ReplaceAll(umbrellaFile, "1.30.2", "1.17.8"),
		"values.yaml":               "gateway:\n  replicaCount: 2\n",
		"charts/gateway/Chart.yaml": "apiVersion: v2\nname: gateway\nversion: 1.17.8\nsources: ['https://github.com/istio/istio']\n",
		"charts/gateway/templates/edge.yaml": "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: edge, labels: {helm.sh/chart: gateway-1.17.8}}\n" +
			"spec:\n  template:\n    metadata: {labels: {istio: edge}, annotations: {inject.istio.io/templates: gateway}}\n" +
			"    spec: {containers: [{name: istio-proxy, image: auto, resources: {limits: {cpu: 2}}}]}\n",
	})
	if got := succeeds(t, "run upgrade-istio version=1.18.7 -w -f ."); strings.Count(got.err, "worker threads") != 1 {
		t.Error(got.err)
	}
	has(t, "values.yaml", "concurrency: 0")
}

func TestAnUpgradeNamesARetiredHubThatIsOverridden(t *testing.T) {
	inTree(t, map[string]string{
		"helmfile.yaml": istioRepository + "releases:\n" + istiodRelease + ", values: [all.yaml, own.yaml]}\n",
		"all.yaml":      "global:\n  hub: gcr.io/istio-release\n", "own.yaml": "global:\n  hub: example.com/istio\n",
	})
	if got := succeeds(t, upgradeIstio); !strings.Contains(got.err, "all.yaml:2: warning: Istio has retired gcr.io/istio-release") {
		t.Error(got.err)
	}
}
