package main

import (
	"strings"
	"testing"
)

const gatewayOperator = `apiVersion: install.istio.io/v1alpha1
kind: IstioOperator
metadata: {name: istio, namespace: istio-system}
spec: {tag: 1.24.0}
`

// handApplied is an install that two overlays share and that no deployer names, beside a cluster of Flux and a unit that fails.
func handApplied(t *testing.T) map[string]string {
	t.Helper()
	pods := read(t, "../../testdata/writes/flux-variable/app/gw.yaml")
	pods = strings.ReplaceAll(pods, "{istio: ingressgateway}", "{app: istio-ingressgateway, istio: ingressgateway}")
	pods = strings.ReplaceAll(pods, "    istio: ingressgateway\n", "    app: istio-ingressgateway\n    istio: ingressgateway\n")
	return map[string]string{
		"istio/base/kustomization.yaml": "resources: [all.yaml]\n",
		"istio/base/all.yaml":           pods + "---\n" + istiod("1.24.0"),
		"istio/base/operator.yaml":      gatewayOperator,
		"istio/a/kustomization.yaml":    "resources: [../base]\n",
		"istio/b/kustomization.yaml":    "resources: [../base]\n",
		"apps/kustomization.yaml":       "resources: [r.yaml]\n",
		"apps/r.yaml":                   route("a"),
		"broken/kustomization.yaml":     "resources: [gone.yaml]\n",
		"clusters/prod/apps.yaml": "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\n" +
			"metadata: {name: apps, namespace: flux-system}\nspec: {path: ./apps, sourceRef: {kind: GitRepository, name: flux-system}}\n",
	}
}

func TestTheOnlyInstallsGatewayGetsOneFilter(t *testing.T) {
	t.Run("beside its pods", func(t *testing.T) {
		inTree(t, handApplied(t))
		expect(t, written(t, atGateways+" -f ."), "istio/base/kustomization.yaml istio/base/"+ownFile)
		expect(t, written(t, atGateways+" set.c=d -f ."), "istio/base/"+ownFile)
	})
	t.Run("or where --into put it", func(t *testing.T) {
		inTree(t, handApplied(t))
		expect(t, written(t, atGateways+" -f . --into apps"), "apps/kustomization.yaml apps/"+ownFile)
		expect(t, written(t, atGateways+" set.c=d -f ."), "apps/"+ownFile)
	})
}

func TestNoFileIsGeneratedWhereNothingDeploysIt(t *testing.T) {
	pods := read(t, "../../testdata/writes/flux-variable/app/gw.yaml")
	files := map[string]string{"kustomization.yaml": "resources: [r.yaml]\n", "r.yaml": route("a"), "operator.yaml": gatewayOperator}
	inTree(t, files)
	expect(t, written(t, atGateways+" -f ."), "kustomization.yaml "+ownFile)

	delete(files, "operator.yaml")
	files["old.yaml"] = pods
	inTree(t, files)
	refused(t, atGateways+" -f .", "beside old.yaml, where nothing deploys it")
}

func TestAChartOfDependenciesGetsItsFirstTemplate(t *testing.T) {
	tool(t, "helm")
	const chart = chartFile + "dependencies: [{name: gateway, version: 1.24.0, repository: 'https://istio-release.storage.googleapis.com/charts'}]\n"
	const file = "edge/templates/meshpatch-response-headers-a-edge-envoyfilter.yaml"
	inTree(t, map[string]string{"edge/Chart.yaml": chart})
	refused(t, atGateways+" -f .", "by the name of its release, which nothing declares; if that is edge, add --into edge")
	expect(t, written(t, atGateways+" -f . --into edge"), file)

	inTree(t, map[string]string{"edge/Chart.yaml": chart, "edge/values.yaml": "gateway: {name: istio-ingressgateway}\n"})
	expect(t, written(t, atGateways+" -f ."), "edge/templates/"+ownFile)
}

func TestEachRouteOfARangeAndAfterItGetsTheHeader(t *testing.T) {
	tool(t, "helm")
	const ranged = "{{- range list 1 2 3 }}\n  - route:\n    - destination:\n        host: web\n    name: r{{ . }}\n"
	const last = "{{- end }}\n  - route:\n    - destination:\n        host: other\n"
	inTree(t, map[string]string{"Chart.yaml": chartFile, "templates/r.yaml": route("a") + ranged + last})
	written(t, setHeader+" -w -f .")
	holds(t, map[string]string{"templates/r.yaml": route("a") + header + ranged + header + last + header})
}

const edgeApplication = "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {name: edge, namespace: argocd}\n" +
	"spec: {destination: {name: in-cluster, namespace: edge}, source: {repoURL: 'https://git.example/repo', path: edge}}\n"

func TestResourcesMayHaveTheirNamespaceFromTheDeployer(t *testing.T) {
	without := strings.NewReplacer("  namespace: istio-system\n", "", ", namespace: istio-system", "", "${API_KEY}", "a")
	inTree(t, map[string]string{
		"app.yaml":                edgeApplication,
		"edge/kustomization.yaml": "resources: [gw.yaml, f.yaml]\n",
		"edge/gw.yaml":            without.Replace(read(t, "../../testdata/writes/flux-variable/app/gw.yaml")),
		"edge/f.yaml":             without.Replace(read(t, "../../testdata/writes/flux-variable/app/f.yaml")),
	})
	expect(t, written(t, replaceAll), "edge/f.yaml")
	has(t, "edge/f.yaml", "kind: TrafficExtension\nmetadata:\n  name: tok\n  annotations:")
	expect(t, written(t, atGateways+" -f ."), "edge/kustomization.yaml edge/"+ownFile)
	expect(t, written(t, atGateways+" set.c=d -f ."), "edge/"+ownFile)
}

func TestABrokenFileBesideDeployedDirectoriesStopsNoOther(t *testing.T) {
	pods := read(t, "../../testdata/writes/flux-variable/app/gw.yaml")
	inTree(t, map[string]string{"app.yaml": edgeApplication, "edge/gw.yaml": pods, "docs/a.yaml": route("a") + "a: [b\n"})
	expect(t, written(t, atGateways+" -f ."), "edge/"+ownFile)
	if got := succeeds(t, atGateways+" -f ."); !strings.Contains(got.err, "[source-unreadable]") {
		t.Errorf("%+v", got)
	}
}

func TestAFileOfSOPSIsNotEditedInAnyStyle(t *testing.T) {
	const sealed = "---\napiVersion: v1\nkind: Secret\nmetadata: {name: s}\nsops: {version: 3.9.0, mac: 'ENC[AES256_GCM,data:abc]'}\n"
	inTree(t, map[string]string{"kustomization.yaml": "resources: [f.yaml]\n", "f.yaml": oldFilter("a") + sealed})
	refused(t, fixAll+" -f .", "which SOPS has encrypted")
}

func TestOverlaysThatAgreeLendTheirMeshConfig(t *testing.T) {
	files := handApplied(t)
	files["istio/base/all.yaml"] += "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: istio, namespace: istio-system}\n" +
		"data: {mesh: 'rootNamespace: istio-system'}\n"
	files["apps/r.yaml"] = "apiVersion: security.istio.io/v1\nkind: AuthorizationPolicy\nmetadata: {name: login, namespace: web}\n" +
		"spec: {action: CUSTOM, provider: {name: sso}, rules: [{}]}\n"
	for patch, want := range map[string]bool{
		"": true,
		"patches: [{target: {kind: ConfigMap}, patch: '- {op: replace, path: /data/mesh, value: \"{}\"}'}]\n": false,
	} {
		files["istio/b/kustomization.yaml"] = "resources: [../base]\n" + patch
		inTree(t, files)
		if got := meshpatch("", "check --only provider-missing ."); strings.Contains(got.out, "error provider-missing") != want {
			t.Errorf("with %q: %+v", patch, got)
		}
	}
}
