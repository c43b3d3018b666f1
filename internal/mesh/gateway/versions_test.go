package gateway_test

import (
	"fmt"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/workload"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

func gatewayOn(t *testing.T, version, metadata, spec, more string) *gateway.Gateway {
	t.Helper()
	var set manifest.Set
	if err := set.Load("in.yaml", fmt.Appendf(nil, "apiVersion: gateway.networking.k8s.io/v1beta1\nkind: Gateway\n"+
		"metadata: {name: web, namespace: edge, %s}\nspec: {gatewayClassName: istio, %s}\n%s", metadata, spec, more)); err != nil {
		t.Fatal(err)
	}
	return mesh.New(mesh.Sources{Input: &set, Given: mesh.Given{Version: version}}).Gateways()[0]
}

func TestNamesAndLabelsByMinor(t *testing.T) {
	const old, standard = workload.OldGatewayNameLabel + "=web", workload.GatewayNameLabel + "=web"
	for _, c := range []struct{ version, name, selector, labels string }{
		{"1.16", "web", old, old},
		{"1.17", "web-istio", old, old},
		{"1.20", "web-istio", old, old},
		{"1.21", "web-istio", standard, standard + "," + old},
		{"1.20-1.23", "web-istio", old, standard + "," + old},
		{"1.24", "web-istio", standard, standard},
		{"", "web-istio", standard, standard},
	} {
		if g := gatewayOn(t, c.version, "", "", ""); g.Name != c.name || g.Selector.String() != c.selector || g.PodLabels.String() != c.labels {
			t.Errorf("%q: got %s, selected by %s, with %s", c.version, g.Name, g.Selector, g.PodLabels)
		}
	}
	pods := gatewayOn(t, "1.20-1.25", "", "", "").Pods()
	for _, c := range []struct {
		key, value string
		minor      istio.Minor
		want       match.Answer
	}{
		{workload.GatewayNameLabel, "web", 20, match.No},
		{workload.GatewayNameLabel, "web", 21, match.Yes},
		{workload.OldGatewayNameLabel, "web", 23, match.Yes},
		{workload.OldGatewayNameLabel, "web", 24, match.Unknown},
		{workload.OldGatewayNameLabel, "other", 24, match.No},
	} {
		if got := pods.SelectedOn(match.Labels{c.key: c.value}, c.minor); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestAnnotationsGoWhereTheCRDsAllow(t *testing.T) {
	entries := func(count int) string {
		pairs := make([]string, count)
		for i := range pairs {
			pairs[i] = fmt.Sprintf("a%d: x", i)
		}
		return "annotations: {" + strings.Join(pairs, ", ") + "}"
	}
	crds := func(release, channel string) string {
		return "---\napiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata:\n  name: gateways.gateway.networking.k8s.io\n" +
			"  annotations: {gateway.networking.k8s.io/bundle-version: " + release + ", gateway.networking.k8s.io/channel: " + channel + "}\n"
	}
	const own, infrastructure, refused = "metadata", "infrastructure", "refused"
	for _, c := range []struct{ version, metadata, spec, more, want string }{
		{"1.22", "", "", "", own},
		{"1.22", "", "", crds("v1.1.0", "experimental"), infrastructure},
		{"1.22", "", "infrastructure: {labels: {a: b}}", "", infrastructure},
		{"1.24", "", "", "", infrastructure},
		{"1.24", "", "", crds("v1.1.0", "standard"), own},
		{"1.26", entries(6), "", "", infrastructure},
		{"1.26", entries(7), "", "", own},
		{"1.31", entries(7), "", "", infrastructure},
		{"1.26", "", "infrastructure: {" + entries(7) + "}", "", refused},
		{"1.26", "", "infrastructure: {" + entries(7) + "}", crds("v1.6.0", "standard"), infrastructure},
		{"1.31", "", "infrastructure: {" + entries(15) + "}", "", refused},
	} {
		g, got := gatewayOn(t, c.version, c.metadata, c.spec, c.more), own
		for _, key := range []string{gateway.BackendConfigKey, gateway.NEGKey} {
			if m, err := g.EditAnnotations(key); err != nil {
				got = refused
			} else if node.Set(m, key, node.String("x")); m != node.Get(g.Resource.Root(), "metadata", "annotations") {
				got = infrastructure
			}
		}
		if got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
