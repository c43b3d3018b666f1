package mesh_test

import (
	"fmt"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/policy"
	"meshpatch.dev/meshpatch/internal/mesh/route"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
)

func resource(apiVersion, kind, metadata, rest string) string {
	return fmt.Sprintf("---\napiVersion: %s\nkind: %s\nmetadata: {%s}\n%s\n", apiVersion, kind, metadata, rest)
}

func deployment(name, namespace, podLabels, podSpec string) string {
	return resource("apps/v1", "Deployment", "name: "+name+", namespace: "+namespace,
		"spec: {template: {metadata: {labels: {"+podLabels+"}}, spec: {"+podSpec+"}}}")
}

func istiod(name, namespace, version string) string {
	return deployment(name, namespace, "app: istiod, istio.io/rev: "+name, "containers: [{name: discovery, image: 'pilot:"+version+"'}]")
}

func namespace(name, labels string) string {
	return resource("v1", "Namespace", "name: "+name+", labels: {"+labels+"}", "")
}

func apiGateway(name, class string) string {
	return resource("gateway.networking.k8s.io/v1", "Gateway", "name: "+name+", namespace: shop", "spec: {gatewayClassName: "+class+"}")
}

func view(t *testing.T, input, live string, given mesh.Given) *mesh.Mesh {
	return mesh.New(mesh.Sources{Input: fntest.Load(t, input), Live: fntest.Load(t, live), Given: given})
}

func TestInputHidesTheCluster(t *testing.T) {
	service := func(metadata string) string { return resource("v1", "Service", metadata, "") }
	m := view(t, service("name: a, namespace: x")+service("name: b")+service("name: c, namespace: x, annotations: {config.kubernetes.io/local-config: 'true'}"),
		service("name: a, namespace: x")+service("name: a, namespace: y")+service("name: b, namespace: x")+service("name: c, namespace: x"), mesh.Given{})
	var got []string
	for _, r := range m.Select(mesh.ServiceKind) {
		got = append(got, fmt.Sprintf("%s %t", r, m.InInput(r)))
	}
	if want := "Service x/a true, Service b true, Service y/a false, Service x/c false"; strings.Join(got, ", ") != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if found := m.Named(mesh.ServiceKind, "y", "a"); len(found) != 1 || m.InInput(found[0]) {
		t.Errorf("y/a: %v", found)
	}
}

func TestVersionAndRootNamespace(t *testing.T) {
	for name, c := range map[string]struct {
		input, live string
		given       mesh.Given
		want        string
	}{
		"nothing tells":     {want: "1.9-1.31 false [istio-system] no"},
		"the input wins":    {input: istiod("a", "mesh", "1.24.1"), live: istiod("b", "old", "1.16.0"), want: "1.24 true [mesh] yes"},
		"the cluster tells": {live: istiod("b", "mesh", "1.16.0"), want: "1.16 true [mesh] yes"},
		"a canary":          {input: istiod("a", "mesh", "1.24.1") + istiod("b", "next", "1.22.0"), want: "1.22-1.24 true [mesh next] unknown"},
		"one is unknown":    {input: istiod("a", "mesh", "1.24.1") + istiod("b", "mesh", "latest"), want: "1.9-1.31 false [mesh] yes"},
		"the user wins":     {input: istiod("a", "mesh", "1.24.1"), given: mesh.Given{Version: "1.26-1.28", RootNamespace: "root"}, want: "1.26-1.28 true [root] no"},
	} {
		m := view(t, c.input, c.live, c.given)
		minors, known := m.Minors()
		want := strings.Replace(c.want, "1.9-1.31", istio.Supported.String(), 1)
		if got := fmt.Sprint(minors, " ", known, " ", m.RootNamespaces(), " ", m.IsRoot("mesh")); got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func TestProxyOfAWorkload(t *testing.T) {
	web := func(labels, spec string) string { return deployment("web", "shop", "app: web, "+labels, spec) }
	injector := resource("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "name: injector", "webhooks: [{name: auto.sidecar-injector.istio.io}]")
	for name, c := range map[string]struct{ input, want string }{
		"namespace not in the input": {web("", ""), "shop/web unknown unknown"},
		"plain namespace":            {web("", "") + namespace("shop", ""), "shop/web no proxy no"},
		"injected by default":        {web("", "") + namespace("shop", "") + injector, "shop/web sidecar no"},
		"labelled namespace":         {web("", "") + namespace("shop", "istio-injection: enabled"), "shop/web sidecar no"},
		"revision":                   {web("", "") + namespace("shop", "istio.io/rev: canary"), "shop/web sidecar no"},
		"pod opts in":                {web("sidecar.istio.io/inject: 'true'", ""), "shop/web sidecar no"},
		"namespace forbids":          {web("sidecar.istio.io/inject: 'true'", "") + namespace("shop", "istio-injection: disabled"), "shop/web no proxy no"},
		"pod opts out":               {web("sidecar.istio.io/inject: 'false'", "") + namespace("shop", "istio-injection: enabled"), "shop/web no proxy no"},
		"host network":               {web("", "hostNetwork: true"), "shop/web no proxy no"},
		"ambient":                    {web("", "") + namespace("shop", "istio.io/dataplane-mode: ambient"), "shop/web no proxy yes"},
		"native sidecar":             {web("", "initContainers: [{restartPolicy: Always, args: [proxy, sidecar]}]"), "shop/web sidecar no"},
		"gateway":                    {web("", "containers: [{args: [proxy, router]}]"), "shop/web gateway no"},
		"Gateway API":                {apiGateway("door", "istio"), "shop/door-istio gateway no"},
		"waypoint":                   {apiGateway("way", "istio-waypoint"), "shop/way waypoint no"},
	} {
		var got []string
		for _, w := range view(t, c.input, "", mesh.Given{}).Workloads() {
			got = append(got, fmt.Sprint(w, " ", w.Proxy, " ", w.Ambient))
		}
		if strings.Join(got, ", ") != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestServicesOfAWorkload(t *testing.T) {
	service := func(name, namespace, selector string) string {
		return resource("v1", "Service", "name: "+name+", namespace: "+namespace, "spec: {selector: {"+selector+"}, ports: [{port: 80, targetPort: web}]}")
	}
	m := view(t, deployment("web", "shop", "app: web, v: '1'", "containers: [{ports: [{name: web, containerPort: 9090}]}]")+
		service("own", "shop", "app: web")+service("far", "bank", "app: web")+service("other", "shop", "app: web, v: '2'")+service("none", "shop", ""), "", mesh.Given{})
	w := m.WorkloadsSelectedBy("shop", match.Labels{"app": "web"})[0]
	if services := m.ServicesOf(w); len(services) != 1 || services[0].Name() != "own" || gateway.PortsOf(services[0].Root(), w)[0].PodPort != 9090 {
		t.Errorf("%+v", services)
	}
}

func TestAGatewaysAddressNamesOneService(t *testing.T) {
	pods := deployment("door", "shop", "app: door", "") +
		resource("v1", "Service", "name: door, namespace: shop", "spec: {selector: {app: door}}")
	for _, c := range []struct {
		namespace, address string
		servers            int
	}{
		{"shop", "door", 1},
		{"shop", "door.shop.svc.cluster.local", 1},
		{"bank", "door", 0},
		{"bank", "door.bank.svc.cluster.local", 0},
	} {
		m := view(t, pods+resource("gateway.networking.k8s.io/v1", "Gateway", "name: manual, namespace: "+c.namespace,
			"spec: {gatewayClassName: istio, addresses: [{type: Hostname, value: "+c.address+"}], listeners: [{port: 80, protocol: TCP}]}"),
			"", mesh.Given{})
		if got := route.NewTable(m).SureServers(m.Workloads()[0]); len(got) != c.servers {
			t.Errorf("%s in %s: got %d servers, want %d", c.address, c.namespace, len(got), c.servers)
		}
	}
}

func TestALabelNamedGatewayIsLikeAnyOther(t *testing.T) {
	m := view(t, deployment("web", "shop", "gateway: door", "")+apiGateway("door", "istio"), "", mesh.Given{})
	for key, want := range map[string]string{"gateway": "[shop/web]", "gateway.networking.k8s.io/gateway-name": "[shop/door-istio]"} {
		if got := fmt.Sprint(m.WorkloadsMaybeSelectedBy("shop", match.Labels{key: "door"})); got != want {
			t.Errorf("%s: got %s, want %s", key, got, want)
		}
	}
}

func TestWhatAResourceReaches(t *testing.T) {
	world := deployment("web", "shop", "app: web", "") + namespace("shop", "istio-injection: enabled") +
		apiGateway("way", "istio-waypoint") + apiGateway("door", "istio") +
		resource("v1", "Service", "name: cart, namespace: shop, labels: {istio.io/use-waypoint: way}", "")
	const (
		door    = "targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: door}]"
		class   = "targetRefs: [{group: gateway.networking.k8s.io, kind: GatewayClass, name: istio-waypoint}]"
		service = "targetRefs: [{kind: Service, name: cart}]"
	)
	authorization, filter := mesh.AuthorizationPolicy, mesh.EnvoyFilter
	for _, c := range []struct {
		kind                    mesh.Kind
		version, metadata, spec string
		// want has the answers for the sidecar, the waypoint and the gateway.
		want string
	}{
		{authorization, "1.28", "namespace: istio-system", "", "yes no yes"},
		{authorization, "1.28", "namespace: bank", "", "no no no"},
		{authorization, "1.28", "", "", "unknown no unknown"},
		{authorization, "1.28", "namespace: shop", "selector: {matchLabels: {app: web}}", "yes no no"},
		{authorization, "1.28", "namespace: shop", "selector: {matchLabels: {service.istio.io/canonical-name: web}}", "unknown no unknown"},
		{authorization, "1.28", "namespace: shop, annotations: {istio.io/dry-run: 'true'}", "", "no no no"},
		{authorization, "1.28", "namespace: shop", door, "no no yes"},
		{authorization, "", "namespace: shop", door, "no no yes"},
		{authorization, "1.28", "namespace: istio-system", door, "no no no"},
		{authorization, "1.28", "namespace: shop", service, "no yes no"},
		{authorization, "1.28", "namespace: istio-system", class, "no yes no"},
		{authorization, "1.24", "namespace: istio-system", class, "no no no"},
		{filter, "1.28", "namespace: shop", service, "no no no"},
		{filter, "1.28", "namespace: shop", door, "no no yes"},
		{filter, "1.26", "namespace: shop", door, "yes yes yes"},
		{filter, "1.26-1.28", "namespace: shop", door, "unknown unknown yes"},
		{filter, "1.28", "namespace: shop", "workloadSelector: {labels: {app: web}}", "yes no no"},
	} {
		m := view(t, world+resource(c.kind.Group+"/v1", c.kind.Name, "name: p, "+c.metadata, "spec: {"+c.spec+"}"), "", mesh.Given{Version: c.version})
		var got []string
		for _, w := range m.Workloads() {
			answer := match.No
			for _, p := range policy.Reaching(m, c.kind, w) {
				answer = p.Reaches
			}
			got = append(got, answer.String())
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
