package kinds

import (
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
)

func TestAMisspelledKindOrGroupIsAnError(t *testing.T) {
	for identity, want := range map[string]string{
		"networking.istio.io/v1 Virtualservice":        "VirtualService?",
		"networking.istio.io/v1alpha3 EnvoyFilters":    "EnvoyFilter?",
		"security.istio.io/v1 AuthorisationPolicy":     "AuthorizationPolicy?",
		"gateway.networking.k8s.io/v1 HttpRoute":       "HTTPRoute?",
		"networking.istio.io/v1 AuthorizationPolicy":   "the group security.istio.io?",
		"networking.istio.io/v1 HTTPRoute":             "the group gateway.networking.k8s.io?",
		"security.isito.io/v1 PeerAuthentication":      "the group security.istio.io?",
		"istio.io/v1 VirtualService":                   "the group networking.istio.io?",
		"networking.istio.io/v1 Gateway":               "",
		"gateway.networking.k8s.io/v1 Gateway":         "",
		"networking.istio.io/v1 SomethingNew":          "",
		"config.istio.io/v1alpha2 rule":                "",
		"gateway.solo.io/v1 VirtualService":            "",
		"operator.istio.banzaicloud.io/v1 Gateway":     "",
		"networking.istio.alibabacloud.com/v1 Sidecar": "",
	} {
		version, kind, _ := strings.Cut(identity, " ")
		got := fntest.Check(t, Check, "{apiVersion: "+version+", kind: "+kind+", metadata: {name: a}}", fn.CheckOptions{})
		if got.Failed() != (want != "") || !strings.Contains(got.Text(), want) {
			t.Errorf("%s: %s", identity, got.Text())
		}
	}
}

func TestAKindWithACRDOfItsOwnIsLeftAlone(t *testing.T) {
	const input = `{apiVersion: networking.istio.io/v1, kind: Sidecars, metadata: {name: a}}
---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: x.networking.istio.io}, spec: {names: {kind: Sidecars}}}`
	if got := fntest.Check(t, Check, input, fn.CheckOptions{}); got.Failed() {
		t.Error(got.Text())
	}
}
