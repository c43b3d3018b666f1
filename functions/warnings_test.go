package functions

import (
	"slices"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/functions/setresponseheaders"
	"meshpatch.dev/meshpatch/internal/edit/setheaders"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
)

func wantCode(t *testing.T, result fntest.Result, code string) {
	t.Helper()
	if !slices.Contains(result.Codes(), code) {
		t.Errorf("want %s, got\n%s", code, result.Text())
	}
}

func TestRemovingIAPSaysThatTheAnnotationWent(t *testing.T) {
	wantCode(t, runPipeline(t, "p", "", generated(t, iapStep, gatewayService), ""), "iap-annotation-cleared")
}

func TestOneUnnamedConfigWarnsWhenItReplacesAnother(t *testing.T) {
	run := func(value, input string) fntest.Result {
		config := setresponseheaders.Definition.New().(*setheaders.Config)
		config.Set, config.Hosts = map[string]string{"a": value}, []string{"shop.example"}
		return fntest.RunSteps(t, []fn.Step{{Definition: setresponseheaders.Definition, Config: config}}, input)
	}
	first := run("b", gatewayService)
	if again := run("b", first.Output); again.Failed() || strings.Contains(again.Text(), "generated-replaced") {
		t.Errorf("the same config again:\n%s", again.Text())
	}
	wantCode(t, run("c", first.Output), "generated-replaced")
}

func TestResponsesOfARenamedConnectionManagerAreNamed(t *testing.T) {
	const renames = "---\napiVersion: networking.istio.io/v1alpha3\nkind: EnvoyFilter\nmetadata: {name: own, namespace: istio-system}\n" +
		"spec: {configPatches: [{applyTo: NETWORK_FILTER, patch: {operation: MERGE, value: {name: mine}}}]}\n"
	result := fntest.Run(t, setresponseheaders.Definition, "gateways: [all]\nset: {a: b}\nversion: 1.31", gatewayService+renames)
	wantCode(t, result, "filter-listener-missed")
}
