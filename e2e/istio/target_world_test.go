package istio

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"strconv"
	"strings"

	networking "istio.io/api/networking/v1alpha3"

	"meshpatch.dev/meshpatch/internal/testing/proxymodel"
)

type (
	configPatch = networking.EnvoyFilter_EnvoyConfigObjectPatch
	configMatch = networking.EnvoyFilter_EnvoyConfigObjectMatch
)

// worldPolicies makes Istio generate its ext_authz, jwt_authn and rbac filters, on which patches anchor.
const worldPolicies = `apiVersion: security.istio.io/v1
kind: RequestAuthentication
metadata: {name: world}
spec: {jwtRules: [{issuer: example.com}]}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: world-allow}
spec: {rules: [{}]}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: world-custom}
spec: {action: CUSTOM, provider: {name: world}, rules: [{}]}
---
`

const worldMesh = `defaultProviders: {metrics: [prometheus]}
extensionProviders: [{name: world, envoyExtAuthzGrpc: {service: login.auth.svc.cluster.local, port: 80}}]`

const worldRoutes = `apiVersion: networking.istio.io/v1
kind: Gateway
metadata: {name: {gateway}, namespace: {gatewayNamespace}}
spec: {servers: [{hosts: ["{host}"], port: {name: {portName}, number: {port}, protocol: {protocol}}, tls: {tls}}]}
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: world}
spec: {hosts: ["{service}"], ports: [{name: main, number: {port}, protocol: {protocol}}], resolution: STATIC, endpoints: [{address: 192.0.2.1}]}
---
apiVersion: v1
kind: Service
metadata: {name: world}
spec: {selector: {` + judged + `: "yes"}, ports: [{name: main, port: {port}, appProtocol: {protocol}}]}
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: world}
spec:
  hosts: ["{host}"]
  gateways: [{gatewayNamespace}/{gateway}{mesh}]
  http: [{name: other, match: [{uri: {prefix: /other}}], route: &route [{destination: {host: "{service}"}}]}, {name: "{route}", {action}}]
  tcp: [{route: *route}]
`

var portInName = regexp.MustCompile(`[.:|_](\d+)$`)

// namesShortHost reports a virtual host such as shop:80, which Istio would give a longer name.
func namesShortHost(match *configMatch) bool {
	host, _, hasPort := strings.Cut(match.GetRouteConfiguration().GetVhost().GetName(), ":")
	return hasPort && !strings.ContainsAny(host, ".*")
}

// worldFor makes up a workload with the port, host and route that a patch's match names.
func worldFor(object proxymodel.EnvoyFilter, match *configMatch, others []proxymodel.EnvoyFilter) (string, proxySpec) {
	proxy := proxySpec{
		Gateway: match.GetContext() == networking.EnvoyFilter_GATEWAY, Namespace: cmp.Or(object.Namespace, "default"),
		Labels: map[string]string{}, Mesh: worldMesh,
	}
	for _, each := range append(others[:len(others):len(others)], object) {
		maps.Copy(proxy.Labels, each.Spec.GetWorkloadSelector().GetLabels())
	}
	chain, table := match.GetListener().GetFilterChain(), match.GetRouteConfiguration()
	named := 0
	if found := portInName.FindStringSubmatch(table.GetName() + " " + table.GetVhost().GetName()); found != nil {
		named, _ = strconv.Atoi(found[1])
	}
	port := cmp.Or(match.GetListener().GetPortNumber(), chain.GetDestinationPort(), table.GetPortNumber(), uint32(named), 8080)
	host, _, hasPort := strings.Cut(table.GetVhost().GetName(), ":")
	if !hasPort || namesShortHost(match) {
		host = cmp.Or(table.GetVhost().GetDomainName(), chain.GetSni(), "app.example.com")
	}
	service, mesh := host, ", mesh"
	if strings.Contains(host, "*") {
		service, mesh = "app.example.com", ""
	}
	protocol, tls := "HTTP", "null"
	switch {
	case proxy.Gateway && chain.GetSni()+table.GetGateway()+table.GetPortName() != "":
		protocol, tls = "HTTPS", "{mode: SIMPLE, credentialName: world}"
	case strings.HasSuffix(chain.GetFilter().GetName(), "tcp_proxy"):
		protocol = "TCP"
	}
	action := map[networking.EnvoyFilter_RouteConfigurationMatch_RouteMatch_Action]string{
		networking.EnvoyFilter_RouteConfigurationMatch_RouteMatch_REDIRECT:        "redirect: {uri: /other}",
		networking.EnvoyFilter_RouteConfigurationMatch_RouteMatch_DIRECT_RESPONSE: "directResponse: {status: 200}",
	}[table.GetVhost().GetRoute().GetAction()]
	gatewayNamespace, gateway, _ := strings.Cut(cmp.Or(table.GetGateway(), proxy.Namespace+"/world"), "/")
	routes := strings.NewReplacer(
		"{gateway}", gateway, "{gatewayNamespace}", gatewayNamespace, "{host}", host, "{service}", service, "{mesh}", mesh,
		"{port}", fmt.Sprint(port), "{portName}", cmp.Or(table.GetPortName(), "main"), "{protocol}", protocol, "{tls}", tls,
		"{route}", cmp.Or(table.GetVhost().GetRoute().GetName(), "main"), "{action}", cmp.Or(action, "route: *route"),
	).Replace(worldRoutes)
	return worldPolicies + routes, proxy
}
