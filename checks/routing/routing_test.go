package routing

import (
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/testing/meshtest"
)

var resource = meshtest.Resource

func istioGateway(id, selector, servers string) string {
	return resource("Gateway", id, "selector: {"+selector+"}, servers: ["+servers+"]")
}

func referenceGrant(from, to string) string {
	return resource("ReferenceGrant", "shop/g", "from: [{kind: "+from+", namespace: edge}], to: [{kind: "+to+"}]")
}

func TestSelectors(t *testing.T) {
	istiod := resource("Deployment", "istio-system/istiod",
		"template: {metadata: {labels: {app: istiod}}, spec: {containers: [{name: discovery, image: pilot, args: [discovery]}]}}")
	helm := strings.ReplaceAll(meshtest.IngressPods, "istio: ingressgateway", "istio: ingress")
	selects := func(value string) string { return istioGateway("shop/g", "istio: "+value, "") }
	meshtest.Cases{
		"served":          {Input: meshtest.Ingress},
		"pods unseen":     {Input: selects("ingressgateway")},
		"misspelt":        {Input: meshtest.Ingress + selects("imgressgateway"), Want: "warning * istio=ingressgateway"},
		"a slip":          {Input: meshtest.Ingress + selects("ingresgateway"), Want: "error * istio=ingressgateway"},
		"whole: misspelt": {Input: meshtest.Ingress + selects("imgressgateway"), Want: "error"},
		"Helm's label":    {Input: istiod + helm + selects("ingressgateway"), Want: "error * have istio=ingress"},
		"another gateway": {Input: meshtest.IngressPods + selects("egressgateway")},
		"a second one":    {Input: meshtest.Ingress + selects("ingressgateway-internal-only")},
	}.Run(t, Check)
}

func TestRoutes(t *testing.T) {
	base := meshtest.Cart + meshtest.Ingress
	edit := func(old, text string) string { return base + strings.Replace(meshtest.Route, old, text, 1) }
	public := resource("APIGateway", "edge/public", "gatewayClassName: istio, listeners: [{name: web, port: 80, protocol: HTTP, hostname: '*.example.com'}]")
	httpRoute := func(id, parent, host string) string {
		return resource("HTTPRoute", id, "parentRefs: [{"+parent+"}], hostnames: ["+host+"]")
	}
	toShop := public + meshtest.Cart +
		resource("HTTPRoute", "edge/r", "parentRefs: [{name: public}], rules: [{backendRefs: [{name: cart, namespace: shop, port: 80}]}]")
	subsets := resource("DestinationRule", "shop/d", "host: cart, subsets: [{name: v1}]")
	meshtest.Cases{
		"served":                  {Input: base + meshtest.Route},
		"Gateway unseen":          {Input: meshtest.Route},
		"a misspelt Gateway":      {Input: edit("/edge", "/egde"), Want: `warning * "edge"`},
		"whole: no namespace":     {Input: edit("istio-system/edge", "edge"), Want: "error * has Gateway istio-system/edge"},
		"by host":                 {Input: edit("istio-system/edge", "edge.istio-system.svc.cluster.local")},
		"a host not offered":      {Input: edit("example.com", "example.org"), Want: "error * *.example.com"},
		"also for sidecars":       {Input: edit("shop.example.com], gateways: [", "cart], gateways: [mesh, ")},
		"a variable":              {Input: edit("shop.example.com", "'${HOST}'")},
		"a plugin's placeholder":  {Input: edit("shop.example.com", "'<path:secret/data/shop#host>'")},
		"not exported by default": {Input: edit("hosts:", "hosts:") + meshtest.Config("defaultVirtualServiceExportTo: [.]"), Want: "exportTo"},
		"exported all the same":   {Input: edit("hosts:", "exportTo: ['*'], hosts:") + meshtest.Config("defaultVirtualServiceExportTo: [.]")},
		"not exported":            {Input: edit("hosts:", "exportTo: [.], hosts:"), Want: "exportTo"},
		"a misspelt Service":      {Input: edit("host: cart", "host: crat"), Want: "cart.shop.svc.cluster.local"},
		"a short host":            {Input: edit("host: cart", "host: cart.shop"), Want: "cart.shop.svc.cluster.local"},
		"Service unseen":          {Input: edit("host: cart", "host: ledger")},
		"the pod's port":          {Input: edit("host: cart", "host: cart, port: {number: 9090}"), Want: "it has 80"},
		"a subset":                {Input: subsets + edit("host: cart", "host: cart, subset: v1")},
		"another subset":          {Input: subsets + edit("host: cart", "host: cart, subset: v2"), Want: "it has v1"},
		"rule unseen":             {Input: edit("host: cart", "host: cart, subset: v2")},
		"an HTTPRoute":            {Input: public + httpRoute("edge/r", "name: public, sectionName: web", "a.example.com")},
		"a section":               {Input: public + httpRoute("edge/r", "name: public, sectionName: http", "a.example.com"), Want: "error * it has web"},
		"not allowed":             {Input: public + httpRoute("shop/r", "name: public, namespace: edge", "a.example.com"), Want: "allowedRoutes"},
		"no grant":                {Input: toShop + referenceGrant("GRPCRoute", "Service"), Want: "warning * no ReferenceGrant in shop"},
		"granted":                 {Input: toShop + referenceGrant("HTTPRoute", "Service")},
		"partial: no grant":       {Input: toShop},
		"the other API":           {Input: meshtest.Ingress + httpRoute("istio-system/r", "name: edge", "a.example.com"), Want: "cannot attach"},
		"another controller":      {Input: strings.Replace(public, "istio", "cilium", 1) + httpRoute("edge/r", "name: public", "a.example.org")},
	}.Run(t, Check)
}

func TestCertificates(t *testing.T) {
	server := func(id, host, certificate string) string {
		return istioGateway(id, "istio: ingressgateway",
			"{port: {number: 443, name: https, protocol: HTTPS}, hosts: ["+host+"], tls: {mode: SIMPLE, credentialName: "+certificate+"}}")
	}
	shop := server("shop/a", "shop.example.com", "wildcard")
	listener := func(ref string) string {
		return resource("APIGateway", "edge/public",
			"gatewayClassName: istio, listeners: [{name: a, port: 443, protocol: HTTPS, tls: {certificateRefs: [{name: wildcard, "+ref+"}]}}]")
	}
	certificate := func(id string) string { return resource("Certificate", id, "secretName: wildcard") }
	meshtest.Cases{
		"shared":          {Input: shop + server("shop/b", "docs.example.com", "wildcard"), Want: "gateway-certificate-shared * docs.example.com"},
		"one each":        {Input: shop + server("shop/b", "docs.example.com", "docs")},
		"with the pods":   {Input: meshtest.IngressPods + shop + certificate("istio-system/c") + certificate("shop/c")},
		"with a Gateway":  {Input: meshtest.IngressPods + shop + certificate("shop/c"), Want: "from istio-system * Certificate shop/c"},
		"misspelt":        {Input: meshtest.IngressPods + server("shop/a", "a.example.com", "wildcrad") + certificate("istio-system/c"), Want: `"wildcard"`},
		"a listener's":    {Input: listener("") + certificate("edge/c")},
		"not beside it":   {Input: listener("") + certificate("shop/c"), Want: "from edge * Certificate shop/c"},
		"whole: no grant": {Input: listener("namespace: shop") + certificate("shop/c"), Want: "error * no ReferenceGrant in shop"},
		"granted":         {Input: listener("namespace: shop") + certificate("shop/c") + referenceGrant("Gateway", "Secret")},
		"Secret unseen":   {Input: meshtest.IngressPods + shop},
	}.Run(t, Check)
}

func TestProxyProtocol(t *testing.T) {
	behind := func(annotation string) string {
		return strings.Replace(meshtest.IngressPods, "ingress}\nspec: {type",
			"ingress, annotations: {service.beta.kubernetes.io/aws-load-balancer-"+annotation+"}}\nspec: {type", 1)
	}
	annotated := func(value string) string {
		return strings.Replace(behind("type: nlb"), "{labels:", "{annotations: {proxy.istio.io/config: 'gatewayTopology: {proxyProtocol: "+value+"}'}, labels:", 1)
	}
	reads := meshtest.Config("defaultConfig: {gatewayTopology: {proxyProtocol: {}}}")
	meshtest.Cases{
		"both":                 {Input: behind("proxy-protocol: '*'") + reads},
		"neither":              {Input: behind("type: nlb")},
		"the load balancer":    {Input: behind("target-group-attributes: proxy_protocol_v2.enabled=true"), Want: "starts each connection"},
		"the gateway":          {Input: behind("type: nlb") + reads, Want: "waits for a PROXY header"},
		"a null setting":       {Input: annotated("null")},
		"an annotation":        {Input: annotated("{}"), Want: "waits for a PROXY header"},
		"load balancer unseen": {Input: meshtest.IngressPods + reads},
	}.Run(t, Check)
}
