package main

import (
	"maps"
	"strings"
	"testing"
)

// pinned is what the upgrade to 1.31 gives istiod.
const pinned = "PILOT_AUTO_SEND_UNHEALTHY_ENDPOINTS"

func istiodAt(version string) string {
	return "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: istiod, namespace: istio-system}\nspec:\n" +
		"  chart:\n    spec:\n      chart: istiod\n      version: " + version + "\n      sourceRef: {kind: HelmRepository, name: istio}\n"
}

func deploysMesh(postBuild string) string {
	return "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {name: mesh, namespace: flux-system}\nspec:\n" +
		"  path: ./mesh\n  sourceRef: {kind: GitRepository, name: flux-system}\n  postBuild:\n    " + postBuild + "\n"
}

func istioSet(elements, source string) string {
	return "apiVersion: argoproj.io/v1alpha1\nkind: ApplicationSet\nmetadata: {name: istio, namespace: argocd}\nspec:\n  generators:\n  - " +
		elements + "\n  template:\n    metadata: {name: '{{chart}}'}\n    spec:\n      destination: {name: in-cluster, namespace: istio-system}\n" +
		"      source:\n        repoURL: https://blob.istio.io/istio-release/charts\n        chart: '{{chart}}'\n        " + source + "\n"
}

const (
	fromVars  = "substituteFrom: [{kind: ConfigMap, name: vars}]"
	fluxPatch = "{}\n  patches:\n  - target: {kind: HelmRelease}\n    patch: |\n      - {op: replace, path: /spec/chart/spec/version, value: 1.30.2}"
	// Another program's version is the same by chance.
	vars     = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: vars, namespace: flux-system}\ndata:\n  OTHER: 1.30.2 # stays\n  ISTIO: 1.30.2\n"
	ownProxy = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: edge, namespace: edge}\nspec:\n  template:\n    spec:\n" +
		"      containers:\n      - name: istio-proxy\n        image: gcr.io/istio-release/proxyv2\n"
)

func TestAnUpgradeEditsAVersionWhereItIsStated(t *testing.T) {
	variable := istiodAt("${ISTIO}")
	for name, files := range map[string]map[string]string{
		"a ConfigMap": {"mesh/istiod.yaml": variable, "clusters/a/mesh.yaml": deploysMesh(fromVars), "clusters/a/vars.yaml": vars},
		"a rendered ConfigMap": {
			"mesh/istiod.yaml": variable, "clusters/a/mesh.yaml": deploysMesh(fromVars), "clusters/a/vars.yaml": strings.ReplaceAll(vars, "\n", "\r\n"),
			"clusters/a/kustomization.yaml": "resources: [mesh.yaml, vars.yaml, source.yaml]\n",
			"clusters/a/source.yaml": "apiVersion: source.toolkit.fluxcd.io/v1\nkind: HelmRepository\nmetadata: {name: istio, namespace: istio-system}\n" +
				"spec: {url: 'https://istio-release.storage.googleapis.com/charts'}\n",
		},
		"a generated ConfigMap": {
			"mesh/istiod.yaml": variable, "clusters/a/mesh.yaml": deploysMesh(fromVars), "clusters/a/vars.env": "ISTIO=1.30.2\n",
			"clusters/a/kustomization.yaml": "resources: [mesh.yaml]\n" +
				"configMapGenerator: [{name: vars, namespace: flux-system, envs: [vars.env], options: {disableNameSuffixHash: true}}]\n",
		},
		"the stronger of two": {
			"mesh/istiod.yaml": variable, "clusters/a/mesh.yaml": deploysMesh(fromVars + "\n    substitute: {ISTIO: 1.30.2}"),
			"clusters/a/vars.yaml": strings.Replace(vars, "ISTIO: 1.30.2", "ISTIO: 1.30.2 # stays", 1),
		},
		"two clusters": {
			"mesh/istiod.yaml":     istiodAt("${ISTIO}\n      # and a tag") + "  values: {global: {tag: '${ISTIO}-distroless'}}\n",
			"clusters/a/mesh.yaml": deploysMesh("substitute: {ISTIO: 1.30.2}"), "clusters/b/mesh.yaml": deploysMesh("substitute: {ISTIO: 1.30.0}"),
		},
		"one directory for two clusters": {
			"mesh/istiod.yaml": istiodAt("1.30.2"), "mesh/kustomization.yaml": "resources: [istiod.yaml]\n",
			"clusters/a/mesh.yaml": deploysMesh("{}"), "clusters/b/mesh.yaml": deploysMesh("{}"),
		},
		"a Flux patch": {
			"mesh/istiod.yaml": istiodAt("1.0.0"), "clusters/a/mesh.yaml": deploysMesh(fluxPatch), "clusters/b/mesh.yaml": deploysMesh(fluxPatch),
			"clusters/b/kustomization.yaml": "resources: [mesh.yaml]\n",
		},
		"Flux's images": {
			"mesh/istiod.yaml": istiodAt("1.30.2"), "mesh/edge.yaml": ownProxy,
			"clusters/a/mesh.yaml": deploysMesh("{}\n  images:\n  - name: gcr.io/istio-release/proxyv2\n    newTag: 1.30.2"),
		},
		"a post-renderer": {"istiod.yaml": istiodAt("1.30.2") + "  values: {global: {hub: gcr.io/istio-release}}\n  postRenderers:\n" +
			"  - kustomize: {images: [{name: gcr.io/istio-release/pilot, newName: example.com/pilot, newTag: 1.30.2}]}\n"},
		"images above helmCharts": {
			"base/kustomization.yaml": "helmCharts:\n- {name: istiod, repo: 'https://blob.istio.io/istio-release/charts', version: 1.30.2, namespace: istio-system}\n",
			"prod/kustomization.yaml": "resources: [../base]\nimages: [{name: docker.io/istio/pilot, newName: gcr.io/istio-release/pilot, newTag: 1.30.2}]\n",
		},
		"a line with another value": {
			"mesh/istiod.yaml": variable, "clusters/a/mesh.yaml": deploysMesh("substitute: {ISTIO: 1.30.2, KUBERNETES: 1.30.2 # stays\n      }"),
		},
		"a comment": {"mesh/istiod.yaml": variable, "clusters/a/mesh.yaml": deploysMesh("substitute: {ISTIO: 1.30.2} # 1.30.2 # stays")},
		"a label that follows": {
			"mesh/istiod.yaml":     strings.Replace(variable, "{name: istiod,", "{labels: {app.kubernetes.io/version: '${ISTIO}'}, name: istiod,", 1),
			"clusters/a/mesh.yaml": deploysMesh("substitute: {ISTIO: 1.30.2}"),
		},
		"a parameter whose name is in another": {"set.yaml": istioSet("list: {elements: [{chart: istiod, art: 1.30.2}]}", "targetRevision: '{{art}}'")},
		"a default":                            {"mesh/istiod.yaml": istiodAt("${ISTIO:=1.30.2}"), "clusters/a/mesh.yaml": deploysMesh("substitute: {A: b}")},
		"a replacement": {
			"istiod.yaml": istiodAt("0.0.0"), "vars.yaml": vars,
			"kustomization.yaml": "resources: [istiod.yaml, vars.yaml]\nreplacements:\n- source: {name: vars, fieldPath: data.ISTIO}\n" +
				"  targets: [{select: {kind: HelmRelease}, fieldPaths: [spec.chart.spec.version]}]\n",
		},
		"images": {
			"istiod.yaml": istiodAt("1.30.2"), "edge.yaml": ownProxy,
			"kustomization.yaml": "resources: [istiod.yaml, edge.yaml]\nimages:\n- name: gcr.io/istio-release/proxyv2\n  newTag: 1.30.2\n",
		},
		"images with a new name": {
			"istiod.yaml": istiodAt("1.30.2"), "edge.yaml": strings.Replace(ownProxy, "gcr.io/istio-release/proxyv2", "proxy", 1),
			"kustomization.yaml": "resources: [istiod.yaml, edge.yaml]\nimages: [{name: proxy, newName: gcr.io/istio-release/proxyv2, newTag: 1.30.2}]\n",
		},
		"a chart's values": {
			"Chart.yaml": chartFile, "values.yaml": "istio: 1.30.2\nother: 1.30.2 # stays\nmesh: true\n",
			"templates/istiod.yaml": "{{- if .Values.mesh }}\n" + istiodAt("{{ .Values.istio }}") + "{{- end }}\n",
		},
		"a list generator": {"set.yaml": istioSet(
			"list:\n      elements:\n      - {chart: gateway, version: 1.30.2, values: ''}\n      - chart: istiod\n        version: 1.30.2\n        values: ''",
			"targetRevision: '{{version}}'\n        helm: {values: '{{values}}'}")},
		"a git generator": {
			"set.yaml": istioSet("git: {repoURL: 'https://git.example.com/a', files: [{path: 'charts/*.yaml'}]}",
				"targetRevision: '{{ istio.version }}'"),
			"charts/istiod.yaml": "chart: istiod\nistio: {version: 1.30.2}\n",
		},
		"a helmfile that is a template": {
			"helmfile.yaml.gotmpl": strings.Replace(istioRepository, "blob.istio.io/istio-release", "istio-release.storage.googleapis.com", 1) +
				"releases:\n- name: istiod\n  namespace: istio-system\n  labels: {env: {{ .Environment.Name }} }\n  chart: istio/istiod\n  version: 1.30.2\n  values: [istiod.yaml]\n",
			"istiod.yaml": "replicaCount: 2\n",
		},
	} {
		t.Run(name, func(t *testing.T) {
			if files["Chart.yaml"] != "" {
				tool(t, "helm")
			}
			inTree(t, files)
			written(t, upgradeIstio)
			succeeds(t, "check .")
			all := ""
			for path, text := range onDisk(t) {
				all += text
				for _, kept := range []string{"1.30.2 # stays", "${ISTIO", "{{", "\r\n"} {
					if strings.Count(text, kept) != strings.Count(files[path], kept) {
						t.Errorf("%s has another number of %q:\n%s", path, kept, text)
					}
				}
			}
			all = strings.ReplaceAll(all, "1.30.2 # stays", "")
			if strings.Contains(all, "1.30.") || strings.Contains(all, "gcr.io") || strings.Contains(all, "googleapis") || strings.Count(all, pinned) != 1 {
				t.Error(all)
			}
		})
	}
}

func TestAnUpgradeLeavesAValueThatOthersRead(t *testing.T) {
	base := map[string]string{"mesh/istiod.yaml": istiodAt("${ISTIO}"), "clusters/a/mesh.yaml": deploysMesh(fromVars), "clusters/a/vars.yaml": vars}
	const patch = "run upgrade-istio version=1.30.3 -w "
	for name, test := range map[string]struct{ path, text, args, says string }{
		"another program": {"mesh/kiali.yaml", strings.ReplaceAll(istiodAt("${ISTIO}"), "istiod", "kiali"), "-f .",
			"clusters/a/vars.yaml also gives spec.chart.spec.version of HelmRelease istio-system/kiali"},
		"another revision": {"mesh/old.yaml", strings.Replace(istiodAt("${ISTIO}"), "name: istiod", "name: old", 1) + "  values: {revision: old}\n",
			"revision=default -f .", "HelmRelease istio-system/old"},
		"a ConfigMap that takes it": {"mesh/tools.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: tools}\ndata:\n  kubectl: ${ISTIO}\n", "-f .",
			"also gives data.kubectl of ConfigMap tools"},
		"a Secret": {"clusters/a/vars.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: vars, namespace: flux-system}\n" +
			"data: {ISTIO: 1.30.2}\nsops: {mac: 'ENC[AES256_GCM,data:a]'}\n", "-f .", "SOPS"},
		"a file that was not named": {"mesh/README.md", "", "-f mesh", ""},
	} {
		t.Run(name, func(t *testing.T) {
			files := maps.Clone(base)
			files[test.path] = test.text
			inTree(t, files)
			refused(t, patch+test.args, test.says)
		})
	}
}

func TestAnUpgradeOfOneClusterEditsItsOwnVariable(t *testing.T) {
	own := deploysMesh("substitute: {ISTIO: 1.30.2}")
	files := map[string]string{"mesh/istiod.yaml": istiodAt("${ISTIO}") + "  values: {global: {hub: docker.io/istio}}\n", "clusters/a/mesh.yaml": own, "clusters/b/mesh.yaml": own}
	inTree(t, files)
	written(t, "run upgrade-istio version=1.30.3 --cluster b -w -f .")
	files["clusters/b/mesh.yaml"] = strings.Replace(own, "1.30.2", "1.30.3", 1)
	holds(t, files)
}

func TestAnUpgradeOfOneOverlayPinsInItsPatch(t *testing.T) {
	const overlay = "resources: [../base]\npatches: [{path: istiod.yaml}]\n"
	files := map[string]string{
		"base/istiod.yaml": istiodAt("1.30.2") + "  values:\n    env: {PILOT_TRACE_SAMPLING: '1'}\n", "base/kustomization.yaml": "resources: [istiod.yaml]\n",
		"dev/kustomization.yaml": overlay, "dev/istiod.yaml": istiodAt("1.30.2"), "prod/kustomization.yaml": overlay, "prod/istiod.yaml": istiodAt("1.30.2"),
	}
	inTree(t, files)
	written(t, "run upgrade-istio version=1.31.2 -w -f dev")
	files["dev/istiod.yaml"] = istiodAt("1.31.2") + "  values:\n    env:\n      " + pinned + ": \"false\"\n"
	holds(t, files)
}

func TestAnUpgradeGoesPastAChartThatLacksItsValues(t *testing.T) {
	tool(t, "helm")
	inTree(t, map[string]string{
		"helmfile.yaml": istioRepository + "releases:\n- {name: istiod, namespace: istio-system, chart: istio/istiod, version: 1.30.2}\n" +
			"- {name: shop, chart: ./shop, secrets: [own.yaml]}\n",
		"shop/Chart.yaml": chartFile,
		"shop/templates/route.yaml": "apiVersion: gateway.networking.k8s.io/v1\nkind: HTTPRoute\nmetadata: {name: shop}\n" +
			"spec:\n  hostnames:\n  - {{ .Values.host }}\n",
	})
	if got := succeeds(t, upgradeIstio); !strings.Contains(got.err, "needs values that are not in the repository") {
		t.Error(got.err)
	}
	has(t, "helmfile.yaml", "1.31.2", pinned)
}

func TestAPinWithoutAPlaceStopsTheUpgrade(t *testing.T) {
	set := istioSet("list: {elements: [{chart: istiod}, {chart: gateway}]}", "targetRevision: 1.30.2")
	inTree(t, map[string]string{"set.yaml": set})
	refused(t, upgradeIstio, "accept=unhealthy-endpoints")
	written(t, upgradeIstio+" accept=unhealthy-endpoints")
	holds(t, map[string]string{"set.yaml": strings.Replace(set, "1.30.2", "1.31.2", 1)})
}

func TestAParameterThatAlsoNamesSomethingIsNotEdited(t *testing.T) {
	set := istioSet("list: {elements: [{chart: istiod, version: 1.30.2}]}", "targetRevision: '{{version}}'\n        helm: {releaseName: 'istiod-{{version}}'}")
	inTree(t, map[string]string{"set.yaml": set})
	refused(t, upgradeIstio, "filled in by a template")
}

func TestAnUpgradeMovesRenovateAndNamesWhatStays(t *testing.T) {
	const retired, current = "https://istio-release.storage.googleapis.com/charts", "https://blob.istio.io/istio-release/charts"
	inTree(t, map[string]string{
		"istiod.yaml": istiodAt("1.30.2 # renovate: registryUrl="+retired+" chart=istiod") + "# once at " + retired + "\n",
		"job.yaml":    "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: setup}\ndata:\n  run: helm repo add istio " + retired + "\n",
		"kustomization.yaml": "resources:\n- istiod.yaml\n- job.yaml\n" +
			"- https://raw.githubusercontent.com/istio/istio/1.30.2/manifests/charts/base/files/crd-all.gen.yaml\n",
	})
	got := succeeds(t, upgradeIstio)
	for _, says := range []string{"job.yaml:5: warning: Istio has retired", "kustomization.yaml:4: warning: this names a file of Istio 1.30.2"} {
		if !strings.Contains(got.err, says) {
			t.Errorf("want %q in\n%s", says, got.err)
		}
	}
	has(t, "istiod.yaml", "1.31.2 # renovate: registryUrl="+current+" chart=istiod")
	has(t, "istiod.yaml", "# once at "+retired)
}

// The generated script has the words false and location.
func TestAWordOfPatchedValuesRefusesNoScript(t *testing.T) {
	for chart, value := range map[string]string{"istiod": "'false'", "redis": "location"} {
		t.Run(chart, func(t *testing.T) {
			inTree(t, map[string]string{
				"base/kustomization.yaml": "resources: [a.yaml]\n",
				"base/a.yaml":             remoteRelease("edge", "istiod", "istiod", "") + remoteRelease("edge", "redis", "redis", ""),
				"edge/kustomization.yaml": "resources: [a.yaml]\n",
				"edge/a.yaml":             remoteRelease("edge", "gateway", "gateway", ""),
				"prod/kustomization.yaml": "resources: [../base]\npatches: [{path: a.yaml}]\n",
				"prod/a.yaml":             document("helm.toolkit.fluxcd.io/v2", "HelmRelease", "edge", chart, "values: {podAnnotations: {a: "+value+"}}"),
			})
			written(t, "run rewrite-auth-redirects -w -f .")
		})
	}
}
