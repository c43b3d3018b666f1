package rewriteauthredirects

import (
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/testing/edgetest"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
)

func TestASecondGatewayFailsTheDefaultConfigOnlyIfItHasALogin(t *testing.T) {
	const (
		pods = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: outer, namespace: istio-system}\nspec:\n  selector: {matchLabels: {istio: ingressgateway}}\n" +
			"  template: {metadata: {labels: {istio: ingressgateway}}, spec: {containers: [{name: istio-proxy, args: [proxy, router]}]}}"
		second = "apiVersion: networking.istio.io/v1beta1\nkind: Gateway\nmetadata: {name: inner, namespace: web}\n" +
			"spec: {selector: {app: inner}, servers: [{port: {number: 80, protocol: HTTP}, hosts: ['*']}]}"
		login = "apiVersion: security.istio.io/v1beta1\nkind: AuthorizationPolicy\nmetadata: {name: login, namespace: istio-system}\n" +
			"spec: {selector: {matchLabels: {app: inner}}, action: CUSTOM, provider: {name: a}, rules: [{}]}"
	)
	for _, input := range []string{edgetest.Stream(pods, second), edgetest.Stream(pods, second, strings.Replace(login, "app: inner", "istio: ingressgateway", 1))} {
		if result := fntest.Run(t, Definition, "{}", input); result.Failed() || !strings.Contains(result.Text(), "this Gateway gets no filter") {
			t.Errorf("want a warning, got\n%s", result.Text())
		}
	}
	if result := fntest.Run(t, Definition, "{}", edgetest.Stream(pods, second, login)); !result.Failed() || !strings.Contains(result.Text(), "several gateways") {
		t.Errorf("want a failure, got\n%s", result.Text())
	}
}
