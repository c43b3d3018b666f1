package upgradeistio_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/checks/settings"
	"meshpatch.dev/meshpatch/functions/targetistio"
	"meshpatch.dev/meshpatch/functions/upgradeistio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
)

var definition = upgradeistio.Define(targetistio.Port, settings.Lost)

func TestGolden(t *testing.T) { fntest.Golden(t, definition) }

func release(name, chart, version, values string) string {
	return fmt.Sprintf(`---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: %s, namespace: argocd}
spec:
  destination: {name: in-cluster, namespace: istio-system}
  source:
    repoURL: https://blob.istio.io/istio-release/charts
    chart: %s
    targetRevision: %q
    helm:
      valuesObject: {%s}
`, name, chart, version, values)
}

const hub = "global: {hub: docker.io/istio}"

func istiod(version string) string { return release("istiod", "istiod", version, hub) }

func expect(t *testing.T, got fntest.Result, code, says string) {
	t.Helper()
	if code != "" && !slices.Contains(got.Codes(), code) || !strings.Contains(got.Text(), says) {
		t.Errorf("want %s with %q, got\n%s", code, says, got.Text())
	}
}

func TestAStepThatIstioDoesNotSupportIsRefused(t *testing.T) {
	for spec, test := range map[string]struct{ input, code, says string }{
		"version: 1.31.0":                      {istiod("1.29.3"), "upgrade-refused", "take the last release of 1.30 first"},
		"version: 1.29.9":                      {istiod("1.30.0"), "upgrade-refused", "older than the installed 1.30.0"},
		"version: 1.30.1":                      {istiod("1.30.2"), "upgrade-refused", "older than the installed 1.30.2"},
		"version: 1.31.1":                      {istiod("*"), "upgrade-refused", "nothing says which minor is installed"},
		"version: 1.31.2":                      {"{apiVersion: v1, kind: Namespace, metadata: {name: a}}", "target-missing", "no install"},
		"version: 1.31.3":                      {istiod("1.30.2") + release("b", "istiod", "1.30.2", "revision: b"), "upgrade-refused", "set revision"},
		"{version: 1.31.0, revision: c}":       {istiod("1.30.2"), "target-missing", "no revision c"},
		"version: '1.31'":                      {istiod("1.30.2"), "", "not a full version"},
		"version: 1.99.0":                      {istiod("1.30.2"), "", "use a newer one"},
		"{version: 1.31.0, accept: [unknown]}": {istiod("1.30.2"), "", "names no change"},
	} {
		got := fntest.Run(t, definition, spec, test.input)
		if expect(t, got, test.code, test.says); !got.Failed() {
			t.Errorf("%s did not fail", spec)
		}
	}
	if got := fntest.Run(t, definition, "{version: 1.31.0, skipMinors: true}", istiod("1.29.3")); !strings.Contains(got.Output, `"1.31.0"`) {
		t.Error(got.Text())
	}
}

func TestARangeKeepsItsForm(t *testing.T) {
	for before, after := range map[string]string{
		"1.30.*": "1.31.*", "~1.30.1": "~1.31.2", "v1.30.0-rc.1": "v1.31.2", ">=1.30.0, <1.31": ">=1.31.2, <1.32", "<1.31.0": "1.31.2",
	} {
		if got := fntest.Run(t, definition, "version: 1.31.2", istiod(before)); !strings.Contains(got.Output, `targetRevision: "`+after+`"`) {
			t.Errorf("%s: %s%s", before, got.Text(), got.Output)
		}
	}
}

func TestOnlyTheChosenRevisionMoves(t *testing.T) {
	stays := release("old", "istiod", "1.29.5", "revision: old, "+hub) + release("inner", "gateway", "1.29.5", "revision: old") +
		release("cni", "cni", "1.30.2", hub)
	got := fntest.Run(t, definition, "{version: 1.31.2, revision: new}", stays+release("base", "base", "1.30.2", "")+
		release("new", "istiod", "1.30.2", "revision: new, revisionTags: [canary], "+hub)+release("edge", "gateway", "1.30.2", "revision: canary"))
	expect(t, got, "upgrade-step-manual", "the cni chart stays")
	if !strings.HasPrefix(got.Output, stays) || strings.Count(got.Output, `"1.31.2"`) != 3 {
		t.Error(got.Output)
	}
}

func TestVerificationIsNeverTurnedOff(t *testing.T) {
	input := istiod("1.20.8") + `---
apiVersion: networking.istio.io/v1beta1
kind: DestinationRule
metadata: {name: db, namespace: shop}
spec:
  host: db.shop.svc.cluster.local
  trafficPolicy: {tls: {mode: SIMPLE}}
`
	expect(t, fntest.Run(t, definition, "version: 1.21.6", input), "upgrade-decision-needed", "accept=verify-certificate")
	got := fntest.Run(t, definition, "{version: 1.21.6, accept: [verify-certificate]}", input)
	if got.Failed() || got.Output != strings.Replace(input, "1.20.8", "1.21.6", 1) {
		t.Error(got.Text(), got.Output)
	}
}

func TestAcceptTakesTheNewBehaviorInPlaceOfAPin(t *testing.T) {
	pinned := fntest.Run(t, definition, "version: 1.31.2", istiod("1.30.2"))
	var accepted []string
	for _, f := range pinned.Findings {
		if f.Rule.Code == "upgrade-pinned" {
			accepted = append(accepted, f.IstioChange)
		}
	}
	got := fntest.Run(t, definition, "{version: 1.31.2, accept: ["+strings.Join(accepted, ", ")+"]}", istiod("1.30.2"))
	if len(accepted) == 0 || got.Output != istiod("1.31.2") {
		t.Error(pinned.Text(), got.Text(), got.Output)
	}
}

func TestAtTheInstalledVersionOnlyLocationsMove(t *testing.T) {
	retired := strings.Replace(istiod("1.30.2"), "blob.istio.io/istio-release", "istio-release.storage.googleapis.com", 1)
	for _, spec := range []string{"version: 1.30.2", "{}"} {
		if got := fntest.Run(t, definition, spec, retired); got.Output != istiod("1.30.2") {
			t.Error(got.Text(), got.Output)
		}
	}
}

func TestAParameterThatNothingReadsGoes(t *testing.T) {
	const kept = "      parameters:\n      - {name: pilot.env.PILOT_TRACE_SAMPLING, value: '1'}\n"
	const gone = "      - {name: pilot.env.METRIC_ROTATION_INTERVAL, value: 10m}\n"
	got := fntest.Run(t, definition, "version: 1.28.0", istiod("1.27.9")+kept+gone)
	if !strings.HasSuffix(got.Output, kept) {
		t.Error(got.Text(), got.Output)
	}
}

func TestItNamesWhatItCannotDo(t *testing.T) {
	const rendered = `apiVersion: apps/v1
kind: Deployment
metadata: {name: istiod, namespace: istio-system, labels: {app: istiod}}
spec: {template: {metadata: {labels: {app: istiod}}, spec: {containers: [{name: discovery, image: "docker.io/istio/pilot:1.30.2"}]}}}
`
	got := fntest.Run(t, definition, "version: 1.31.2", rendered)
	if expect(t, got, "upgrade-step-manual", "render it again with 1.31.2"); got.Output != rendered {
		t.Error(got.Output)
	}
	got = fntest.Run(t, definition, "version: 1.31.2", release("istiod", "istiod", "1.30.2", "tag: 1.30.2-own, "+hub))
	expect(t, got, "upgrade-step-manual", "this names a build of Istio 1.30.2")
}

func TestAValueThatWasSetAheadIsNotPinned(t *testing.T) {
	const values = "env: {PILOT_AUTO_SEND_UNHEALTHY_ENDPOINTS: 'true'}, " + hub
	got := fntest.Run(t, definition, "version: 1.31.2", release("istiod", "istiod", "1.30.2", values))
	if got.Output != release("istiod", "istiod", "1.31.2", values) {
		t.Error(got.Text(), got.Output)
	}
}

func TestAnAcceptedCompatibilityVersionGoes(t *testing.T) {
	input := strings.Replace(istiod("1.26.2"), "valuesObject: {"+hub+"}", "values: |\n        compatibilityVersion: '1.23'", 1)
	expect(t, fntest.Run(t, definition, "version: 1.27.1", input), "upgrade-decision-needed", "accept=compatibility-expired")
	got := fntest.Run(t, definition, "{version: 1.27.1, accept: [compatibility-expired]}", input)
	if strings.Contains(got.Output, "compatibilityVersion") || !strings.Contains(got.Output, "  ENABLE_ENHANCED_DESTINATIONRULE_MERGE: \"false\"\n") {
		t.Error(got.Text(), got.Output)
	}
}

func TestValuesInAStringTakeAPinAndThenARemedy(t *testing.T) {
	input := strings.Replace(istiod("1.23.6"), "valuesObject: {"+hub+"}", "values: |\n        defaults: {pilot: {replicaCount: 2}}", 1)
	got := fntest.Run(t, definition, "version: 1.24.6", input)
	if got.Failed() || strings.Contains(got.Output, "defaults") || !strings.Contains(got.Output, "replicaCount: 2") ||
		!strings.Contains(got.Output, "ENABLE_INBOUND_RETRY_POLICY") {
		t.Error(got.Text(), got.Output)
	}
}

func TestWhatNamesARevisionOfSailsFollowsIt(t *testing.T) {
	const input = `apiVersion: sailoperator.io/v1
kind: Istio
metadata: {name: default}
spec: {version: v1.29.2, updateStrategy: {type: RevisionBased}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {istio.io/rev: default-v1-29-2}}}
`
	got := fntest.Run(t, definition, "version: 1.29.3", input)
	if expect(t, got, "upgrade-step-manual", "restart the pods"); got.Output != strings.NewReplacer("29.2", "29.3", "29-2", "29-3").Replace(input) {
		t.Error(got.Output)
	}
}

func operator(spec string) string {
	return "apiVersion: install.istio.io/v1alpha1\nkind: IstioOperator\nmetadata: {name: mesh}\nspec: {" + spec + "}\n"
}

func TestOnlyIstiosOwnTagsMove(t *testing.T) {
	const spec = "tag: %s, components: {pilot: {tag: %[1]s, k8s: {podAnnotations: {tag: 1.25.0}}}}, " +
		"meshConfig: {defaultConfig: {proxyMetadata: {tag: 1.12.3}}}, hub: docker.io/istio"
	if got := fntest.Run(t, definition, "version: 1.30.3", operator(fmt.Sprintf(spec, "1.30.2"))); got.Output != operator(fmt.Sprintf(spec, "1.30.3")) {
		t.Error(got.Text(), got.Output)
	}
}

func TestAnOperatorGetsNoValueThatIstioctlRefuses(t *testing.T) {
	const rest = ", profile: ambient"
	got := fntest.Run(t, definition, "version: 1.26.8", operator("tag: 1.25.5"+rest))
	if expect(t, got, "upgrade-step-manual", "has no field for it"); got.Output != operator("tag: 1.26.8"+rest) {
		t.Error(got.Output)
	}
}

func TestAProjectGoesOnAdmittingTheCharts(t *testing.T) {
	const project = "apiVersion: argoproj.io/v1alpha1\nkind: AppProject\nmetadata: {name: mesh}\nspec: {sourceRepos: [%s/*]}\n"
	got := fntest.Run(t, definition, "{}", fmt.Sprintf(project, "gcr.io/istio-release"))
	if got.Output != fmt.Sprintf(project, "ghcr.io/istio/release") {
		t.Error(got.Text(), got.Output)
	}
}

func TestAFlagThatNeedsASuccessorLeavesAStep(t *testing.T) {
	got := fntest.Run(t, definition, "version: 1.28.0", release("edge", "gateway", "1.27.9", "env: {METRIC_ROTATION_INTERVAL: 5m}"))
	isStep := func(f *fn.Finding) bool {
		return f.Rule.Code == "upgrade-step-manual" && f.IstioChange == "metric-rotation"
	}
	if strings.Contains(got.Output, "METRIC_") || !slices.ContainsFunc(got.Findings, isStep) {
		t.Error(got.Text(), got.Output)
	}
}

func TestAGatewayKeepsItsNameAndItsIdentity(t *testing.T) {
	got := fntest.Run(t, definition, "version: 1.17.8", istiod("1.16.7")+`---
apiVersion: gateway.networking.k8s.io/v1beta1
kind: Gateway
metadata: {name: public, namespace: edge}
spec: {gatewayClassName: istio}
`)
	if !strings.Contains(got.Output, "name-override: public") || !strings.Contains(got.Output, "service-account: default") {
		t.Error(got.Text(), got.Output)
	}
}

func TestAMeshSettingThatIsNotInForceNeedsADecision(t *testing.T) {
	for _, lost := range []string{"outboundTrafficPolicy: {mode: REGISTRY_ONLY}", "meshConfig: {outboundTraficPolicy: {mode: REGISTRY_ONLY}}"} {
		input := release("istiod", "istiod", "1.30.2", lost+", "+hub)
		expect(t, fntest.Run(t, definition, "version: 1.31.2", input), "upgrade-decision-needed", "accept=setting-unread")
		for _, spec := range []string{"{version: 1.31.2, accept: [setting-unread]}", "{}"} {
			if got := fntest.Run(t, definition, spec, input); got.Failed() || !strings.Contains(got.Output, lost) {
				t.Error(spec, got.Text(), got.Output)
			}
		}
	}
}

func TestTheAmbientChartGetsItsFirstValue(t *testing.T) {
	input, _, _ := strings.Cut(release("mesh", "ambient", "1.30.2", ""), "    helm:")
	got := fntest.Run(t, definition, "version: 1.31.2", input)
	const pin = "      valuesObject:\n        istiod:\n          env:\n            PILOT_AUTO_SEND_UNHEALTHY_ENDPOINTS: \"false\"\n"
	if !strings.HasSuffix(got.Output, pin) {
		t.Error(got.Text(), got.Output)
	}
}

func TestEachImageOfIstioMovesAndNoOther(t *testing.T) {
	const retired, moved = "gcr.io/istio-release/proxyv2:1.30.2", "docker.io/istio/proxyv2:1.31.2"
	inString := func(values string) string {
		return strings.Replace(istiod("1.30.2"), "valuesObject: {"+hub+"}", "values: |\n        "+strings.ReplaceAll(values, "\n", "\n        "), 1)
	}
	for input, want := range map[string]string{
		inString("global: {proxy: {image: '" + retired + "'}}"): moved,
		inString("sidecarInjectorWebhook:\n  templates:\n    own: |\n      spec:\n        initContainers:\n        - name: istio-proxy\n" +
			"          image: " + retired + " # own"): moved + " # own",
		istiod("1.30.2") + "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: edge}\ndata:\n  deployment: |\n" +
			"    spec: {template: {spec: {containers: [{name: istio-proxy, image: '" + retired + "'}]}}}\n": moved,
		istiod("1.30.2") + "---\napiVersion: batch/v1\nkind: Job\nmetadata: {name: install}\n" +
			"spec: {template: {spec: {containers: [{name: a, image: 'istio/istioctl:1.30.2'}]}}}\n": "istio/istioctl:1.31.2",
		inString("extraContainers: [{image: 'example.com/pilot:1.2.0'}]"): "example.com/pilot:1.2.0",
		inString("image: example.com/pilot:1.30.2"):                       "example.com/pilot:1.31.2",
	} {
		if got := fntest.Run(t, definition, "version: 1.31.2", input); got.Failed() || !strings.Contains(got.Output, want) {
			t.Errorf("want %s in\n%s%s", want, got.Output, got.Text())
		}
	}
}

func TestAGatewayKeepsAWorkerForEachCore(t *testing.T) {
	const operator = "apiVersion: install.istio.io/v1alpha1\nkind: IstioOperator\nmetadata: {name: mesh}\nspec:\n  tag: 1.17.8\n"
	const pin = `proxy.istio.io/config: "concurrency: 0"`
	for input, want := range map[string]string{
		istiod("1.17.8") + release("edge", "gateway", "1.17.8", ""):                                                                   "podAnnotations:\n          " + pin,
		istiod("1.17.8") + release("edge", "gateway", "1.17.8", `podAnnotations: {proxy.istio.io/config: '{"drainDuration": "9s"}'}`): `{"drainDuration": "9s", "concurrency": 0}`,
		operator: "istio-ingressgateway:\n        podAnnotations:\n          " + pin,
		operator + "  profile: minimal\n  components:\n    ingressGateways:\n    - name: in\n      enabled: true\n": "k8s:\n        podAnnotations:\n          " + pin,
		operator + "  profile: minimal\n  components:\n    egressGateways:\n    - name: out\n      enabled: true\n": "k8s:\n        podAnnotations:\n          " + pin,
	} {
		got := fntest.Run(t, definition, "version: 1.18.7", input)
		if expect(t, got, "upgrade-pinned", "accept=gateway-concurrency"); !strings.Contains(got.Output, want) {
			t.Errorf("want %s in\n%s", want, got.Output)
		}
		if got = fntest.Run(t, definition, "{version: 1.18.7, accept: [gateway-concurrency]}", input); strings.Contains(got.Output, "concurrency") {
			t.Error(got.Output)
		}
	}
}

func deployment(labels, container string) string {
	return "---\napiVersion: apps/v1\nkind: Deployment\nmetadata: {name: a, namespace: shop}\n" +
		"spec: {template: {metadata: {labels: {" + labels + "}}, spec: {containers: [{" + container + "}]}}}\n"
}

func TestAnImageOfAnotherPartyKeepsItsTag(t *testing.T) {
	postRendered := func(values, image string) string {
		return "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: istiod, namespace: istio-system}\nspec:\n" +
			"  chart: {spec: {chart: istiod, version: 1.30.2, sourceRef: {kind: HelmRepository, name: istio}}}\n" +
			"  values: {" + values + "}\n  postRenderers: [{kustomize: {images: [{" + image + "}]}}]\n"
	}
	overlaid := func(container, image string) string {
		return operator("tag: 1.30.2, components: {pilot: {k8s: {overlays: [{kind: Deployment, name: istiod, patches: " +
			"[{path: 'spec.template.spec.containers.[name:" + container + "].image', value: '" + image + "'}]}]}}}")
	}
	const mirror, beside, named = "global: {hub: example.com}", ", extraContainers: [{image: 'example.com/pilot:1.30.2'}]", "if it is a copy"
	for _, test := range []struct{ input, want, says string }{
		{release("istiod", "istiod", "1.30.2", hub+beside), "pilot:1.30.2", named},
		{release("istiod", "istiod", "1.30.2", mirror+beside), "pilot:1.30.3", ""},
		{release("istiod", "istiod", "1.30.2", hub+", pilot: {image: 'example.com/pilot:1.30.2'}"), "pilot:1.30.3", ""},
		{release("istiod", "istiod", "1.30.2", "global: {image: 'example.com/pilot:1.30.2'}"), "pilot:1.30.2", named},
		{postRendered(hub, "name: example.com/pilot, newTag: 1.4.0"), "newTag: 1.4.0", ""},
		{postRendered(hub, "name: example.com/pilot, newTag: 1.30.2"), "newTag: 1.30.2", named},
		{postRendered(mirror, "name: example.com/pilot, newTag: 1.30.2"), "newTag: 1.30.3", ""},
		{postRendered(hub+", image: 'example.com/pilot:1.30.2'", "name: example.com/pilot, newTag: 1.30.2"), "newTag: 1.30.3", ""},
		{postRendered(hub, "name: docker.io/istio/pilot, newName: example.com/pilot, newTag: 1.30.2"), "newTag: 1.30.3", ""},
		{istiod("1.30.2") + deployment("", "name: a, image: 'example.com/proxyv2:1.4.0'"), "proxyv2:1.4.0", named},
		{istiod("1.30.2") + deployment("", "name: a, image: 'example.com/proxyv2:1.29.1'"), "proxyv2:1.30.3", ""},
		{istiod("1.30.2") + deployment("", "name: a, image: 'example.com/proxyv2:own'"), "proxyv2:own", "does not show its version"},
		{release("istiod", "istiod", "1.30.2", mirror+strings.Replace(beside, "1.30.2", "1.4.0", 1)), "pilot:1.4.0", named},
		{release("istiod", "istiod", "1.30.2", hub+", extraContainers: [{image: 'example.com/no-istio/pilot:1.4.0'}]"), "pilot:1.4.0", named},
		{release("istiod", "istiod", "1.30.2", hub+`, sidecarInjectorWebhook: {templates: {a: "spec:\n  image: a/proxyv2:1.4.0"}}`), "proxyv2:1.4.0", named},

		// The place may show that an image is Istio's, where its tag does not.
		{postRendered(hub, "name: example.com/pilot, newTag: stable"), "newTag: stable", ""},
		{postRendered(hub, "name: example.com/pilot, newTag: stable") + "  valuesFrom: [{kind: Secret, name: a}]\n", "newTag: stable", named},
		{postRendered(hub, "name: istio/pilot, newName: example.com/pilot}, {name: example.com/pilot, newTag: 1.26.2"), "newTag: 1.26.2", named},
		{strings.Replace(postRendered(hub, "patch: 'image: example.com/pilot:stable'"), "images", "patches", 1), "pilot:stable", named},
		{overlaid("discovery", "example.com/pilot:1.26.2"), "pilot:1.30.3", ""},
		{overlaid("discovery", "example.com/pilot:stable"), "pilot:stable", "does not show its version"},
		{overlaid("own", "example.com/pilot:1.26.2"), "pilot:1.26.2", ""},

		// A mirror may rename an image.
		{release("istiod", "istiod", "1.30.2", hub+", pilot: {image: 'example.com/control:1.30.2'}"), "control:1.30.3", ""},
		{release("istiod", "istiod", "1.30.2", "global: {proxy: {image: 'example.com:5000/proxy:1.30.2'}}"), "proxy:1.30.3", ""},
		{release("istiod", "istiod", "1.30.2", "global: {proxy: {image: 'example.com/proxy:1.4.0'}}"), "proxy:1.4.0", named},
		{release("istiod", "istiod", "1.30.2", "global: {proxy: {image: 'example.com/proxyv2@sha256:abc'}}"), "proxyv2@", "a digest pins"},
		{postRendered(mirror+", image: control", "name: example.com/control, newTag: 1.30.2"), "newTag: 1.30.3", ""},
		{postRendered(hub, "name: auto, newName: example.com/proxyv2, newTag: 1.30.2"), "newTag: 1.30.3", ""},
		{istiod("1.30.2") + deployment("", "name: istio-proxy, image: 'example.com/edge:1.30.2'"), "edge:1.30.3", ""},
		{istiod("1.30.2") + deployment("", "name: istio-proxy, image: 'example.com/proxyv2:1.26.2'"), "proxyv2:1.30.3", ""},
		{istiod("1.30.2") + deployment("}, annotations: {sidecar.istio.io/proxyImage: 'example.com/edge:1.30.2'", "name: a"), "edge:1.30.3", ""},
		{operator("tag: 1.30.2, values: {gateways: {istio-egressgateway: {tag: 1.30.2}}}"), "gateway: {tag: 1.30.3", ""},
	} {
		got := fntest.Run(t, definition, "version: 1.30.3", test.input)
		if got.Failed() || !strings.Contains(got.Output, test.want) || !strings.Contains(got.Text(), test.says) ||
			test.says == "" && strings.Contains(got.Text(), named) {
			t.Errorf("want %s and %q in\n%s%s", test.want, test.says, got.Output, got.Text())
		}
	}
}

func TestPodsThatNameNoRevisionFollowTheDefaultOne(t *testing.T) {
	input := istiod("1.30.2") + release("canary", "istiod", "1.30.2", "revision: canary, "+hub) +
		deployment("", "name: istio-proxy, args: [proxy, router], image: 'docker.io/istio/proxyv2:1.30.2'")
	for revision, want := range map[string]string{"default": "proxyv2:1.30.3", "canary": "proxyv2:1.30.2"} {
		if got := fntest.Run(t, definition, "{version: 1.30.3, revision: "+revision+"}", input); !strings.Contains(got.Output, want) {
			t.Errorf("%s: want %s in\n%s", revision, want, got.Output)
		}
	}
}

func TestARevisionThatStaysIsNotJudged(t *testing.T) {
	const rule = "---\napiVersion: networking.istio.io/v1\nkind: DestinationRule\nmetadata: {name: a, namespace: shop}\n" +
		"spec: {host: a.example.com, trafficPolicy: {tls: {mode: SIMPLE}}}\n"
	const optOut = "{name: VERIFY_CERTIFICATE_AT_CLIENT, value: 'false'}"
	rendered := func(revision, env string) string {
		container := "name: discovery, image: 'docker.io/istio/pilot:1.23.6', env: [{name: REVISION, value: " + revision + "}, " + env + "]"
		return strings.Replace(deployment("", container), "name: a,", "name: istiod-"+revision+",", 1)
	}
	declared := func(revision, env string) string {
		spec := "tag: 1.23.6, revision: " + revision + ", components: {pilot: {k8s: {env: [" + env + "]}}}"
		return "---\n" + strings.Replace(operator(spec), "mesh", revision, 1)
	}
	for _, install := range []func(revision, env string) string{rendered, declared} {
		for _, revision := range []string{"old", "new"} {
			got := fntest.Run(t, definition, "{version: 1.24.6, revision: "+revision+"}", install("old", optOut)+install("new", "")+rule)
			if strings.Contains(got.Text(), "where the opt-out ends") != (revision == "old") {
				t.Errorf("%s:\n%s", revision, got.Text())
			}
		}
	}
}
