package replaceenvoyfilters

import (
	"slices"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
)

func TestAConfigStillRunsOnceItsTargetIsReplaced(t *testing.T) {
	for _, patch := range []string{login, merge("xff_num_trusted_hops: 1")} {
		const spec = "{version: '1.31', targets: [{name: a, namespace: istio-system}]}"
		once := run(t, spec, stream(onTheGateway("a", patch), onWeb(last(stamp("other"))), world))
		if strings.Count(once.Output, "kind: EnvoyFilter") != 1 {
			t.Fatalf("want only the target replaced, got\n%s", once.Output)
		}
		if again := run(t, spec, once.Output); again.Output != once.Output || len(again.Findings) > 0 {
			t.Errorf("a second run did something:\n%s", again.Text())
		}
	}
}

func TestBadConfigs(t *testing.T) {
	for spec, want := range map[string]string{
		"{version: '1.31', targets: [{name: absent}]}": "target-missing",
		"{version: '1.31', accept: [auth-oder]}":       `"auth-order"`,
		"{version: new}":                               "version",
		"{}":                                           versionMissing.Code,
	} {
		if result := fntest.Run(t, Definition, spec, world); !result.Failed() || !strings.Contains(result.Text(), want) {
			t.Errorf("%s: want a failure with %s, got %s", spec, want, result.Text())
		}
	}
	run(t, "{version: '1.31', targets: [{name: absent}], optional: true}", world)
}

func TestLuaStaysUnlessEveryVersionHasTrafficExtensions(t *testing.T) {
	input := stream(onTheGateway("a", last(stamp("a"))), world)
	if result := run(t, "{version: 1.29-1.31}", input); result.Output != input || !strings.Contains(result.Text(), "needs Istio 1.30") {
		t.Error(result.Text())
	}
}

func TestThePrintedProviderLetsTheFilterGoOnceTheClusterHasIt(t *testing.T) {
	input := stream(onTheGateway("a", login), gatewayPods)
	kept := run(t, "{version: '1.31'}", input, fntest.Live(meshConfig))
	if kept.Output != input || !slices.Equal(kept.Codes(), []string{meshConfigMissing.Code}) {
		t.Fatal(kept.Text())
	}
	_, snippet, _ := strings.Cut(kept.Findings[0].Message, "\n")
	live := meshConfig + strings.ReplaceAll("\n"+snippet, "\n", "\n    ")
	if result := run(t, "{version: '1.31'}", input, fntest.Live(live)); !strings.Contains(result.Output, "action: CUSTOM") || strings.Contains(result.Output, "EnvoyFilter") {
		t.Error(result.Text())
	}
}

// A pipeline that renders the EnvoyFilter each time finds its own earlier output, or the old filter, in the cluster.
func TestTheClusterHoldsWhatWasThereBeforeOrAfter(t *testing.T) {
	input := stream(onTheGateway("a", login, last(stamp("b"))), world)
	want := run(t, "{version: '1.31'}", input).Output
	for _, live := range []string{input, want} {
		if got := run(t, "{version: '1.31'}", input, fntest.Live(live)); got.Output != want {
			t.Errorf("%s%s", got.Text(), got.Output)
		}
	}
}

func TestAPolicyThatOnlyTheClusterHasCounts(t *testing.T) {
	if result := run(t, "{version: '1.31'}", stream(onTheGateway("a", login), world), fntest.Live(tokens)); !strings.Contains(result.Text(), "accept=auth-order") {
		t.Error(result.Text())
	}
}

func TestTakenNamesAreLeftAlone(t *testing.T) {
	config := meshConfig + "\n    extensionProviders: [{name: a, prometheus: {}}]"
	result := run(t, "{version: '1.31'}", stream(onTheGateway("a", first(authz(httpService))), authorization("a", "rules: [{}]"), config, gatewayPods))
	if !strings.Contains(result.Text(), "provider a-2") || !strings.Contains(result.Text(), "AuthorizationPolicy istio-system/a-2") {
		t.Error(result.Text())
	}
}

func TestOnlySyncAnnotationsCarryOver(t *testing.T) {
	const metadata = "name: a, labels: {istio.io/rev: canary}, annotations: {argocd.argoproj.io/sync-wave: '1', argocd.argoproj.io/tracking-id: old},"
	output := run(t, "{version: '1.31'}", stream(strings.Replace(onTheGateway("a", last(stamp("a"))), "name: a,", metadata, 1), world)).Output
	if !strings.Contains(output, "istio.io/rev: canary") || !strings.Contains(output, "sync-wave") || strings.Contains(output, "tracking-id") || strings.Contains(output, fn.GeneratedBy) {
		t.Error(output)
	}
}

func TestCheckNamesTheAPIAsInfo(t *testing.T) {
	for patch, want := range map[string]string{
		last(stamp("a")): "TrafficExtension from 1.30", last(module("", "")): "WasmPlugin", login: "AuthorizationPolicy", proxyHeader: "gatewayTopology",
		textLog: "Telemetry", merge("merge_slashes: true"): "MeshConfig", addedBackend: "ServiceEntry", last(compressor): "",
		last(module("", "runtime: envoy.wasm.runtime.null")):                  "",
		last(typed("jwt", "filters.http.jwt_authn.v3.JwtAuthentication", "")): "RequestAuthentication",
		patch("HTTP_ROUTE", "", "MERGE", "route: {timeout: 1s}"):              "VirtualService",
	} {
		got := ""
		for _, f := range fntest.Check(t, Definition, stream(onTheGateway("a", patch)), fn.CheckOptions{Istio: "1.24"}).Findings {
			if got += f.SupportedAPI; f.Severity != fn.Info {
				t.Errorf("%s is no fault", f.Message)
			}
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", patch, got, want)
		}
	}
}

func TestAGatewayAPIGatewaysSelectorPicksNoSidecarBesideIt(t *testing.T) {
	input := stream(filterIn("istio-system", "a", "", login), meshConfig, webPods, resource("gateway.networking.k8s.io/v1", "Gateway", "shop", "api", "gatewayClassName: istio"))
	if result := run(t, "{version: '1.31', accept: [input-gateways-only]}", input); !strings.Contains(result.Output, "gateway-name: api") {
		t.Error(result.Text())
	}
}
