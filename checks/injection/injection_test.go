package injection

import (
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
)

func gateway(labels, spec string) string {
	return "---\napiVersion: apps/v1\nkind: Deployment\nmetadata: {name: door, namespace: edge}\nspec: {template: {metadata: {labels: {" + labels +
		"}, annotations: {inject.istio.io/templates: gateway}}, spec: {containers: [{name: istio-proxy, image: auto}], " + spec + "}}}\n"
}

func namespace(labels string) string {
	return "---\napiVersion: v1\nkind: Namespace\nmetadata: {name: edge, labels: {" + labels + "}}\n"
}

func injector(selectors string) string {
	return "---\napiVersion: admissionregistration.k8s.io/v1\nkind: MutatingWebhookConfiguration\nmetadata: {name: injector}\n" +
		"webhooks: [{name: object.sidecar-injector.istio.io, " + selectors + "}]\n"
}

func TestImageAuto(t *testing.T) {
	const asks = "sidecar.istio.io/inject: 'true'"
	usual := injector("objectSelector: {matchLabels: {" + asks + "}}, namespaceSelector: {matchExpressions: [{key: istio-injection, operator: DoesNotExist}]}")
	canary := injector("objectSelector: {matchExpressions: [{key: istio.io/rev, operator: In, values: [canary]}]}")
	for name, c := range map[string]struct{ input, live, want string }{
		"selected":                {gateway(asks, "") + namespace("") + usual, "", ""},
		"gateway alone":           {gateway("", ""), "", ""},
		"namespace out of sight":  {gateway(asks, "") + usual, "", ""},
		"namespace forbids":       {gateway(asks, "") + namespace("istio-injection: disabled"), "", "error istio-injection: disabled"},
		"a webhook overrules":     {gateway(asks, "") + namespace("istio-injection: disabled") + injector("sideEffects: None"), "", ""},
		"pod opts out":            {gateway("sidecar.istio.io/inject: 'false'", ""), "", "error inject: false"},
		"host network":            {gateway(asks, "hostNetwork: true"), "", "error hostNetwork"},
		"no label":                {gateway("", "") + namespace("") + usual, "", "error a label that asks"},
		"no label, no injector":   {gateway("", "") + namespace(""), "", "warning a label that asks"},
		"revision":                {gateway("istio.io/rev: canary", "") + canary, "", ""},
		"revision out of sight":   {gateway("istio.io/rev: old", "") + canary, "", "warning tag old"},
		"revision not in cluster": {gateway("istio.io/rev: old", ""), canary, "error tag old"},
		"no default tag":          {gateway(asks, "") + namespace("") + canary, "", "warning tag default"},
		"namespace excluded": {gateway(asks, "") + injector("namespaceSelector: {matchExpressions: [{key: kubernetes.io/metadata.name, operator: NotIn, values: [edge]}]}"),
			"", "warning no injector's webhook"},
		"container misnamed": {strings.Replace(gateway(asks, ""), "istio-proxy", "proxy", 1), "", "error named istio-proxy"},
		"real image":         {strings.Replace(gateway("", "hostNetwork: true"), "auto", "autoproxy", 1), "", ""},
	} {
		var options []fntest.Option
		if c.live != "" {
			options = append(options, fntest.Live(c.live))
		}
		result := fntest.Check(t, Check, c.input, fn.CheckOptions{}, options...)
		severity, cause, _ := strings.Cut(c.want, " ")
		if found := result.Findings; result.Err != nil || c.want == "" && len(found) > 0 ||
			c.want != "" && (len(found) != 1 || string(found[0].Severity) != severity || !strings.Contains(found[0].Message, cause)) {
			t.Errorf("%s: want %q, got:\n%s", name, c.want, result.Text())
		}
	}
}
