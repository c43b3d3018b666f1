package matches

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// pods is a workload of a generated mesh, and the ways in which an EnvoyFilter can pick it.
type pods struct {
	namespace, name string
	// attachment is the part of an EnvoyFilter's spec that picks these pods alone.
	attachment string
}

type world struct {
	*rand.Rand
	text strings.Builder
	pods []pods
	// hosts and ports hold every name and number that the manifests use, for near misses.
	hosts []string
	ports []int
}

func pick[T any](w *world, choices ...T) T { return choices[w.IntN(len(choices))] }

func (w *world) add(apiVersion, kind, namespace, name, rest string, args ...any) {
	fmt.Fprintf(&w.text, "---\napiVersion: %s\nkind: %s\nmetadata: {name: %s, namespace: %s}\n%s\n", apiVersion, kind, name, namespace, fmt.Sprintf(rest, args...))
}

const istioAPI, gatewayAPI = "networking.istio.io/v1", "gateway.networking.k8s.io/v1"

func newWorld(seed uint64) *world {
	w := &world{Rand: rand.New(rand.NewPCG(seed, 0)), ports: []int{80, 443, 8080, 8443}}
	for _, labels := range [][2]string{{"shop", "istio-injection: enabled"}, {"bank", "istio-injection: enabled"}, {"plain", ""}, {"edge", ""}} {
		fmt.Fprintf(&w.text, "---\napiVersion: v1\nkind: Namespace\nmetadata: {name: %s, labels: {%s}}\n", labels[0], labels[1])
	}
	w.addApp("shop", "cart")
	w.addApp("shop", "search")
	w.addApp("bank", "ledger")
	w.addApp("plain", "legacy")
	w.add(istioAPI, "ServiceEntry", "shop", "payments", "spec: {hosts: [pay.example.net], resolution: DNS, ports: [{number: 443, name: tls, protocol: TLS}, {number: 80, name: http, protocol: HTTP}]}")
	if w.IntN(3) == 0 {
		w.add(istioAPI, "Sidecar", "bank", "default", "spec: {egress: [{hosts: [./*, istio-system/*]}]}")
	}
	w.addIstioGateway()
	w.addGatewayAPI()
	w.add(gatewayAPI, "Gateway", "plain", "waypoint", "spec: {gatewayClassName: istio-waypoint, listeners: [{name: mesh, port: 15008, protocol: HBONE}]}")
	w.pods = append(w.pods, pods{"plain", "waypoint", "targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: waypoint}]"})
	return w
}

func (w *world) addApp(namespace, name string) {
	w.pods = append(w.pods, pods{namespace, name, fmt.Sprintf("workloadSelector: {labels: {app: %s}}", name)})
	host := name + "." + namespace + ".svc.cluster.local"
	w.hosts = append(w.hosts, name, name+"."+namespace, host)
	first, target, second := pick(w, 80, 8000, 9080), pick(w, 9080, 9090, 3000), pick(w, 5000, 7070, 6379)
	w.ports = append(w.ports, first, target, second)
	w.add("apps/v1", "Deployment", namespace, name, "spec: {selector: {matchLabels: {app: %s}}, template: {metadata: {labels: {app: %[1]s, version: v1}}, "+
		"spec: {containers: [{name: app, image: app, ports: [{name: web, containerPort: %d}]}]}}}", name, target)
	w.add("v1", "Service", namespace, name, "spec: {selector: {app: %s}, ports: [{name: %s, port: %d, targetPort: %s}, {name: %s, port: %d}]}",
		name, pick(w, "http", "http-web", "grpc", "web"), first, pick(w, "web", fmt.Sprint(target)), pick(w, "tcp", "tcp-data", "http-admin", "https"), second)
	w.add(istioAPI, "DestinationRule", namespace, name, "spec: {host: %s, subsets: [{name: %s, labels: {version: v1}}]}", pick(w, name, host), pick(w, "v1", "stable"))
	if w.IntN(2) == 0 || name == "cart" {
		w.add(istioAPI, "VirtualService", namespace, name, "spec: {hosts: [%s], http: %s}", pick(w, name, host), w.routes(name, host))
	}
	if w.IntN(3) == 0 {
		w.add("security.istio.io/v1", "AuthorizationPolicy", namespace, name, "spec: {selector: {matchLabels: {app: %s}}, rules: [{to: [{operation: {methods: [GET]}}]}]}", name)
	}
}

func (w *world) routes(prefix, host string) string {
	to := fmt.Sprintf("route: [{destination: {host: %s, port: {number: 80}}}]", host)
	return fmt.Sprintf("[{name: %s-api, match: [{%suri: {prefix: /api}}], %s}, {%s%s}]",
		prefix, pick(w, "", "name: v2, "), pick(w, to, to, "redirect: {uri: /}"), pick(w, "", "name: "+prefix+"-rest, "), to)
}

func (w *world) addIstioGateway() {
	const name, namespace = "istio-ingressgateway", "istio-system"
	w.pods = append(w.pods, pods{namespace, name, "workloadSelector: {labels: {istio: ingressgateway}}"})
	w.add("apps/v1", "Deployment", namespace, name, "spec: {selector: {matchLabels: {istio: ingressgateway}}, template: {metadata: {labels: {istio: ingressgateway}}, "+
		"spec: {containers: [{name: istio-proxy, image: proxyv2, args: [proxy, router]}]}}}")
	w.add("v1", "Service", namespace, name, "spec: {selector: {istio: ingressgateway}, ports: [{name: http2, port: 80, targetPort: %d}, {name: https, port: 443, targetPort: %d}]}",
		pick(w, 80, 8080, 8080), pick(w, 443, 8443, 8443))
	hosts := []string{"shop.example.com", "www.example.com", "bank.example.com"}
	w.hosts = append(append(w.hosts, hosts...), "*", "*.example.com")
	offered := func() string { return pick(w, "'*'", "'*.example.com'", strings.Join(hosts, ", ")) }
	w.add(istioAPI, "Gateway", namespace, "main", "spec: {selector: {istio: ingressgateway}, servers: [{port: {number: 80, name: http, protocol: HTTP}, hosts: [%s]}, "+
		"{port: {number: 443, name: secure, protocol: HTTPS}, hosts: [%s], tls: {mode: SIMPLE, credentialName: cert}}]}", offered(), offered())
	w.add(istioAPI, "VirtualService", "shop", "storefront", "spec: {hosts: [%s], gateways: [istio-system/main], http: %s}",
		pick(w, hosts[0], hosts[0]+", "+hosts[1]), w.routes("store", "cart.shop.svc.cluster.local"))
	w.add(istioAPI, "VirtualService", "bank", "accounts", "spec: {hosts: [%s], gateways: [istio-system/main], http: %s}", hosts[2], w.routes("accounts", "ledger.bank.svc.cluster.local"))
}

func (w *world) addGatewayAPI() {
	w.pods = append(w.pods, pods{"edge", "public", pick(w,
		"workloadSelector: {labels: {gateway.networking.k8s.io/gateway-name: public}}", "targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: public}]")})
	w.hosts = append(w.hosts, "api.example.org", "docs.example.org")
	const all = "allowedRoutes: {namespaces: {from: All}}"
	w.add(gatewayAPI, "Gateway", "edge", "public", "spec: {gatewayClassName: istio, listeners: [{name: web, port: 80, protocol: HTTP, %s%s}, {name: alt, port: 8000, protocol: HTTP, %[2]s}]}",
		pick(w, "", "hostname: '*.example.org', "), all)
	w.add(gatewayAPI, "HTTPRoute", "shop", "api", "spec: {parentRefs: [{name: public, namespace: edge}], hostnames: [%s], "+
		"rules: [{%smatches: [{path: {type: PathPrefix, value: /a}}], backendRefs: [{name: cart, port: 80}]}, {matches: [{path: {type: PathPrefix, value: /b}}], filters: [{type: RequestRedirect, requestRedirect: {scheme: https}}]}]}",
		pick(w, "api.example.org", "api.example.org, docs.example.org"), pick(w, "", "name: first, "))
}
