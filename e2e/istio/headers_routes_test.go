package istio

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	core "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	route "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"

	"meshpatch.dev/meshpatch/e2e/internal/harness"
	"meshpatch.dev/meshpatch/functions/setresponseheaders"
	"meshpatch.dev/meshpatch/internal/testing/edgetest"
)

const headerGateway = `apiVersion: networking.istio.io/v1beta1
kind: Gateway
metadata: {name: public, namespace: web}
spec:
  selector: {istio: ingressgateway}
  servers: [{hosts: ["*"], port: {name: http, number: 80, protocol: HTTP}}]
`

var headerProxy = proxySpec{
	Gateway: true, Namespace: "istio-system", Labels: map[string]string{"app": "istio-ingressgateway", "istio": "ingressgateway"},
}

func headerFixture(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(harness.Root(t), "testdata", "set-response-headers", name, "input.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// headersByRoute lists what each of the gateway's routes adds to requests and responses.
func headersByRoute(t *testing.T, manifests string) map[string][]string {
	t.Helper()
	routes := map[string][]string{}
	for _, table := range generate(t, edgetest.Stream(headerGateway, manifests), headerProxy).Routes {
		for _, host := range table.GetVirtualHosts() {
			for _, each := range host.GetRoutes() {
				routes[host.GetName()+" "+each.GetName()] = headersOf(each)
			}
		}
	}
	return routes
}

func headersOf(r *route.Route) []string {
	var lines []string
	for direction, options := range map[string][]*core.HeaderValueOption{"request": r.GetRequestHeadersToAdd(), "response": r.GetResponseHeadersToAdd()} {
		for _, option := range options {
			lines = append(lines, fmt.Sprintf("%s %s %s: %s", direction, option.GetAppendAction(), option.GetHeader().GetKey(), option.GetHeader().GetValue()))
		}
	}
	slices.Sort(lines)
	return lines
}

func TestHeadersReachEditedRoutesBesideTheirEarlierOnes(t *testing.T) {
	const added = "response OVERWRITE_IF_EXISTS_OR_ADD x-frame-options: DENY"
	for _, c := range []struct {
		fixture, targets string
		routes           int
	}{
		{"every-route", "", 3},
		{"delegate-alone", "", 2},
		{"delegate-alone", "targets: [{name: a}]", 2},
		{"delegate-alone", "targets: [{name: child}]", 2},
		{"delegate-of-two-parents", "", 4},
		{"delegate-of-two-parents", "targets: [{name: child}]", 4},
	} {
		input := headerFixture(t, c.fixture)
		want := headersByRoute(t, input)
		for name, lines := range want {
			want[name] = slices.Sorted(slices.Values(append(lines, added)))
		}
		got := headersByRoute(t, edgetest.Output(t, setresponseheaders.Definition, "set: {x-frame-options: DENY}\n"+c.targets, input))
		if len(got) != c.routes || !maps.EqualFunc(got, want, slices.Equal) {
			t.Errorf("%s %s:\n got %q\nwant %q", c.fixture, c.targets, got, want)
		}
	}
}
