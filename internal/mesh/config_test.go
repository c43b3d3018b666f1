package mesh_test

import (
	"fmt"
	"testing"

	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

func meshConfig(name, settings string) string {
	return resource("v1", "ConfigMap", "name: "+name+", namespace: istio-system", "data: {mesh: '"+settings+"'}")
}

func TestExtensionProvider(t *testing.T) {
	const login = "{extensionProviders: [{name: login}]}"
	operator := resource("install.istio.io/v1alpha1", "IstioOperator", "name: a", "spec: {meshConfig: "+login+"}")
	overlay := func(tag string) string {
		return resource("install.istio.io/v1alpha1", "IstioOperator", "name: a", "spec: {tag: "+tag+", meshConfig: {extensionProviders: [{name: b}]}}")
	}
	for _, c := range []struct {
		input, name string
		want        match.Answer
	}{
		{"", "login", match.Unknown},
		{"", "envoy", match.Yes},
		{meshConfig("istio", login), "login", match.Yes},
		{meshConfig("istio", login), "other", match.No},
		{meshConfig("istio", "{}") + meshConfig("istio-canary", login), "login", match.Yes},
		{operator, "login", match.Yes},
		{operator + overlay("1.23.0"), "login", match.Yes},
		{operator + overlay("1.24.0"), "login", match.Unknown},
		{resource("install.istio.io/v1alpha1", "IstioOperator", "name: a", "spec: {profile: demo}"), "otel", match.Yes},
		{resource("install.istio.io/v1alpha1", "IstioOperator", "name: a", "spec: {profile: demo, tag: 1.22.0, meshConfig: "+login+"}"), "otel", match.Unknown},
		{resource("install.istio.io/v1alpha1", "IstioOperator", "name: a", "spec: {profile: demo, tag: 1.20.0, meshConfig: "+login+"}"), "otel", match.Yes},
		{operator, "other", match.Unknown},
		{operator + meshConfig("istio", "{}"), "login", match.No},
	} {
		if _, got := view(t, c.input, "", mesh.Given{}).ExtensionProvider(c.name); got != c.want {
			t.Errorf("%s: got %s, want %s in\n%s", c.name, got, c.want, c.input)
		}
	}
}

func TestProxySettingPrefersThePodsAnnotation(t *testing.T) {
	input := meshConfig("istio", "{defaultConfig: {gatewayTopology: {numTrustedProxies: 1}}}") + deployment("plain", "shop", "app: a", "") +
		resource("v1", "Pod", `name: own, namespace: shop, annotations: {proxy.istio.io/config: 'gatewayTopology: {numTrustedProxies: 2}'}`, "")
	m := view(t, input, "", mesh.Given{})
	for i, want := range []string{"1", "2"} {
		if got, _ := m.ProxySetting(m.Workloads()[i], "gatewayTopology", "numTrustedProxies"); node.Text(got) != want {
			t.Errorf("%s: got %q, want %s", m.Workloads()[i], node.Text(got), want)
		}
	}
}

func TestANamespacesRevisionWinsOverThatOfInjectedPods(t *testing.T) {
	for _, c := range []struct{ namespace, pods, want string }{
		{"", "", "own"},
		{"istio.io/rev: stable", "", "stable"},
		{"istio-injection: enabled, istio.io/rev: stable", "", ""},
		{"istio.io/rev: stable", ", sidecar.istio.io/inject: 'false'", "own"},
	} {
		m := view(t, namespace("shop", c.namespace)+deployment("cart", "shop", "istio.io/rev: own"+c.pods, ""), "", mesh.Given{})
		if got := m.RevisionOf(m.Workloads()[0]); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestATagTakesInjectedPodsFromTheRevisionOfItsName(t *testing.T) {
	const tag = `---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: istio-revision-tag-default, labels: {istio.io/tag: default, istio.io/rev: canary}}
`
	input := revision("default") + revision("canary") + tag + namespace("shop", "istio-injection: enabled")
	for labels, want := range map[string]string{"app: cart": "canary", "sidecar.istio.io/inject: 'false'": "default"} {
		m := view(t, deployment("cart", "shop", labels, "")+input, "", mesh.Given{})
		if got := m.ConfigOf(m.Workloads()[0]).Revision; got != want {
			t.Errorf("%s: got %s", labels, got)
		}
	}
}

func TestAnOperatorsGatewayHasTheLabelsOfItsChart(t *testing.T) {
	const operator = "---\napiVersion: install.istio.io/v1alpha1\nkind: IstioOperator\nmetadata: {name: mesh}\nspec: {revision: canary}\n"
	m := view(t, revision("default")+operator, "", mesh.Given{})
	selected := m.WorkloadsSelectedBy("", map[string]string{"service.istio.io/canonical-name": "istio-ingressgateway"})
	if len(selected) != 1 || m.ConfigOf(selected[0]).Revision != "canary" {
		t.Error(selected)
	}
}

func TestEachOfAnOperatorsGatewaysHasPods(t *testing.T) {
	const operator = "apiVersion: install.istio.io/v1alpha1\nkind: IstioOperator\nspec: {components: {ingressGateways: [{name: a}, {name: b}]}}\n"
	m := view(t, operator, "", mesh.Given{})
	if selected := m.WorkloadsSelectedBy("", map[string]string{"service.istio.io/canonical-name": "b"}); len(selected) != 1 {
		t.Error(selected)
	}
}

// revision is a rendered istiod with its mesh config.
func revision(name string) string {
	return fmt.Sprintf(`---
apiVersion: apps/v1
kind: Deployment
metadata: {name: %s, namespace: istio-system, labels: {istio.io/rev: %s}}
spec: {template: {spec: {containers: [{name: discovery, image: 'istio/pilot:1.30.2'}]}}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: %s, namespace: istio-system, labels: {istio.io/rev: %[2]s}}
data: {mesh: 'rootNamespace: istio-system'}
`, install.Revisioned("istiod", name), name, install.Revisioned("istio", name))
}
