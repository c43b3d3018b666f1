package istio

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	hcm "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"

	"meshpatch.dev/meshpatch/e2e/internal/harness"
	"meshpatch.dev/meshpatch/e2e/internal/lab"
	"meshpatch.dev/meshpatch/internal/testing/edgetest"
)

const (
	kserveAuthFilter = "envoy.filters.http.ext_authz"
	kserveMesh       = `extensionProviders:
- name: oauth2-proxy
  envoyExtAuthzHttp: {service: login.auth.svc.cluster.local, port: 80}
`
	kserveHandEdit = "      response:\n        set:\n          request-type: model-inference\n"
)

// kserveGateway runs the example's config, and returns what the gateway gets with these routes.
func kserveGateway(t *testing.T, manifests, routes string) *generated {
	t.Helper()
	proxy := headerProxy
	proxy.Mesh = kserveMesh
	gateway := generate(t, edgetest.Stream(kserveOutput(t, manifests), routes), proxy)
	if len(gateway.Managers) != 2 {
		t.Fatalf("got %d connection managers, want the public and the local one", len(gateway.Managers))
	}
	return gateway
}

func kserveOutput(t *testing.T, manifests string) string {
	t.Helper()
	config := filepath.Join(harness.Root(t), "examples", "kserve", "meshpatch.yaml")
	return harness.Command{Stdin: manifests}.Must(t, harness.Binary(t), "run", "-c", config).Stdout
}

// kserveOrder checks that every auth filter lies between our scripts at the front and the one before the router.
func kserveOrder(t *testing.T, names []string, authFilters ...string) {
	t.Helper()
	last := len(names) - 2
	for i, prefix := range []string{"meshpatch.auth-redirects.", "meshpatch.response-headers."} {
		if !strings.HasPrefix(slices.Sorted(slices.Values(names[:2]))[i], prefix) {
			t.Fatalf("%s is not at the front of %v", prefix, names)
		}
	}
	if !strings.HasPrefix(names[last], "meshpatch.auth-admitted.") {
		t.Fatalf("the marker is not before the router in %v", names)
	}
	for _, name := range authFilters {
		if !slices.Contains(names[2:last], name) {
			t.Errorf("%s is not between our filters in %v", name, names)
		}
	}
}

func TestKServeFiltersOutliveTheRoutes(t *testing.T) {
	manifests, edited := edgetest.Example(t)
	reverted := strings.ReplaceAll(edited, kserveHandEdit, "")
	for _, c := range []struct {
		routes          string
		toModel, byHand bool
	}{{edited, true, true}, {reverted, true, false}, {"", false, false}} {
		gateway := kserveGateway(t, manifests, c.routes)
		var headers []string
		for _, route := range gateway.RoutesNamed("") {
			headers = append(headers, headersOf(route)...)
		}
		if all := strings.Join(headers, "\n"); strings.Contains(all, "KServe-Isvc-Name") != c.toModel || strings.Contains(all, "request-type") != c.byHand {
			t.Errorf("want routes to the model: %t, with the hand edit: %t; got\n%s", c.toModel, c.byHand, all)
		}
		for _, manager := range gateway.Managers {
			kserveOrder(t, httpFilters(manager), kserveAuthFilter)
		}
	}
}

// Without a priority, patches of one age go by name, and these would be applied after ours.
const kserveRivals = `apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata: {name: z-login, namespace: istio-system}
spec:
  configPatches:
  - applyTo: HTTP_FILTER
    match: {context: GATEWAY}
    patch: {operation: INSERT_FIRST, value: {name: front-login}}
  - applyTo: HTTP_FILTER
    match:
      context: GATEWAY
      listener: {filterChain: {filter: {name: envoy.filters.network.http_connection_manager, subFilter: {name: envoy.filters.http.router}}}}
    patch: {operation: INSERT_BEFORE, value: {name: back-login}}
`

func TestKServeFiltersEncloseAuthFiltersThatClaimTheSameEnds(t *testing.T) {
	manifests, routes := edgetest.Example(t)
	for _, manager := range kserveGateway(t, edgetest.Stream(manifests, kserveRivals), routes).Managers {
		kserveOrder(t, httpFilters(manager), "front-login", kserveAuthFilter, "back-login")
	}
}

// kserveWraps checks that the markers are right beside the filter whose redirects stay.
func kserveWraps(t *testing.T, manager *hcm.HttpConnectionManager, kept string) {
	t.Helper()
	names := httpFilters(manager)
	if at := slices.Index(names, kept); at < 1 ||
		!strings.HasPrefix(names[at-1], "meshpatch.auth-keep-") || !strings.HasPrefix(names[at+1], "meshpatch.auth-resume-") {
		t.Errorf("%s is not between the markers in %v", kept, names)
	}
}

func TestKServeMarkersWrapAFilterThatRedirects(t *testing.T) {
	manifests, routes := edgetest.Example(t)
	for _, manager := range kserveGateway(t, edgetest.Stream(manifests, edgetest.Mover), routes).Managers {
		kserveOrder(t, httpFilters(manager), "mover", kserveAuthFilter)
		kserveWraps(t, manager, "mover")
	}
}

func TestKServeRequestsOnEnvoy(t *testing.T) {
	const (
		denied = "stubs: [{host: login.auth.svc.cluster.local, response: {status: 302, headers: {location: /login}}}]"
		// Knative's local gateway is the backend of the public routes.
		moved = "stubs: [{host: knative-local-gateway.istio-system.svc.cluster.local, response: {status: 302}}]"
	)
	var cases []string
	inScope := 0
	for address, ours := range map[string]bool{
		"iris.models.example.com/v1": true, "iris-predictor.models.example.com/v1": true, "example.com/serving/models/iris/v1": true,
		"iris-2.models.example.com/v1": false, "example.com/serving/models/iris-2/v1": false,
	} {
		client := fmt.Sprintf("request: {url: 'http://%s', headers: {authorization: Bearer x}}", address)
		header, status := "absentHeaders: [request-type]", 302
		if ours {
			header, status, inScope = "headers: {request-type: model-inference}", 401, inScope+1
		}
		cases = append(cases,
			fmt.Sprintf("{%s, expect: {%s}}", client, header),
			fmt.Sprintf("{%s, %s, expect: {status: %d, backend: none, reason: ext_authz_denied}}", client, denied, status),
			fmt.Sprintf("{request: {url: 'http://%s'}, %s, expect: {status: 302, headers: {location: /login}}}", address, denied))
	}
	suite := lab.Suite("", append(cases,
		"{request: {url: 'http://iris.models.example.com/', headers: {authorization: Bearer x}}, "+moved+", expect: {status: 302, reason: via_upstream}}")...)
	manifests, routes := edgetest.Example(t)
	// ext_authz lets a request without a route pass, so the other model needs one.
	const otherModel = `apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: iris-2, namespace: models}
spec:
  hosts: [iris-2.models.example.com, example.com]
  gateways: [knative-serving/knative-ingress-gateway]
  http: [{route: [{destination: {host: iris-2}}]}]`
	rest := edgetest.Stream(strings.ReplaceAll(routes, kserveHandEdit, ""), otherModel,
		fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: istio, namespace: istio-system}\ndata: {mesh: %q}", kserveMesh))
	lab.MustPass(t, lab.Test(t, edgetest.Stream(kserveOutput(t, manifests), rest), suite))
	if failed := lab.Errors(lab.Test(t, edgetest.Stream(manifests, rest), suite)); len(failed) != 2*inScope {
		t.Errorf("without our filters, want the header and the 401 missing for each model, got %q", failed)
	}
}
