package enableiap_test

import (
	"slices"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/functions/enableiap"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

const (
	currentKey = "cloud.google.com/backend-config"
	betaKey    = "beta." + currentKey
	audience   = "audience: /projects/1/global/backendServices/2"
	withNEG    = `cloud.google.com/neg: '{"ingress": true}'`
	withoutNEG = `cloud.google.com/neg: '{"ingress": false}'`
	onHTTP2    = currentKey + `: '{"ports": {"http2": "iap-backendconfig"}}'`
	onPods     = "selector: {matchLabels: {istio: ingressgateway}}"
)

var (
	iapOn      = backendConfig("iap: {enabled: true}")
	gkeGateway = resource("gateway.networking.k8s.io/v1", "Gateway", "external", "gatewayClassName: gke-l7-rilb") +
		resource("gateway.networking.k8s.io/v1", "HTTPRoute", "to-istio",
			"parentRefs: [{name: external}], rules: [{backendRefs: [{name: istio-ingressgateway, port: 80}]}]")
)

func resource(apiVersion, kind, name, spec string, annotations ...string) string {
	return "---\napiVersion: " + apiVersion + "\nkind: " + kind + "\nmetadata:\n  name: " + name +
		"\n  namespace: istio-system\n  annotations: {" + strings.Join(annotations, ", ") + "}\nspec: {" + spec + "}\n"
}

func service(annotations ...string) string {
	return resource("v1", "Service", "istio-ingressgateway", "type: NodePort, selector: {istio: ingressgateway}, ports: ["+
		"{name: status-port, port: 15021}, {name: http2, port: 80, targetPort: 8080}, {name: https, port: 443, targetPort: 8443}]", annotations...)
}

// with replaces old by new in a fixture, pair by pair.
func with(fixture string, oldNew ...string) string {
	return strings.NewReplacer(oldNew...).Replace(fixture)
}

func backendConfig(spec string) string {
	return resource("cloud.google.com/v1", "BackendConfig", "iap-backendconfig", spec)
}

func backendPolicy(settings string) string {
	return resource("networking.gke.io/v1", "GCPBackendPolicy", "ours",
		`targetRef: {group: "", kind: Service, name: istio-ingressgateway}, default: {`+settings+"}")
}

func ingress(port string, annotations ...string) string {
	return resource("networking.k8s.io/v1", "Ingress", "public",
		"defaultBackend: {service: {name: istio-ingressgateway, port: {"+port+"}}}", annotations...)
}

func authorization(spec string) string {
	return resource("security.istio.io/v1", "AuthorizationPolicy", "theirs", onPods+", "+spec)
}

func authentication(issuer string) string {
	return resource("security.istio.io/v1", "RequestAuthentication", "theirs", onPods+", jwtRules: [{issuer: '"+issuer+"'}]")
}

func operator(entry string) string {
	return "---\napiVersion: install.istio.io/v1alpha1\nkind: IstioOperator\nspec:\n  components:\n    ingressGateways:\n" +
		"      - {name: istio-ingressgateway, " + entry + "}\n"
}

// run runs the spec, given as the inside of a flow map, and checks that a second run changes nothing.
func run(t *testing.T, spec, input string, options ...fntest.Option) fntest.Result {
	t.Helper()
	options = append(options, fntest.Named("iap"))
	result := fntest.Run(t, enableiap.Definition, "{"+spec+"}", input, options...)
	if result.Err != nil {
		t.Fatal(result.Err)
	}
	if !result.Failed() {
		if again := fntest.Run(t, enableiap.Definition, "{"+spec+"}", result.Output, options...); again.Output != result.Output {
			t.Errorf("a second run gave:\n%s\n%s", again.Output, again.Text())
		}
	}
	return result
}

// wantFaults compares the warnings and errors, each as "severity code", with commas between them.
func wantFaults(t *testing.T, result fntest.Result, want string) {
	t.Helper()
	var faults []string
	for _, finding := range result.Findings {
		if finding.Severity != "info" {
			faults = append(faults, string(finding.Severity)+" "+finding.Rule.Code)
		}
	}
	if got := strings.Join(slices.Compact(faults), ", "); got != want || result.Err != nil {
		t.Errorf("got %q and error %v, want %q\n%s", got, result.Err, want, result.Text())
	}
}

// annotationsIn returns one annotation of each ingress gateway in the output.
func annotationsIn(t *testing.T, output, key string) []string {
	t.Helper()
	var values []string
	for _, g := range gateway.Ingress(mesh.Of(fntest.Load(t, output)).Gateways()) {
		annotation, _ := g.Annotation(key)
		values = append(values, strings.ReplaceAll(node.Text(annotation.Value), " ", ""))
	}
	return values
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}

// sibling is another Service for the gateway's pods.
func sibling(targetPort string, annotations ...string) string {
	return resource("v1", "Service", "knative-local-gateway",
		"selector: {istio: ingressgateway}, ports: [{port: 80, targetPort: "+targetPort+"}]", annotations...)
}

func istiod(namespace, version string) string {
	return with(resource("apps/v1", "Deployment", "istiod", "template: {metadata: {labels: {app: istiod}}, "+
		"spec: {containers: [{name: discovery, image: 'istio/pilot:"+version+"', args: [discovery]}]}}"), "istio-system", namespace)
}

func apiGateway(spec string) string {
	return resource("gateway.networking.k8s.io/v1", "Gateway", "edge",
		"gatewayClassName: istio, listeners: [{name: http2, port: 80, protocol: HTTP}], "+spec, "networking.istio.io/service-type: ClusterIP")
}

// withParameters is a Gateway whose Service istiod patches.
func withParameters(patch string) string {
	return apiGateway(`infrastructure: {parametersRef: {group: "", kind: ConfigMap, name: options}}`) +
		with(resource("v1", "ConfigMap", "options", "service: '"+patch+"'"), "\nspec:", "\ndata:")
}
