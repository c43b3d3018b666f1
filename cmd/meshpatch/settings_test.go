package main

import (
	"maps"
	"os"
	"strings"
	"testing"
)

const (
	istioCharts  = "https://blob.istio.io/istio-release/charts"
	enableIAP    = "run enable-iap ports=http2 -w -f ."
	iapValue     = `cloud.google.com/backend-config: '{"ports":{"http2":"iap-backendconfig"}}'`
	upgradeIstio = "run upgrade-istio version=1.31.2 -w -f ."
)

func releaseOfChart(name, chart, more string) string {
	return "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata:\n  name: " + name + "\n  namespace: istio-system\nspec:\n" +
		"  chart:\n    spec: {chart: " + chart + ", version: 1.30.2, sourceRef: {kind: HelmRepository, name: istio}}\n" + more
}

func gatewayRelease(more string) string {
	return releaseOfChart("istio-ingressgateway", "gateway", more)
}

func gatewayApplication(cluster, helm string) string {
	return "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {name: " + cluster + ", namespace: argocd}\nspec:\n" +
		"  destination: {name: " + cluster + ", namespace: istio-system}\n  sources:\n  - {repoURL: 'https://example.com/own.git', ref: own}\n" +
		"  - repoURL: " + istioCharts + "\n    chart: gateway\n    targetRevision: 1.30.2\n    helm:\n      releaseName: istio-ingressgateway\n" + helm
}

func TestAValueIsEditedWhereItIsDeclared(t *testing.T) {
	const (
		own    = "service:\n  # ours\n  annotations:\n    a: b # stays\n"
		edited = own + "    " + iapValue + "\n"
	)
	for name, test := range map[string]struct {
		// files holds the values where it has VALUES, at that indentation.
		files map[string]string
	}{
		"inline": {map[string]string{"r.yaml": gatewayRelease("  values:\n    VALUES")}},
		"in a ConfigMap": {map[string]string{
			"r.yaml": gatewayRelease("  valuesFrom: [{kind: ConfigMap, name: v}]\n"),
			"v.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: v, namespace: istio-system}\ndata:\n  values.yaml: |\n    VALUES",
		}},
		"in a generator's file": {map[string]string{
			"r.yaml": gatewayRelease("  valuesFrom: [{kind: ConfigMap, name: v}]\n"), "values.yaml": "VALUES",
			"kustomization.yaml": "resources: [r.yaml]\n" +
				"configMapGenerator: [{name: v, namespace: istio-system, files: [values.yaml], options: {disableNameSuffixHash: true}}]\n",
		}},
		"in the overlay's patch": {map[string]string{
			"base/kustomization.yaml": "resources: [r.yaml]\n", "base/r.yaml": gatewayRelease(""),
			"prod/kustomization.yaml": "resources: [../base]\npatches: [{path: p.yaml}]\n",
			"prod/p.yaml": "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\n" +
				"metadata: {name: istio-ingressgateway, namespace: istio-system}\nspec:\n  values:\n    VALUES",
		}},
		"in Argo CD's string": {map[string]string{"a.yaml": gatewayApplication("a", "      values: |\n        VALUES")}},
		"in a file of $ref":   {map[string]string{"a.yaml": gatewayApplication("a", "      valueFiles: [$own/v/a.yaml]\n"), "v/a.yaml": "VALUES"}},
		"under helmCharts": {map[string]string{"kustomization.yaml": "helmCharts:\n- name: gateway\n  repo: " + istioCharts +
			"\n  version: 1.30.2\n  releaseName: istio-ingressgateway\n  namespace: istio-system\n  valuesInline:\n    VALUES"}},
		"under a dependency's alias": {map[string]string{
			"Chart.yaml":  chartFile + "dependencies: [{name: gateway, alias: edge, version: 1.30.2, repository: '" + istioCharts + "'}]\n",
			"values.yaml": "edge:\n  name: istio-ingressgateway\n  VALUES",
		}},
		"in a helmfile": {map[string]string{"helmfile.yaml": "repositories: [{name: istio, url: '" + istioCharts + "'}]\nreleases:\n" +
			"- name: istio-ingressgateway\n  namespace: istio-system\n  chart: istio/gateway\n  version: 1.30.2\n  values:\n  - replicaCount: 2\n    VALUES"}},
	} {
		t.Run(name, func(t *testing.T) {
			with := func(values string) map[string]string {
				files := maps.Clone(test.files)
				for path, text := range files {
					if before, _, found := strings.Cut(text, "VALUES"); found {
						above := strings.TrimRight(before, " ")
						files[path] = above + indented(before[len(above):], values)
					}
				}
				return files
			}
			if inTree(t, with(own)); test.files["Chart.yaml"] != "" {
				tool(t, "helm")
			}
			written(t, enableIAP)
			holds(t, with(edited))
		})
	}
}

func TestValuesAreEditedOnAStreamAndUnderKpt(t *testing.T) {
	before := gatewayRelease("")
	want := before + "  values:\n    service:\n      annotations:\n        " + iapValue + "\n"
	if got := meshpatch(before, "run enable-iap ports=http2"); got.out != want {
		t.Errorf("%+v", got)
	}
	list := "apiVersion: config.kubernetes.io/v1\nkind: ResourceList\nfunctionConfig:\n" +
		"  {apiVersion: meshpatch.dev/v1alpha1, kind: EnableIAP, metadata: {name: a}, spec: {ports: [http2]}}\nitems:\n"
	if got := meshpatch(list+indented("- ", before), ""); got.code != exitDone || !strings.Contains(got.out, indented("- ", want)) {
		t.Errorf("%+v", got)
	}
}

func TestSharedValuesChangeOnlyForThoseThatWantIt(t *testing.T) {
	const shared = "      valueFiles: [$own/v/all.yaml]\n"
	files := map[string]string{
		"a.yaml": gatewayApplication("a", shared), "b.yaml": gatewayApplication("b", shared), "v/all.yaml": "service:\n  annotations:\n    a: b\n",
	}
	inTree(t, files)
	expect(t, written(t, enableIAP), "v/all.yaml")
	inTree(t, files)
	expect(t, written(t, enableIAP+" --cluster a"), "a.yaml")
	has(t, "a.yaml", "valuesObject:", iapValue)
}

func TestWhatAValueCannotGiveIsPatchedOrRefused(t *testing.T) {
	const overrides = "  postRenderers:\n  - kustomize:\n      patches:\n      - target: {kind: Service}\n        patch: |\n" +
		`          {apiVersion: v1, kind: Service, metadata: {name: any, annotations: {cloud.google.com/backend-config: '{}'}}}` + "\n"
	inTree(t, map[string]string{"r.yaml": gatewayRelease(overrides)})
	written(t, enableIAP)
	has(t, "r.yaml", overrides+"  - kustomize:\n      patches:\n      - target:\n          kind: Service\n", iapValue)
	if strings.Contains(read(t, "r.yaml"), "values:") {
		t.Error("it set a value that does not arrive")
	}
	inTree(t, map[string]string{"a.yaml": gatewayApplication("a",
		"      parameters: [{name: 'service.annotations.cloud\\.google\\.com/backend-config', value: $ARGOCD_APP_NAME}]\n")})
	if got := meshpatch("", enableIAP); got.code != exitFindings {
		t.Errorf("%+v", got)
	}
}

func TestHelmChartsGetAPatchWhereAValueDoesNotArrive(t *testing.T) {
	const before = "helmCharts:\n- {name: gateway, repo: '" + istioCharts + "', version: 1.30.2, releaseName: istio-ingressgateway, namespace: istio-system}\n" +
		"patches:\n- target: {kind: Service}\n  patch: |\n" +
		`    {apiVersion: v1, kind: Service, metadata: {name: any, annotations: {cloud.google.com/backend-config: '{}'}}}` + "\n"
	inTree(t, map[string]string{"kustomization.yaml": before})
	written(t, enableIAP)
	has(t, "kustomization.yaml", before+"- target:\n    kind: Service\n    name: istio-ingressgateway\n", iapValue)
}

func TestAGeneratedResourceGoesWithTheRelease(t *testing.T) {
	inCopyOf(t, "../../examples/flux-istio")
	expect(t, written(t, "run -c meshpatch.yaml -w -f ."), "istio/gateway.yaml istio/iap-backendconfig.yaml istio/kustomization.yaml "+
		"istio/meshpatch-response-headers-edge-istio-ingressgateway-envoyfilter.yaml")
	succeeds(t, "check .")
	inTree(t, map[string]string{"a.yaml": gatewayApplication("a", ""), "b.yaml": gatewayApplication("b", "")})
	refused(t, enableIAP+" generate=true neg=true", "with --into")
}

const hopsFilter = `apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata: {name: hops, namespace: istio-system}
spec:
  workloadSelector: {labels: {istio: ingressgateway}}
  configPatches:
  - applyTo: NETWORK_FILTER
    match:
      context: GATEWAY
      listener: {filterChain: {filter: {name: envoy.filters.network.http_connection_manager}}}
    patch:
      operation: MERGE
      value:
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
          xff_num_trusted_hops: 2
`

func TestTopologyAndProvidersGoIntoTheValues(t *testing.T) {
	const replace = "run replace-envoy-filters accept=mesh-cluster,auth-order -w -f ."
	login := read(t, "../../examples/shop/base/login.yaml")
	files := map[string]string{
		"gateway.yaml": gatewayRelease(""), "hops.yaml": hopsFilter, "login.yaml": strings.ReplaceAll(login, oldManager, newManager),
		"istiod.yaml": releaseOfChart("istiod", "istiod", "  values:\n    profile: demo\n"),
	}
	inTree(t, files)
	written(t, replace)
	has(t, "gateway.yaml", "    podAnnotations:\n", "numTrustedProxies: 2")
	// The list replaces the profile's.
	has(t, "istiod.yaml", "extensionProviders:\n", "name: otel\n", "name: login\n")
	files["istiod.yaml"] = releaseOfChart("istiod", "istiod", "  valuesFrom: [{kind: Secret, name: elsewhere}]\n")
	inTree(t, files)
	refused(t, replace, "a list would replace whatever is in the values in the Secret elsewhere")
	files["istiod.yaml"] = "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {name: istiod}\nspec:\n  destination: {namespace: istio-system}\n" +
		"  source: {repoURL: '" + istioCharts + "', chart: istiod, targetRevision: 1.30.2, helm: {parameters: [\n" +
		"    {name: 'meshConfig.extensionProviders[0].name', value: own}, {name: 'meshConfig.extensionProviders[0].envoyFileAccessLog.path', value: /a}]}}\n"
	inTree(t, files)
	refused(t, replace, `meshConfig.extensionProviders: [{"name":"own","envoyFileAccessLog":{"path":"/a"}},{"name":"login"`)
}

func TestAVendoredChartKeepsItsTemplates(t *testing.T) {
	tool(t, "helm")
	const service = "apiVersion: v1\nkind: Service\nmetadata:\n  name: {{ .Release.Name }}\n  namespace: {{ .Release.Namespace }}\n" +
		"  annotations:\n    {{- toYaml .Values.service.annotations | nindent 4 }}\n" +
		"spec: {selector: {istio: ingressgateway}, ports: [{name: http2, port: 80}]}\n"
	files := map[string]string{
		"gateway/Chart.yaml":             "apiVersion: v2\nname: gateway\nversion: 1.30.2\nsources: ['https://github.com/istio/istio']\n",
		"gateway/values.yaml":            "service: {annotations: {}}\n",
		"gateway/templates/service.yaml": service, "env/a.yaml": "service:\n  annotations:\n    a: b\n",
		"app.yaml": "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {name: istio-ingressgateway}\n" +
			"spec: {destination: {name: a, namespace: istio-system}, source: {path: gateway, helm: {valueFiles: [../env/a.yaml]}}}\n",
	}
	inTree(t, files)
	expect(t, written(t, enableIAP), "env/a.yaml")
	has(t, "env/a.yaml", iapValue)
	files["own/a.yaml"] = "apiVersion: v1\nkind: Namespace\nmetadata: {name: shop}\n"
	files["app.yaml"] += "---\napiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {name: own}\nspec: {destination: {name: a}, source: {path: own}}\n"
	inTree(t, files)
	const generate = "run set-response-headers gateways=all set.a=b -w -f ."
	refused(t, generate, "with --into")
	if path := written(t, generate+" --into own"); !strings.HasPrefix(path, "own/") {
		t.Error(path)
	}
}

func TestASampleThatNothingDeploysDoesNotStopARun(t *testing.T) {
	inCopyOf(t, "../../examples/flux-istio")
	must(t, os.WriteFile("sample.yaml", []byte(strings.Replace(route("a"), "host: web", "host: web, port: {number: PORT}", 1)), 0o644))
	if got := succeeds(t, "run upgrade-istio version=1.32.0 -w -f ."); !strings.Contains(got.err, "the file was left as it is") {
		t.Errorf("%+v", got)
	}
	has(t, "istio/gateway.yaml", "version: 1.32.0")
}

func TestAVariableInTheValuesStaysAVariable(t *testing.T) {
	inCopyOf(t, "../../examples/flux-istio")
	sync := strings.Replace(read(t, "clusters/prod/sync.yaml"), "  prune:", "  postBuild: {substitute: {TEAM: hunter2}}\n  prune:", 1)
	must(t, os.WriteFile("clusters/prod/sync.yaml", []byte(sync), 0o644))
	must(t, os.WriteFile("istio/gateway.yaml", []byte(read(t, "istio/gateway.yaml")+"    labels:\n      app: ${TEAM}\n      istio: ${TEAM}\n"), 0o644))
	written(t, "run set-response-headers gateways=istio-system/istio-ingressgateway name=a set.a=b -w -f .")
	has(t, "istio/"+ownFile, "istio: ${TEAM}\n")
}

func TestIstiodMovesByItsRelease(t *testing.T) {
	inTree(t, map[string]string{"istiod.yaml": releaseOfChart("istiod", "istiod", ""), "base.yaml": releaseOfChart("istio-base", "base", "")})
	written(t, "run retarget-istiod istiod.namespace=mesh istiod.revision=canary -w -f .")
	has(t, "istiod.yaml", "  targetNamespace: mesh\n", "istioNamespace: mesh\n", "revision: canary\n")
	has(t, "base.yaml", "istioNamespace: mesh\n", "defaultRevision: canary\n")
	succeeds(t, "check .")
}

func TestAnUpgradeEditsEachKindOfDeclaration(t *testing.T) {
	const retired = "https://istio-release.storage.googleapis.com/charts"
	for name, files := range map[string]map[string]string{
		"a dependency": {
			"Chart.yaml": chartFile + "dependencies:\n- {name: istiod, version: 1.30.2, repository: " + retired + "} # ours\n",
			"Chart.lock": "dependencies:\n- {name: istiod, version: 1.30.2}\n",
		},
		"helmCharts": {"kustomization.yaml": "helmCharts:\n- name: istiod\n  repo: " + retired + "\n  version: 1.30.2 # ours\n"},
		"a helmfile": {"helmfile.yaml": "repositories:\n- name: istio\n  url: " + retired + "\nreleases:\n" +
			"- name: istiod\n  chart: istio/istiod\n  version: 1.30.2 # ours\n"},
		"two overlays of a HelmRelease": {
			"base/kustomization.yaml": "resources: [r.yaml, s.yaml]\n", "base/r.yaml": releaseOfChart("istiod", "istiod", "  interval: 1h # ours\n"),
			"base/s.yaml": "apiVersion: source.toolkit.fluxcd.io/v1\nkind: HelmRepository\nmetadata: {name: istio, namespace: istio-system}\n" +
				"spec:\n  url: " + retired + "\n",
			"prod/kustomization.yaml": "resources: [../base]\n", "staging/kustomization.yaml": "resources: [../base]\n",
		},
		"an ApplicationSet": {"set.yaml": "apiVersion: argoproj.io/v1alpha1\nkind: ApplicationSet\nmetadata: {name: istiod}\nspec:\n" +
			"  generators: [{list: {elements: [{cluster: a}, {cluster: b}]}}]\n  template:\n    metadata: {name: 'istiod-{{cluster}}'}\n    spec:\n" +
			"      destination: {name: '{{cluster}}', namespace: istio-system}\n      source:\n        repoURL: " + retired +
			"\n        chart: istiod\n        targetRevision: 1.30.2 # ours\n"},
	} {
		t.Run(name, func(t *testing.T) {
			if inTree(t, files); files["Chart.yaml"] != "" {
				tool(t, "helm")
				if got := succeeds(t, strings.Replace(upgradeIstio, "-w", "--diff", 1)); !strings.Contains(got.err, "helm dependency update") {
					t.Errorf("%+v", got)
				}
			}
			written(t, upgradeIstio)
			all := ""
			for path, text := range onDisk(t) {
				if path != "Chart.lock" {
					all += text
				}
			}
			if strings.Contains(all, "1.30.2") || strings.Contains(all, retired) || !strings.Contains(all, "# ours") || !strings.Contains(all, "PILOT_") {
				t.Error(all)
			}
			succeeds(t, "check .")
		})
	}
}
