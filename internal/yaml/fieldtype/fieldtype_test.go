package fieldtype_test

import (
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/functions/enableiap"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
)

const (
	service = "apiVersion: v1\nkind: Service\nmetadata: {name: web}\n"
	filter  = "apiVersion: networking.istio.io/v1alpha3\nkind: EnvoyFilter\nmetadata: {name: f}\n"
)

func TestCheckNamesFileLineAndCause(t *testing.T) {
	for name, c := range map[string]struct{ input, want string }{
		"string for a list":   {filter + "spec:\n  configPatches: none\n", "input.yaml:5 EnvoyFilter f spec.configPatches: configPatches is a string, not a list"},
		"snake case":          {filter + "spec:\n  config_patches: {}\n", "input.yaml:5 EnvoyFilter f spec.config_patches: config_patches is a map, not a list"},
		"null item":           {filter + "spec:\n  configPatches:\n  - null\n", "input.yaml:6 EnvoyFilter f spec.configPatches[0]: an item of configPatches is empty, not a map"},
		"map for a scalar":    {service + "spec:\n  type: {a: b}\n", "input.yaml:5 Service web spec.type: type is a map, not a single value"},
		"quoted number":       {service + "spec:\n  ports: [{port: '80'}]\n", "spec.ports[0].port: port is a string, not a number"},
		"quoted boolean":      {"apiVersion: cloud.google.com/v1\nkind: BackendConfig\nspec: {cdn: {enabled: 'true'}}\n", "enabled is a string, not true or false"},
		"metadata of any":     {"apiVersion: acme.io/v1\nkind: Pool\nmetadata: {labels: [a]}\n", "labels is a list, not a map"},
		"mesh config":         {"apiVersion: v1\nkind: ConfigMap\ndata:\n  mesh: |\n    a: b\n    rootNamespace: [c]\n", "on line 2 of mesh, rootNamespace is a list"},
		"another mesh":        {"apiVersion: v1\nkind: ConfigMap\ndata: {mesh: '[a'}\n", ""},
		"null field":          {service + "spec: {ports: null, selector: }\n", ""},
		"variable":            {service + "spec:\n  ports:\n  - port: ${PORT}\n", ""},
		"kustomize directive": {service + "spec: {ports: {$patch: delete}}\n", ""},
		"another group":       {"apiVersion: acme.io/v1\nkind: Service\nspec: {ports: 80}\n", ""},
		"local config":        {"apiVersion: v1\nkind: ConfigMap\nmetadata: {annotations: {config.kubernetes.io/local-config: 'true'}}\ndata: {a: [b]}\n", ""},
	} {
		got := fntest.Check(t, &fn.Definition{}, c.input, fn.CheckOptions{}).Text()
		if (c.want == "") != (got == "") || !strings.Contains(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestAFunctionFailsOnlyOverWhatItReads(t *testing.T) {
	const gateway = "apiVersion: v1\nkind: Service\nmetadata:\n  name: istio-ingressgateway\nspec:\n  selector: {istio: ingressgateway}\n  ports: [{port: 80}]\n---\n"
	for other, want := range map[string]bool{
		"apiVersion: networking.k8s.io/v1\nkind: Ingress\nmetadata:\n  name: a\nspec:\n  rules: none\n": true,
		"apiVersion: batch/v1\nkind: Job\nmetadata:\n  name: a\nspec:\n  template: none\n":              false,
	} {
		result := fntest.Run(t, enableiap.Definition, "{}", gateway+other)
		if got := strings.Contains(result.Text(), "error field-malformed input.yaml:14 "); got != want || result.Failed() != want {
			t.Errorf("for\n%sgot\n%s", other, result.Text())
		}
	}
}
