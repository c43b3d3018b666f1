package gateway_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

const webPorts = "ports: [{name: status-port, port: 15021}, {name: http2, port: 80, targetPort: 8080}]"

func service(name, labels, spec string) string {
	return fmt.Sprintf("---\napiVersion: v1\nkind: Service\nmetadata: {name: %s, namespace: mesh, labels: {%s}}\nspec: {%s}\n", name, labels, spec)
}

func deployment(name, labels, container string) string {
	return fmt.Sprintf(`---
apiVersion: apps/v1
kind: Deployment
metadata: {name: %s, namespace: mesh}
spec:
  selector: {matchLabels: {%[2]s}}
  template:
    metadata: {labels: {version: v1, %[2]s}}
    spec: {containers: [{name: istio-proxy, %s}]}
`, name, labels, container)
}

func operator(spec string) string {
	return "---\napiVersion: install.istio.io/v1alpha1\nkind: IstioOperator\nspec: {" + spec + "}\n"
}

func entries(list string) string { return operator("components: {ingressGateways: [" + list + "]}") }

func apiGateway(name, spec string) string {
	return "---\napiVersion: gateway.networking.k8s.io/v1\nkind: Gateway\nmetadata: {name: " + name + ", namespace: mesh}\nspec: {" + spec + "}\n"
}

const router = "args: [proxy, router], image: 'hub/proxyv2:1.14.6', ports: [{name: web, containerPort: 8080}]"

func TestFind(t *testing.T) {
	const stock = "istio-system/istio-ingressgateway ingress map[app:istio-ingressgateway istio:ingressgateway]"
	for name, c := range map[string]struct{ input, want string }{
		"Service and its pods are one": {
			service("istio-ingressgateway", "", "selector: {istio: ingressgateway}, "+webPorts) + deployment("pods", "istio: ingressgateway", router),
			"Service mesh/istio-ingressgateway ingress map[istio:ingressgateway]"},
		"gateway chart under any name": {
			service("public", "istio: public, helm.sh/chart: gateway-1.30.0", "type: LoadBalancer, selector: {app: public}, ports: [{port: 80}]"),
			"Service mesh/public ingress map[app:public]"},
		"known by its pods alone": {
			service("door", "", "type: NodePort, selector: {app: door}, ports: [{port: 80}]") + deployment("door", "app: door", router),
			"Service mesh/door ingress map[app:door]"},
		"pods alone":        {deployment("door", "app: door", router), "workload mesh/door ingress map[app:door]"},
		"a sidecar is none": {deployment("router", "app: router", "args: [proxy, sidecar]"), ""},
		"another project's gateway": {
			service("api-gateway", "app: api-gateway", "type: LoadBalancer, selector: {app: api-gateway}, ports: [{port: 80}]"), ""},
		"Knative's Service does not stand for the pods": {
			service("knative-local-gateway", "", "selector: {istio: ingressgateway}, ports: [{name: http2, port: 80}]") +
				deployment("istio-ingressgateway", "istio: ingressgateway", router),
			"Service mesh/knative-local-gateway cluster-local map[istio:ingressgateway]; workload mesh/istio-ingressgateway ingress map[istio:ingressgateway]"},
		"cluster-local from the ingress chart": {
			service("cluster-local-gateway", "operator.istio.io/component: IngressGateways", "selector: {app: x}, "+webPorts),
			"Service mesh/cluster-local-gateway cluster-local map[app:x]"},
		"unexposed and not named ingress": {
			service("outbound", "", "selector: {istio: outbound}, "+webPorts), "Service mesh/outbound cluster-local map[istio:outbound]"},
		"metrics only": {
			service("ingress-metrics", "", "selector: {istio: ingressgateway}, ports: [{port: 15090}]"),
			"Service mesh/ingress-metrics cluster-local map[istio:ingressgateway]"},
		"egress": {
			service("istio-egress", "", "type: LoadBalancer, selector: {istio: egress}, "+webPorts), "Service mesh/istio-egress egress map[istio:egress]"},
		"east-west by label": {
			service("peer", "topology.istio.io/network: a", "type: LoadBalancer, selector: {istio: peer}, "+webPorts),
			"Service mesh/peer east-west map[istio:peer]"},
		"east-west by ports": {
			service("peer", "", "type: LoadBalancer, selector: {istio: peer}, ports: [{name: status-port, port: 15021}, {port: 15443}]"),
			"Service mesh/peer east-west map[istio:peer]"},
		"default profile":            {operator(""), "IstioOperator " + stock},
		"minimal profile":            {operator("profile: minimal") + operator("meshConfig: {}"), ""},
		"switched off by an overlay": {entries("{name: istio-ingressgateway}") + entries("{name: istio-ingressgateway, enabled: false}"), ""},
		"overlay without a gateway":  {entries("{name: istio-ingressgateway}") + operator("meshConfig: {}"), "IstioOperator " + stock},
		"overlay on an installation that lists another": {entries("{name: istio-eastwestgateway}") + operator("meshConfig: {}"),
			"IstioOperator istio-system/istio-eastwestgateway east-west map[app:istio-ingressgateway istio:ingressgateway]"},
		"operator entries": {
			entries("{name: istio-eastwestgateway}, {name: edge, namespace: edge, label: {istio: edge, app: edge}}"),
			"IstioOperator istio-system/istio-eastwestgateway east-west map[app:istio-ingressgateway istio:ingressgateway]; " +
				"IstioOperator edge/edge ingress map[app:edge istio:edge]"},
		"spec.namespace under an old Istio": {operator("namespace: mesh, tag: 1.20.0"), "IstioOperator " + strings.Replace(stock, "istio-system", "mesh", 1)},
		"spec.namespace under any Istio":    {operator("namespace: mesh"), "IstioOperator " + strings.TrimPrefix(stock, "istio-system/")},
		"IstioControlPlane":                 {"apiVersion: install.istio.io/v1alpha2\nkind: IstioControlPlane\nspec: {profile: asm}\n", "IstioControlPlane " + stock},
		"Gateway API": {
			apiGateway("edge", "gatewayClassName: istio"), "Gateway mesh/edge-istio ingress map[gateway.networking.k8s.io/gateway-name:edge]"},
		"Gateways that istiod does not deploy for ingress": {
			apiGateway("a", "gatewayClassName: istio-waypoint") + apiGateway("b", "gatewayClassName: gke-l7-rilb") +
				apiGateway("c", "gatewayClassName: istio, addresses: [{type: Hostname, value: door.mesh.svc.cluster.local}]"), ""},
	} {
		t.Run(name, func(t *testing.T) {
			var got []string
			for _, g := range mesh.Of(fntest.Load(t, c.input)).Gateways() {
				got = append(got, fmt.Sprintf("%s %s %s %v", g.Shape, g, g.Role, map[string]string(g.Selector)))
			}
			if strings.Join(got, "; ") != c.want {
				t.Errorf("got  %s\nwant %s", strings.Join(got, "; "), c.want)
			}
		})
	}
}

func TestPorts(t *testing.T) {
	status := gateway.Port{Name: "status-port", Number: 15021, PodPort: 15021}
	for name, c := range map[string]struct {
		input string
		want  []gateway.Port
	}{
		"named targetPort, and no UDP": {
			service("ingress", "", "selector: {app: a}, ports: [{port: 80, targetPort: web, nodePort: 30080}, {port: 80, protocol: UDP}]") +
				deployment("a", "app: a", router),
			[]gateway.Port{{Number: 80, PodPort: 8080, NodePort: 30080}}},
		"chart defaults of Istio 1.5": {
			operator("tag: 1.5.10"), []gateway.Port{
				{Name: "status-port", Number: 15020, PodPort: 15020}, {Name: "http2", Number: 80, PodPort: 80}, {Name: "https", Number: 443, PodPort: 443}}},
		"from another overlay": {
			entries("{name: istio-ingressgateway}") + entries("{name: istio-ingressgateway, k8s: {service: {ports: [{name: status-port, port: 15021}]}}}"),
			[]gateway.Port{status}},
		"first listener on each port": {
			apiGateway("edge", "gatewayClassName: istio, listeners: [{name: a.b, port: 80}, {name: c, port: 80}]"),
			[]gateway.Port{status, {Name: "a-b", Number: 80, PodPort: 80}}},
	} {
		t.Run(name, func(t *testing.T) {
			if got := gateway.Ingress(mesh.Of(fntest.Load(t, c.input)).Gateways())[0].Ports; !slices.Equal(got, c.want) {
				t.Errorf("got %#v, want %#v", got, c.want)
			}
		})
	}
}

func TestDistinctPods(t *testing.T) {
	set := fntest.Load(t, service("ingress", "", "selector: {istio: ingressgateway, app: a}, "+webPorts)+
		service("ingress-copy", "", "selector: {istio: ingressgateway}, "+webPorts)+
		service("other-ingress", "", "selector: {istio: other}, "+webPorts))
	if got := gateway.Names(gateway.DistinctPods(gateway.Ingress(mesh.Of(set).Gateways()))); got != "mesh/ingress, mesh/other-ingress" {
		t.Errorf("got %s", got)
	}
}

func TestComponentAnnotationsWinOverHelmValues(t *testing.T) {
	g := gateway.Ingress(mesh.Of(fntest.Load(t, entries("{name: istio-ingressgateway, k8s: {serviceAnnotations: {a: component}}}")+
		operator("values: {gateways: {istio-ingressgateway: {serviceAnnotations: {a: values, b: values}}}}"))).Gateways())[0]
	for key, want := range map[string]string{"a": "component", "b": "values", "c": ""} {
		if got, _ := g.Annotation(key); node.Text(got.Value) != want {
			t.Errorf("annotation %s is %q, want %q", key, node.Text(got.Value), want)
		}
	}
}
