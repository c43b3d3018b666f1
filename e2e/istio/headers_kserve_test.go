package istio

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	lua "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/lua/v3"
	hcm "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"

	"meshpatch.dev/meshpatch/e2e/internal/harness"
	"meshpatch.dev/meshpatch/e2e/internal/istiogen"
	"meshpatch.dev/meshpatch/internal/testing/edgetest"
	"meshpatch.dev/meshpatch/internal/testing/luatest"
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
func kserveGateway(t *testing.T, manifests, routes string) *istiogen.Config {
	t.Helper()
	config := filepath.Join(harness.Root(t), "examples", "kserve", "meshpatch.yaml")
	output := harness.Command{Stdin: manifests}.Must(t, harness.Binary(t), "run", "-c", config).Stdout
	proxy := headerProxy
	proxy.Mesh = kserveMesh
	generated := istiogen.Generate(t, edgetest.Stream(output, kserveService("login.auth"), routes), proxy)
	if len(generated.Managers()) != 2 {
		t.Fatalf("got %d connection managers, want the public and the local one", len(generated.Managers()))
	}
	return generated
}

// kserveService makes an authorizer known to Istio, which otherwise denies every request in its place.
func kserveService(name string) string {
	return `apiVersion: networking.istio.io/v1beta1
kind: ServiceEntry
metadata: {name: authorizer, namespace: istio-system}
spec: {hosts: [` + name + `.svc.cluster.local], ports: [{name: http, number: 80, protocol: HTTP}], resolution: DNS}
`
}

// kserveOrder checks that every auth filter lies between our scripts at the front and the one before the router.
func kserveOrder(t *testing.T, manager *hcm.HttpConnectionManager, authFilters ...string) {
	t.Helper()
	names := istiogen.FilterNames(manager)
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
		for _, manager := range gateway.Managers() {
			kserveOrder(t, manager, kserveAuthFilter)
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
	for _, manager := range kserveGateway(t, edgetest.Stream(manifests, kserveRivals), routes).Managers() {
		kserveOrder(t, manager, "front-login", kserveAuthFilter, "back-login")
	}
}

// kserveWraps checks that the markers are right beside the filter whose redirects stay.
func kserveWraps(t *testing.T, manager *hcm.HttpConnectionManager, kept string) {
	t.Helper()
	names := istiogen.FilterNames(manager)
	if at := slices.Index(names, kept); at < 1 ||
		!strings.HasPrefix(names[at-1], "meshpatch.auth-keep-") || !strings.HasPrefix(names[at+1], "meshpatch.auth-resume-") {
		t.Errorf("%s is not between the markers in %v", kept, names)
	}
}

func TestKServeMarkersWrapAFilterThatRedirects(t *testing.T) {
	manifests, routes := edgetest.Example(t)
	for _, manager := range kserveGateway(t, edgetest.Stream(manifests, edgetest.Mover), routes).Managers() {
		kserveOrder(t, manager, "mover", kserveAuthFilter)
		kserveWraps(t, manager, "mover")
	}
}

// kserveChain returns the manager's scripts in order, with auth in the place of ext_authz.
func kserveChain(t *testing.T, manager *hcm.HttpConnectionManager, auth ...luatest.Filter) []luatest.Filter {
	t.Helper()
	var chain []luatest.Filter
	for _, filter := range manager.GetHttpFilters() {
		config := &lua.Lua{}
		if filter.GetName() == kserveAuthFilter {
			chain = append(chain, auth...)
		} else if filter.GetTypedConfig().UnmarshalTo(config) == nil {
			chain = append(chain, luatest.Filter{Script: config.GetInlineCode()}) //nolint:staticcheck // The one field that every version reads.
		}
	}
	return chain
}

func TestKServeRequestsThroughTheGeneratedChain(t *testing.T) {
	engine := luatest.LuaJIT(harness.Tool(t, "luajit"))
	manifests, routes := edgetest.Example(t)
	managers := kserveGateway(t, manifests, strings.ReplaceAll(routes, kserveHandEdit, "")).Managers()
	admitting, denying := kserveChain(t, managers[0]), kserveChain(t, managers[0], edgetest.Login())
	secondHop := edgetest.Request("iris-predictor.models.svc.cluster.local", "/")
	moved := edgetest.Play(t, engine, kserveChain(t, managers[1]), secondHop, luatest.Headers(":status", "302")).Response
	for address, inScope := range map[string]bool{
		"iris.models.example.com/v1": true, "iris-predictor.models.example.com/v1": true, "example.com/serving/models/iris/v1": true,
		"iris-2.models.example.com/v1": false, "example.com/serving/models/iris-2/v1": false,
	} {
		host, path, _ := strings.Cut(address, "/")
		client, browser := edgetest.Request(host, "/"+path, "authorization", "Bearer x"), edgetest.Request(host, "/"+path)
		var header []string
		status := "302"
		if inScope {
			header, status = []string{"model-inference"}, "401"
		}
		if got := edgetest.Play(t, engine, admitting, client, moved).Response; !slices.Equal(got.Values("request-type"), header) || got.Get(":status") != "302" {
			t.Errorf("%s, admitted: got %v", address, got.Headers)
		}
		if got := edgetest.Play(t, engine, denying, client, moved); got.Response.Get(":status") != status || got.Forwarded != nil {
			t.Errorf("%s, denied: got %+v", address, got)
		}
		if got := edgetest.Play(t, engine, denying, browser, moved).Response; got.Get("location") != "/login" {
			t.Errorf("%s, a browser: got %v", address, got.Headers)
		}
	}
}
