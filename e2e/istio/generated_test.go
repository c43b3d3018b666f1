package istio

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	listener "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	route "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	hcm "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	_ "istio.io/api/envoy/extensions/stats" // the config of istio.stats

	"meshpatch.dev/meshpatch/e2e/internal/lab"
	"meshpatch.dev/meshpatch/internal/report/labreport"
	"meshpatch.dev/meshpatch/internal/testing/edgetest"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// judged is the name of the workload that a proxySpec adds.
const judged = "judged"

// proxySpec is a workload to generate for.
type proxySpec struct {
	// Gateway is false for a sidecar.
	Gateway bool
	// Namespace is also that of the resources that name none.
	Namespace string
	Labels    map[string]string
	// Mesh is the mesh config, if the manifests hold none.
	Mesh string
}

// in adds the workload to the manifests.
func (p proxySpec) in(t *testing.T, manifests string) string {
	t.Helper()
	mode, labels := "sidecar", node.StringMap(p.Labels)
	if p.Gateway {
		mode = "router"
	}
	node.Set(labels, judged, node.String("yes"))
	manifests = edgetest.Stream(manifests, fmt.Sprintf(`apiVersion: apps/v1
kind: Deployment
metadata: {name: %s}
spec: {template: {metadata: {labels: %s}, spec: {containers: [{name: istio-proxy, args: [proxy, %s]}]}}}`, judged, node.JSON(labels), mode))
	if p.Mesh != "" {
		manifests += fmt.Sprintf("---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: istio, namespace: istio-system}\ndata: {mesh: %q}\n", p.Mesh)
	}
	var documents []string
	set := fntest.Load(t, manifests)
	if err := set.ParseAll(); err != nil {
		t.Fatalf("%v in\n%s", err, manifests)
	}
	for _, r := range set.All() {
		node.Set(node.Get(r.Root(), "metadata"), "namespace", node.String(cmp.Or(r.Namespace(), p.Namespace, "default")))
		documents = append(documents, node.JSON(r.Root()))
	}
	return edgetest.Stream(documents...)
}

// generated is what istiod would send to a proxy, with every EnvoyFilter applied.
type generated struct {
	*labreport.Report
	Listeners []*listener.Listener
	// Routes holds those that the listeners name, and those that they hold inline.
	Routes   []*route.RouteConfiguration
	Managers []*hcm.HttpConnectionManager
}

func generate(t *testing.T, manifests string, proxy proxySpec) *generated {
	t.Helper()
	return generateAll(t, []string{proxy.in(t, manifests)}, "--no-envoy")[0]
}

// generateAll takes inputs from proxySpec.in, and judges equal ones once. It fails the test if Istio rejects a resource.
func generateAll(t *testing.T, inputs []string, flags ...string) []*generated {
	t.Helper()
	if len(inputs) == 0 {
		return nil
	}
	distinct, byInput := slices.Compact(slices.Sorted(slices.Values(inputs))), map[string]*generated{}
	for i, report := range lab.InspectEach(t, "", distinct, append(flags, "--config-dump", "--workload", judged)...) {
		if rejected := findings(report, "resource-rejected"); report.Error != "" || rejected != nil {
			t.Fatalf("the lab cannot judge an input: %s%s\n%s", report.Error, rejected, distinct[i])
		}
		config := report.Proxies[0].Config
		g := &generated{Report: report, Listeners: decodeAll[listener.Listener](t, config.Listeners), Routes: decodeAll[route.RouteConfiguration](t, config.Routes)}
		for _, each := range g.Listeners {
			g.addManagers(t, each)
		}
		byInput[distinct[i]] = g
	}
	all := make([]*generated, len(inputs))
	for i, input := range inputs {
		all[i] = byInput[input]
	}
	return all
}

func findings(report *labreport.Report, code string) []string {
	var found []string
	for _, text := range lab.Errors(report) {
		if strings.HasPrefix(text, code) {
			found = append(found, text)
		}
	}
	return found
}

func decodeAll[M any, P interface {
	*M
	proto.Message
}](t *testing.T, texts []json.RawMessage) []P {
	t.Helper()
	messages := make([]P, len(texts))
	for i, text := range texts {
		messages[i] = new(M)
		if err := protojson.Unmarshal(text, messages[i]); err != nil {
			t.Fatal(err)
		}
	}
	return messages
}

func (g *generated) addManagers(t *testing.T, from *listener.Listener) {
	t.Helper()
	for _, chain := range append([]*listener.FilterChain{from.GetDefaultFilterChain()}, from.GetFilterChains()...) {
		for _, filter := range chain.GetFilters() {
			manager := &hcm.HttpConnectionManager{}
			if !filter.GetTypedConfig().MessageIs(manager) {
				continue
			}
			if err := filter.GetTypedConfig().UnmarshalTo(manager); err != nil {
				t.Fatal(err)
			}
			g.Managers = append(g.Managers, manager)
			if inline := manager.GetRouteConfig(); inline != nil {
				g.Routes = append(g.Routes, inline)
			}
		}
	}
}

// RoutesNamed lists the routes of that name in all virtual hosts.
func (g *generated) RoutesNamed(name string) []*route.Route {
	var found []*route.Route
	for _, table := range g.Routes {
		for _, host := range table.GetVirtualHosts() {
			for _, each := range host.GetRoutes() {
				if each.GetName() == name {
					found = append(found, each)
				}
			}
		}
	}
	return found
}

// httpFilters lists a manager's filters in the order that a request meets them.
func httpFilters(manager *hcm.HttpConnectionManager) []string {
	return filterNames(manager.GetHttpFilters())
}
