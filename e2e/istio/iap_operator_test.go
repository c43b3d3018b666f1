package istio

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"istio.io/istio/operator/pkg/render"

	"meshpatch.dev/meshpatch/functions/enableiap"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// renderOperators does what "istioctl manifest generate" does, with each document as one overlay file.
func renderOperators(t *testing.T, operators string) string {
	t.Helper()
	var files []string
	for i, document := range strings.Split(operators, "---\n") {
		files = append(files, filepath.Join(t.TempDir(), fmt.Sprint(i, ".yaml")))
		if err := os.WriteFile(files[i], []byte(document), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	sets, _, err := render.GenerateManifest(files, nil, false, nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	var documents []string
	for _, set := range sets {
		for _, manifest := range set.Manifests {
			documents = append(documents, manifest.Content)
		}
	}
	return strings.Join(documents, "\n---\n")
}

func describeIngressGateways(t *testing.T, manifests string) string {
	t.Helper()
	described := map[string]bool{}
	for _, g := range gateway.Ingress(mesh.Of(fntest.Load(t, manifests)).Gateways()) {
		backends, _ := g.Annotation(gateway.BackendConfigKey)
		described[fmt.Sprintf("%s %s %v %#v %s", g, g.Type, g.Selector, g.Ports, node.Text(backends.Value))] = true
	}
	return fmt.Sprint(described)
}

func TestAnOperatorsGatewayHasTheLabelsThatIstioRenders(t *testing.T) {
	values := func(text string) string { return "values: {gateways: {istio-ingressgateway: {" + text + "}}}" }
	for _, spec := range []string{
		values("labels: {istio: edge}"),
		values("injectionTemplate: gateway"),
		values("labels: {istio: edge}") + ", revision: canary, components: {ingressGateways: [{name: edge, enabled: true, label: {team: a}}]}",
	} {
		input := "apiVersion: install.istio.io/v1alpha1\nkind: IstioOperator\nspec: {tag: 1.31.0, " + spec + "}\n"
		read, rendered := mesh.Of(fntest.Load(t, input)).Gateways()[0], mesh.Of(fntest.Load(t, renderOperators(t, input))).Gateways()[0]
		want := rendered.Pods().Labels
		for _, key := range append(read.PodLabels.Keys(), "service.istio.io/canonical-name", "app.kubernetes.io/name") {
			if read.PodLabels[key] != want[key] {
				t.Errorf("%s: %s is %q, and Istio renders %q", spec, key, read.PodLabels[key], want[key])
			}
		}
	}
}

// What meshpatch reads from a patched IstioOperator must be the Service that Istio renders from it.
func TestPatchedOperatorRendersTheAnnotatedService(t *testing.T) {
	operator := func(spec string) string {
		return "apiVersion: install.istio.io/v1alpha1\nkind: IstioOperator\nspec: {" + spec + "}\n"
	}
	listing := func(entries string) string { return "components: {ingressGateways: [" + entries + "]}" }
	const armor = `serviceAnnotations: {cloud.google.com/backend-config: '{"ports": {"https": "armor"}}'}`
	for name, input := range map[string]string{
		"default profile":    operator(""),
		"another namespace":  operator("values: {global: {istioNamespace: mesh}}"),
		"spec.namespace":     operator("namespace: mesh, tag: 1.31.0"),
		"metadata.namespace": operator("") + "metadata: {name: install, namespace: mesh}\n",
		"Helm values":        operator("values: {gateways: {istio-ingressgateway: {type: NodePort, " + armor + "}}}"),
		"entry over values":  operator(listing("{name: istio-ingressgateway, enabled: true}") + ", values: {gateways: {istio-ingressgateway: {" + armor + "}}}"),
		"own gateway beside an east-west one": operator("profile: minimal, " + listing(
			"{name: istio-eastwestgateway, enabled: true, label: {istio: eastwestgateway}}, "+
				"{name: edge, namespace: edge, enabled: true, label: {istio: edge}, "+
				"k8s: {service: {type: ClusterIP, ports: [{name: http2, port: 80, targetPort: 9080}]}}}")),
		"overlays": operator(listing("{name: istio-ingressgateway, enabled: true, k8s: {"+armor+"}}")) + "---\n" +
			operator(listing("{name: istio-ingressgateway, enabled: true}")),
	} {
		t.Run(name, func(t *testing.T) {
			result := fntest.Run(t, enableiap.Definition, "ports: [http2]", input)
			if result.Failed() {
				t.Fatal(result.Err, result.Text())
			}
			rendered := renderOperators(t, result.Output)
			if got, want := describeIngressGateways(t, result.Output), describeIngressGateways(t, rendered); got != want {
				t.Errorf("meshpatch reads %s\nIstio renders   %s", got, want)
			}
			count := 0
			for _, service := range fntest.Load(t, rendered).Select("", "Service") {
				count += strings.Count(service.Annotation(gateway.BackendConfigKey), "iap-backendconfig")
			}
			if count != 1 {
				t.Errorf("%d rendered Services name the BackendConfig", count)
			}
		})
	}
}
