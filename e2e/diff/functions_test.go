package diff

import (
	"path/filepath"
	"testing"

	"sigs.k8s.io/yaml"

	"meshpatch.dev/meshpatch/e2e/internal/harness"
	"meshpatch.dev/meshpatch/e2e/internal/lab"
)

// headerNames lists those that the config of a header function names.
func headerNames(t *testing.T, config string) []string {
	t.Helper()
	var parsed struct {
		Spec struct {
			Set, Add, SetIfAbsent map[string]any
			Remove                []string
		}
	}
	if err := yaml.Unmarshal([]byte(config), &parsed); err != nil {
		t.Fatal(err)
	}
	names := parsed.Spec.Remove
	for _, values := range []map[string]any{parsed.Spec.Set, parsed.Spec.Add, parsed.Spec.SetIfAbsent} {
		for name := range values {
			names = append(names, name)
		}
	}
	return names
}

// The unit tests hold each function to its expected.yaml. Some cases have only routes, and get a gateway for them on both sides.
func TestEachGoldenOutputChangesOnlyWhatWasAsked(t *testing.T) {
	gatewayAPIGateway := resource(gatewayAPI, "Gateway", "web", "public", "gatewayClassName: istio, listeners: [{name: http, port: 80, protocol: HTTP}]")
	for name, world := range map[string]string{
		"set-response-headers/every-gateway":           "",
		"set-response-headers/named-routes":            lab.Gateway,
		"set-response-headers/delegate-through-parent": lab.Gateway,
		"set-response-headers/delegate-of-two-parents": lab.Gateway,
		"set-response-headers/httproute":               gatewayAPIGateway,
		"set-request-headers/every-gateway":            "",
		"enable-iap/gateway-api":                       "",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := filepath.Join(harness.Root(t), "testdata", name)
			names := headerNames(t, read(t, dir, "config.yaml"))
			asked := map[string]lab.Asked{
				"set-response-headers": lab.ResponseHeaders(names...), "set-request-headers": lab.RequestHeaders(names...), "enable-iap": lab.IAP,
			}[filepath.Dir(name)]
			report := lab.OnlyAsked(t, world+"---\n"+read(t, dir, "input.yaml"), world+"---\n"+read(t, dir, "expected.yaml"), asked)
			if report.Access.Rows == nil {
				t.Error("no answer has changed")
			}
		})
	}
}
