// Package meshtest writes small meshes for the tests of checks, and compares what a check finds in each.
package meshtest

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
)

var apiVersions = map[string]string{
	"Service": "v1", "Secret": "v1", "Deployment": "apps/v1", "EnvoyFilter": "networking.istio.io/v1alpha3",
	"AuthorizationPolicy": "security.istio.io/v1", "RequestAuthentication": "security.istio.io/v1", "PeerAuthentication": "security.istio.io/v1",
	"WasmPlugin": "extensions.istio.io/v1alpha1", "Telemetry": "telemetry.istio.io/v1", "Certificate": "cert-manager.io/v1",
	"HTTPRoute": "gateway.networking.k8s.io/v1", "APIGateway": "gateway.networking.k8s.io/v1",
	"ReferenceGrant": "gateway.networking.k8s.io/v1beta1",
}

// Resource takes an id of the form NAMESPACE/NAME, which further metadata may follow, and the spec's fields in flow style.
// The kind APIGateway is the Gateway API's Gateway.
func Resource(kind, id, spec string) string {
	namespace, name, _ := strings.Cut(id, "/")
	return fmt.Sprintf("---\napiVersion: %s\nkind: %s\nmetadata: {namespace: %s, name: %s}\nspec: {%s}\n",
		cmp.Or(apiVersions[kind], "networking.istio.io/v1"), strings.TrimPrefix(kind, "API"), namespace, name, spec)
}

// Namespace takes the labels in flow style.
func Namespace(name, labels string) string {
	return "---\napiVersion: v1\nkind: Namespace\nmetadata: {name: " + name + ", labels: {" + labels + "}}\n"
}

// Config is the istio ConfigMap.
func Config(settings string) string {
	return "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: istio, namespace: istio-system}\ndata:\n  mesh: |\n    {" + settings + "}\n"
}

// Selectors of the two workloads.
const (
	OnCart    = "selector: {matchLabels: {app: cart}}, "
	OnIngress = "selector: {matchLabels: {istio: ingressgateway}}, "
)

// Cart has a sidecar, and its Service leads from port 80 to 9090. Ingress serves Route on port 80, which leads to 8080.
var (
	CartPods    = Resource("Deployment", "shop/cart", "template: {metadata: {labels: {app: cart}}, spec: {serviceAccountName: cart, containers: [{name: a}]}}")
	CartService = Resource("Service", "shop/cart", "selector: {app: cart}, ports: [{name: http, port: 80, targetPort: 9090}]")
	Cart        = Namespace("shop", "istio-injection: enabled") + CartPods + CartService

	IngressPods = Resource("Deployment", "istio-system/ingress",
		"template: {metadata: {labels: {istio: ingressgateway}}, spec: {containers: [{name: istio-proxy, args: [proxy, router]}]}}") +
		Resource("Service", "istio-system/ingress",
			"type: LoadBalancer, selector: {istio: ingressgateway}, ports: [{name: http2, port: 80, targetPort: 8080}, {name: tls, port: 443, targetPort: 8443}]")
	Ingress = IngressPods + Resource("Gateway", "istio-system/edge",
		"selector: {istio: ingressgateway}, servers: [{port: {number: 80, name: http, protocol: HTTP}, hosts: ['*.example.com']}]")
	Route = Resource("VirtualService", "shop/store",
		"hosts: [shop.example.com], gateways: [istio-system/edge], http: [{route: [{destination: {host: cart}}]}]")
)

// Case wants no finding for "", or else one whose severity, code and message hold each of the parts between the asterisks in " * ".
type Case struct{ Input, Want string }

// Cases are by name. A name that starts with "whole" or "partial" has that coverage, and one that starts with a version that Istio.
type Cases map[string]Case

// Run gives each case to the check.
func (all Cases) Run(t *testing.T, check *fn.Check) {
	for name, c := range all {
		t.Run(name, func(t *testing.T) {
			first, _, _ := strings.Cut(name, ":")
			options := fn.CheckOptions{Istio: "1.31"}
			if strings.HasPrefix(first, "1.") {
				options.Istio = first
			}
			coverage := map[string]mesh.Coverage{"whole": mesh.Whole, "partial": mesh.Partial}[first]
			result := fntest.Check(t, check, c.Input, options, fntest.Covering(coverage))
			var got []string
			for _, f := range result.Findings.Problems() {
				got = append(got, fmt.Sprintf("%s %s: %s", f.Severity, f.Rule.Code, f.Message))
			}
			fits := result.Err == nil && len(got) == min(len(c.Want), 1)
			for part := range strings.SplitSeq(c.Want, " * ") {
				fits = fits && (c.Want == "" || strings.Contains(got[0], part))
			}
			if !fits {
				t.Errorf("got %q and %v, want %q", got, result.Err, c.Want)
			}
		})
	}
}
