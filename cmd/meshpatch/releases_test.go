package main

import (
	"fmt"
	"strings"
	"testing"
)

const iapOnPublic = enableIAP + " service.name=public service.namespace=edge"

func twoGatewaysOf(helm string) string {
	return `apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {name: gateways, namespace: argocd}
spec:
  generators:
  - list: {elements: [{name: public}, {name: private}]}
  template:
    metadata: {name: '{{name}}'}
    spec:
      destination: {name: in-cluster, namespace: edge}
      sources:
      - {repoURL: 'https://example.com/own.git', ref: own}
      - repoURL: ` + istioCharts + `
        chart: gateway
        targetRevision: 1.30.2
        helm:
          ` + helm + "\n"
}

func TestAnEditStaysOutOfTheTemplateOfTwoGateways(t *testing.T) {
	for _, helm := range []string{"releaseName: '{{name}}'", "valuesObject: {name: '{{name}}'}", "values: 'name: {{name}}'", "values: 'replicaCount: 2'"} {
		files := map[string]string{"set.yaml": twoGatewaysOf(helm)}
		inTree(t, files)
		if got := meshpatch("", iapOnPublic); got.code != exitFindings || !strings.Contains(got.err, "backend-config") {
			t.Errorf("%s: %+v", helm, got)
		}
		holds(t, files)
	}
	inTree(t, map[string]string{
		"set.yaml":      twoGatewaysOf("valueFiles: ['$own/v/{{name}}.yaml']\n          valuesObject: {service: {annotations: {a: b}}}"),
		"v/public.yaml": "replicaCount: 2\n", "v/private.yaml": "replicaCount: 1\n",
	})
	expect(t, written(t, iapOnPublic), "v/public.yaml")
}

func TestAnEditStaysOutOfTheValuesOfAnotherReleaseInTheFile(t *testing.T) {
	const shared = "service:\n  annotations:\n    a: b\n"
	each := func(format string) string { return fmt.Sprintf(format, "public") + fmt.Sprintf(format, "private") }
	helmfile := "repositories: [{name: istio, url: '" + istioCharts + "'}]\n"
	for name, test := range map[string]struct{ file, text string }{
		"helmCharts": {"kustomization.yaml", "helmCharts:\n" +
			each("- name: gateway\n  repo: "+istioCharts+"\n  version: 1.30.2\n  releaseName: %s\n  namespace: edge\n  valuesFile: shared.yaml\n")},
		"helmfile": {"helmfile.yaml", helmfile + "releases:\n" +
			each("- name: %s\n  namespace: edge\n  chart: istio/gateway\n  version: 1.30.2\n  values:\n  - shared.yaml\n")},
		"a helmfile's template": {"helmfile.yaml", helmfile +
			"templates:\n  all: {namespace: edge, values: [shared.yaml]}\n  gateway: {inherit: [{template: all}], chart: istio/gateway, version: 1.30.2}\n" +
			"releases:\n" + each("- name: %s\n  inherit: [{template: gateway}]\n")},
	} {
		t.Run(name, func(t *testing.T) {
			inTree(t, map[string]string{test.file: test.text, "shared.yaml": shared})
			expect(t, written(t, iapOnPublic), test.file)
			_, after, _ := strings.Cut(read(t, test.file), "public")
			if public, _, _ := strings.Cut(after, "private"); !strings.Contains(public, iapValue) {
				t.Errorf("got\n%s", read(t, test.file))
			}
		})
	}
}

func TestAHelmfileReleaseThatMissingValuesMayInstallIsDescribed(t *testing.T) {
	inTree(t, map[string]string{"helmfile.yaml.gotmpl": `environments:
  default:
    values: [{egress: false}, elsewhere.yaml]
---
releases:
- name: egress
  installed: {{ .Values.egress }}
  namespace: edge
  chart: oci://ghcr.io/istio/release/charts/gateway
  version: 1.30.2
  values: ['{{ "{{" }} .Release.Name }}.yaml']
`})
	if got := meshpatch("", "describe ."); !strings.Contains(got.out, "edge/egress") || !strings.Contains(got.out, "helmfile.yaml.gotmpl:6") {
		t.Errorf("%+v", got)
	}
}

func TestDescribeListsAFewGaps(t *testing.T) {
	files := map[string]string{"z/kustomization.yaml": "resources: [c.yaml]\npatch: []\n",
		"z/c.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata: {verb: patch}\n"}
	for _, name := range strings.Fields("a b c d e f") {
		files[name+"/kustomization.yaml"] = "resources: ['https://example.com/" + name + ".yaml']\n"
	}
	inTree(t, files)
	got := meshpatch("", "describe .")
	_, gaps, _ := strings.Cut(got.out, "1 failed\n")
	if !strings.HasPrefix(gaps, "    failed   z: ") || !strings.Contains(gaps, `unknown field "patch"`) || !strings.Contains(gaps, "and 2 more") {
		t.Errorf("%+v", got)
	}
}

func TestAFindingInAnInflatedChartPointsAtItsEntry(t *testing.T) {
	tool(t, "helm")
	inTree(t, map[string]string{
		"kustomization.yaml":      "helmCharts:\n- {name: other, releaseName: other}\n- {name: shop, releaseName: shop}\n",
		"charts/other/Chart.yaml": "apiVersion: v2\nname: other\nversion: 1.0.0\n", "charts/other/values.yaml": "{}\n",
		"charts/shop/Chart.yaml": "apiVersion: v2\nname: shop\nversion: 1.0.0\n", "charts/shop/values.yaml": "{}\n",
		"charts/shop/templates/route.yaml": "apiVersion: networking.istio.io/v1\nkind: VirtualService\n" +
			"metadata: {name: '{{ .Release.Name }}-route'}\nspec: {hosts: [a], http: {route: []}}\n",
	})
	if got := meshpatch("", "check --istio 1.30 ."); !strings.Contains(got.out, "kustomization.yaml:3: VirtualService") {
		t.Errorf("%+v", got)
	}
}

func TestAHelmfileReleaseKeepsTheValuesThatItInherits(t *testing.T) {
	inTree(t, map[string]string{"helmfile.yaml": `templates:
  gateway:
    chart: oci://ghcr.io/istio/release/charts/gateway
    version: 1.30.2
    values: [{labels: {istio: inherited, app: inherited}}]
releases:
- name: public
  inherit: [{template: gateway}]
  values: [{labels: {app: own}}]
`})
	if got := meshpatch("", "describe ."); !strings.Contains(got.out, "app=own,istio=inherited") {
		t.Errorf("%+v", got)
	}
}

func TestARepeatedKeyInAChartsOutputIsNoError(t *testing.T) {
	tool(t, "helm")
	inTree(t, map[string]string{
		"app.yaml": "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {name: a}\n" +
			"spec: {destination: {name: a}, source: {repoURL: 'https://example.com/own.git', path: chart}}\n",
		"chart/Chart.yaml":       chartFile,
		"chart/templates/a.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: istio}\ndata:\n  a: b\n  a: c\n",
	})
	if got := meshpatch("", "check --istio 1.30 ."); got.code != exitDone || !strings.Contains(got.out, "warning source-unrendered") {
		t.Errorf("%+v", got)
	}
}

func vendoredGateway(inline string) map[string]string {
	const metadata = "metadata:\n  name: {{ .Release.Name }}\n  namespace: edge\n  labels: {helm.sh/chart: gateway-1.30.2, part-of: '{{ \"istio\" }}'}\n"
	return map[string]string{
		"kustomization.yaml": "resources: [filter.yaml]\nhelmCharts:\n- name: gateway\n  releaseName: ingress\n  namespace: edge\n" + inline,
		"filter.yaml": `apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata: {name: hops, namespace: edge}
spec:
  workloadSelector: {labels: {istio: ingress}}
  configPatches:
  - applyTo: NETWORK_FILTER
    match: {context: GATEWAY, listener: {filterChain: {filter: {name: envoy.filters.network.http_connection_manager}}}}
    patch:
      operation: MERGE
      value:
        typed_config:
          '@type': type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
          xff_num_trusted_hops: 2
`,
		"charts/gateway/Chart.yaml": "apiVersion: v2\nname: gateway\nversion: 1.30.2\nsources: ['https://github.com/istio/istio']\n",
		"charts/gateway/values.yaml": "podAnnotations: {inject.istio.io/templates: gateway}\n" +
			"service: {annotations: {}, ports: [{name: status-port, port: 15021}, {name: http2, port: 80}]}\n",
		"charts/gateway/templates/service.yaml": "apiVersion: v1\nkind: Service\n" + metadata + "  annotations: {{ toJson .Values.service.annotations }}\n" +
			"spec: {selector: {app: ingress, istio: ingress}, ports: {{ toJson .Values.service.ports }}}\n",
		"charts/gateway/templates/pods.yaml": "apiVersion: apps/v1\nkind: Deployment\n" + metadata + "spec:\n  template:\n" +
			"    metadata: {labels: {app: ingress, istio: ingress}, annotations: {{ toJson .Values.podAnnotations }}}\n" +
			"    spec: {containers: [{name: istio-proxy, image: auto}]}\n",
	}
}

func TestAnEditMayCopyWhatAVendoredChartGivesByItself(t *testing.T) {
	tool(t, "helm")
	const generate = enableIAP + " generate=true neg=true"
	inTree(t, vendoredGateway(""))
	written(t, generate)
	has(t, "kustomization.yaml", iapValue)
	written(t, "run replace-envoy-filters version=1.30 -w -f .")
	has(t, "kustomization.yaml", "numTrustedProxies: 2", "meshpatch.dev/replaces: edge/hops")

	inTree(t, vendoredGateway("  valuesInline: {service: {ports: [{name: status-port, port: 15999}, {name: http2, port: 80}]}}\n"))
	if got := meshpatch("", generate); got.code != exitFindings || !strings.Contains(got.err, "what rendering fills in") {
		t.Errorf("%+v", got)
	}
}

func TestTheChartsOfOneTemplateFollowIstiodTogether(t *testing.T) {
	set := strings.NewReplacer("chart: gateway", "chart: '{{chart}}'", "{name: public}, {name: private}",
		"{name: public, chart: gateway}, {name: private, chart: gateway}, {name: base, chart: base}, {name: istiod, chart: istiod}",
		"namespace: edge", "namespace: istio-system").Replace(twoGatewaysOf("releaseName: '{{name}}'"))
	inTree(t, map[string]string{"set.yaml": set})
	written(t, "run retarget-istiod istiod.revision=canary -w -f .")
	has(t, "set.yaml", " revision: canary\n", "defaultRevision: canary\n")
}
