package diff

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
)

// A template has fields such as <a|b|c>. A mesh takes one value of each, and a change takes another value of one.
// Of a field such as <!a|b> a mesh takes the first, since the others switch a whole resource off.
var field = regexp.MustCompile(`<([^<>]*)>`)

const (
	issuer     = "https://id.example.com"
	authServer = "sso.auth.svc.cluster.local"
	web        = "web.shop.svc.cluster.local"
)

func resource(apiVersion, kind, namespace, name, spec string) string {
	return fmt.Sprintf("---\napiVersion: %s\nkind: %s\nmetadata: {name: %s, namespace: %s}\nspec: {%s}\n", apiVersion, kind, name, namespace, spec)
}

func service(namespace, name string) string {
	return resource("v1", "Service", namespace, name, "selector: {app: "+name+"}, ports: [{name: http, port: 80, targetPort: 8080}]")
}

// proxy is one kind of proxy, and how resources attach to it.
type proxy struct {
	name, workload        string
	manifests, attachment string
	// labels selects it for an EnvoyFilter, or is "" if it takes none.
	labels   string
	hosts    []string
	hasPeers bool
}

const meshConfig = `apiVersion: v1
kind: ConfigMap
metadata: {name: istio, namespace: istio-system}
data:
  mesh: |
    extensionProviders:
    - name: sso
      envoyExtAuthzHttp: {service: ` + authServer + `, port: 80, failOpen: <false|true>, statusOnError: "<403|503>",
        includeRequestHeadersInCheck: [<cookie|x-team|x-user, x-team>], headersToUpstreamOnAllow: [<x-user|x-other|x-*>],
        headersToDownstreamOnDeny: [<x-user|x-other>], pathPrefix: "<|/check>"}
`

func to(host string) string {
	return "destination: {host: " + host + ".shop.svc.cluster.local, port: {number: 80}}"
}

var istioRoutes = `http: [
  {name: <first|one>, match: [{uri: <{prefix: /a}|{prefix: /a/}|{exact: /a}|{regex: '/api/v[0-9]'}|{regex: '/api/v[0-9]+'}>, ignoreUriCase: <false|true>}],
   route: [{` + to("<web|cart>") + `}], headers: {request: <{}|{remove: [x-user]}|{set: {x-user: edge}}>, response: <{}|{remove: [x-user]}|{add: {x-a: b}}>}},
  {name: second, match: [{uri: {prefix: </ad|/admin|/>}, <headers: {x-team: {exact: ops}}|headers: {x-team: {prefix: ops}}|withoutHeaders: {x-team: {exact: ops}}|method: {exact: POST}|queryParams: {q: {exact: '1'}}>}],
   route: [{` + to("cart") + `}]<|, rewrite: {uri: /new}|, rewrite: {authority: cart}|, fault: {abort: {httpStatus: 418, percentage: {value: 100}}}>},
  {name: old, match: [{uri: {<exact|prefix>: /x}}], <redirect: {uri: /a}|redirect: {uri: /a, redirectCode: 302}|redirect: {authority: b.example.com}|directResponse: {status: 410}>},
  {name: rest, route: [{` + to("web") + `}], corsPolicy: {allowOrigins: [<{exact: 'https://a.example'}|{prefix: 'https://a.example'}|{regex: 'https://.*[.]example'}>],
   allowMethods: [<POST|PUT>], allowCredentials: <false|true>}}]`

const gatewayAPIRoutes = `rules: [
  {matches: [{path: <{type: PathPrefix, value: /a}|{type: Exact, value: /a}|{type: PathPrefix, value: /api}|{type: RegularExpression, value: '/api/v[0-9]'}>}],
   backendRefs: [{name: <web|cart>, port: 80}],
   filters: [<|{type: RequestHeaderModifier, requestHeaderModifier: {remove: [x-user]}}|{type: ResponseHeaderModifier, responseHeaderModifier: {set: [{name: x-user, value: b}]}}|{type: URLRewrite, urlRewrite: {hostname: cart}}>]},
  {matches: [{path: {type: PathPrefix, value: </admin|/a/b>}, <headers: [{name: x-team, value: ops}]|headers: [{name: x-team, value: dev}]|method: POST|queryParams: [{name: q, value: '1'}]>}],
   backendRefs: [{name: cart, port: 80}]},
  {matches: [{path: {type: <Exact|PathPrefix>, value: /x}}],
   filters: [{type: RequestRedirect, requestRedirect: {<statusCode: 301|scheme: https|hostname: b.example.com|path: {type: ReplaceFullPath, replaceFullPath: /a}>}}]},
  {backendRefs: [{name: web, port: <!80|81>}]}]`

const gatewayAPI = "gateway.networking.k8s.io/v1"

var proxies = []proxy{
	{
		name: "Istio gateway", workload: "shop/edge", attachment: "selector: {matchLabels: {app: <!edge|other>}}",
		labels: "app: edge", hosts: []string{"a.example.com", "b.example.com"},
		manifests: resource("apps/v1", "Deployment", "shop", "edge",
			"template: {metadata: {labels: {app: edge}}, spec: {containers: [{name: istio-proxy, args: [proxy, router]}]}}") + service("shop", "edge") +
			resource("networking.istio.io/v1", "Gateway", "shop", "edge",
				"selector: {app: edge}, servers: [{port: {number: 80, name: http, protocol: HTTP}, hosts: [<'*.example.com'|'*'|a.example.com>]}]") +
			resource("networking.istio.io/v1", "VirtualService", "shop", "shop", "hosts: [<'*.example.com'|a.example.com|a.example.com, b.example.com>], gateways: [edge], "+istioRoutes),
	},
	{
		name: "Gateway API gateway", workload: "shop/edge-istio", hosts: []string{"a.example.com", "b.example.com"},
		attachment: "targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: <!edge|other>}]",
		labels:     "gateway.networking.k8s.io/gateway-name: edge",
		manifests: resource(gatewayAPI, "Gateway", "shop", "edge", "gatewayClassName: istio, listeners: [{name: http, port: 80, protocol: HTTP}]") +
			resource(gatewayAPI, "HTTPRoute", "shop", "shop", "parentRefs: [{name: edge}], hostnames: [<'*.example.com'|a.example.com>], "+gatewayAPIRoutes),
	},
	{
		name: "sidecar", workload: "shop/web", attachment: "selector: {matchLabels: {app: <!web|other>}}",
		labels: "app: web", hosts: []string{web}, hasPeers: true,
		manifests: resource("apps/v1", "Deployment", "shop", "web",
			"template: {metadata: {labels: {app: web, sidecar.istio.io/inject: 'true'}}, spec: {containers: [{name: app, image: app}]}}") +
			resource("security.istio.io/v1", "PeerAuthentication", "shop", "default", "mtls: {mode: <PERMISSIVE|STRICT>}") +
			resource("networking.istio.io/v1", "VirtualService", "shop", "shop", "hosts: ["+web+"], "+istioRoutes),
	},
	{
		name: "waypoint", workload: "shop/waypoint", attachment: "targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: <!waypoint|other>}]",
		hosts: []string{web}, hasPeers: true,
		manifests: "---\n{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {istio.io/dataplane-mode: ambient, istio.io/use-waypoint: waypoint}}}\n" +
			resource(gatewayAPI, "Gateway", "shop", "waypoint", "gatewayClassName: istio-waypoint, listeners: [{name: mesh, port: 15008, protocol: HBONE}]") +
			resource("networking.istio.io/v1", "VirtualService", "shop", "shop", "hosts: ["+web+"], "+istioRoutes),
	},
}

const script = `function envoy_on_request(h)
  local path, team = h:headers():get(":path"), h:headers():get("<x-team|x-user>")
  if path:find("^</a/b|/admin|/x>") and team <~=|==> "<ops|dev>" then h:respond({[":status"] = "<403|401>"}, "") end
  <|h:headers():remove("x-user")>
end
function envoy_on_response(h)
  local status = h:headers():get(":status")
  if <status == "404"|status == "500"|status:find("^5")> then h:headers():replace("<x-failed|x-user>", "yes") end
end`

// envoyFilter puts a header mutation somewhere in the chain, and switches a filter off for the routes that forward.
func (p proxy) envoyFilter() string {
	const types = "type.googleapis.com/envoy."
	if p.labels == "" {
		return ""
	}
	return resource("networking.istio.io/v1alpha3", "EnvoyFilter", "shop", "<own|mine>", "workloadSelector: {labels: {"+p.labels+`}}, configPatches: [
  {applyTo: HTTP_FILTER, match: {listener: {filterChain: {filter: {name: envoy.filters.network.http_connection_manager,
    subFilter: {name: envoy.filters.http.<router|cors|rbac>}}}}},
   patch: {operation: INSERT_BEFORE, value: {name: strip, typed_config: {'@type': `+types+`extensions.filters.http.header_mutation.v3.HeaderMutation,
    mutations: {request_mutations: [{remove: <x-other|x-user|x-team>}]}}}}},
  {applyTo: HTTP_ROUTE, match: {routeConfiguration: {vhost: {route: {action: <ROUTE|REDIRECT>}}}},
   patch: {operation: MERGE, value: {typed_per_filter_config: {<strip|none|envoy.filters.http.ext_authz>: {
    '@type': `+types+`config.route.v3.FilterConfig, is_optional: true, disabled: true}}}}}]`)
}

func (p proxy) template() string {
	policy := func(kind, name, spec string) string {
		return resource("security.istio.io/v1", kind, "shop", name, p.attachment+", "+spec)
	}
	peers := "{remoteIpBlocks: [<10.0.0.0/8|10.1.0.0/16|10.1.2.3>]}"
	if p.hasPeers {
		peers = "<{principals: [cluster.local/ns/shop/sa/cart]}|{principals: ['*']}|{namespaces: [shop]}|{namespaces: [shop, dev]}|" +
			"{namespaces: [shop], notPrincipals: ['*/sa/batch']}|{notNamespaces: [dev]}>"
	}
	return meshConfig + p.manifests + service("shop", "web") + service("shop", "cart") + service("auth", "sso") + p.envoyFilter() +
		policy("RequestAuthentication", "jwt", "jwtRules: [{issuer: '<"+issuer+"|"+issuer+"|https://other.example.com>', jwksUri: '"+issuer+"/keys', "+
			"audiences: [<shop||shop, cart>], forwardOriginalToken: <false|true>, outputClaimToHeaders: [<|{header: x-user, claim: sub}>]"+
			"<!|, fromHeaders: [{name: x-token}]|, outputPayloadToHeader: x-other>}]") +
		policy("AuthorizationPolicy", "<deny|block>", `action: <!DENY|AUDIT|ALLOW>, rules: [
  {to: [{operation: {paths: [</admin*|/admin|/admin/*|'*.css'|'/api/{*}'>], <methods|notMethods>: [<POST|GET|GET, POST|POST, GET>]}}]},
  {from: [{source: {<notIpBlocks|notRemoteIpBlocks|ipBlocks>: [<10.0.0.0/8|10.1.0.0/16>]}}], to: [{operation: {paths: [</ab|/a/*>]}}]}]`) +
		policy("AuthorizationPolicy", "allow", `rules: [
  {to: [{operation: {paths: [</a*|/a|/a/*, /x.css|/>], methods: [<GET|GET, POST|GET, OPTIONS>]<|, hosts: [a.example.com]|, notHosts: ['b.*']|, ports: ['80']>}}]},
  {from: [{source: {requestPrincipals: [<'*'|'`+issuer+`/*'|'`+issuer+`/ada'>]}}],
   when: [{key: '<request.auth.claims[groups]|request.auth.claims[sub]|request.auth.audiences>', <values|notValues>: [<staff|'st*'|staff, guest|ada>]}]},
  {from: [{source: `+peers+`}], when: [{key: 'request.headers[x-team]', values: [<ops|'ops*'|'*'>]}]}]`) +
		policy("AuthorizationPolicy", "login", "action: <CUSTOM, provider: {name: sso}|CUSTOM, provider: {name: sso}|AUDIT>, "+
			"rules: [{to: [{operation: {<notPaths|paths>: [</a/*|/a|/a*, /x.css>]}}]}]") +
		resource("extensions.istio.io/v1alpha1", "TrafficExtension", "shop", "script",
			fmt.Sprintf("%s, phase: <AUTHN|STATS>, lua: {inlineCode: %q}", p.attachment, script))
}

// change is a mesh with another value in one field.
type change struct{ mesh, what string }

// seededMesh returns a mesh, and some changes of it.
func seededMesh(seed uint64, count int) (p proxy, mesh string, changes []change) {
	random := rand.New(rand.NewPCG(seed, 29))
	p = proxies[seed%uint64(len(proxies))]
	template := p.template()
	var choices [][]string
	var values []string
	for _, found := range field.FindAllStringSubmatch(template, -1) {
		text, takesFirst := strings.CutPrefix(found[1], "!")
		choice, at := strings.Split(text, "|"), 0
		if !takesFirst {
			at = random.IntN(len(choice))
		}
		choices, values = append(choices, choice), append(values, choice[at])
	}
	fill := func(changed int, value string) string {
		at := -1
		return field.ReplaceAllStringFunc(template, func(string) string {
			if at++; at == changed {
				return value
			}
			return values[at]
		})
	}
	for _, at := range random.Perm(len(values))[:count] {
		others := slices.DeleteFunc(slices.Clone(choices[at]), func(value string) bool { return value == values[at] })
		value := others[random.IntN(len(others))]
		changes = append(changes, change{fill(at, value), fmt.Sprintf("%q to %q, of %q", values[at], value, choices[at])})
	}
	return p, fill(-1, ""), changes
}

// drawnCases draws requests from all that the templates name, and from what lies near it. It knows nothing of the change.
func drawnCases(p proxy, seed uint64, count int) []string {
	random := rand.New(rand.NewPCG(seed, 1))
	pick := func(values ...string) string { return values[random.IntN(len(values))] }
	cases := make([]string, count)
	for i := range cases {
		headers := pick("", "", "x-team: ops, ", "x-team: ops, ", "x-team: opsx, ", "x-team: dev, ") + pick("", "x-user: ops, ", "x-user: dev, ") +
			pick("", "", "x-other: a, ") + pick("", "", "cookie: a=b, ") +
			pick("", "", "origin: 'https://a.example', ", "origin: 'https://a.example.org', ", "origin: 'https://b.example', ")
		method := pick("GET", "GET", "GET", "POST", "POST", "PUT", "OPTIONS")
		if method == "OPTIONS" {
			headers += "access-control-request-method: POST"
		}
		path := pick("/", "/a", "/A", "/a/", "/a/b", "/ab", "/ad", "/admin", "/admin/x", "/api/v1", "/api/v22", "/x.css", "/x", "/x/y")
		request := fmt.Sprintf("url: 'http://%s%s%s', method: %s, headers: {%s}, from: %s", pick(p.hosts...), path, pick("", "", "?q=1"),
			method, headers, pick("203.0.113.1", "10.1.2.3", "10.1.9.9", "10.9.9.9"))
		if random.IntN(3) > 0 {
			request += fmt.Sprintf(", jwt: {%sforged: %t, claims: {iss: '%s', aud: %s, sub: %s, groups: %s}}",
				pick("", "", "", "", "", "header: x-token, "), random.IntN(10) == 0,
				pick(issuer, issuer, "https://other.example.com"), pick("shop", "shop", "shop", "cart", "staff"), pick("ada", "staff", "bob"),
				pick("[staff]", "[guest]", "[student]", "[ada, staff]"))
		}
		if p.name == "sidecar" && random.IntN(4) == 0 {
			request += ", outbound: true"
		} else if peer := pick("", "shop/sa/cart", "shop/sa/batch", "dev/sa/cart", "ops/sa/shell"); p.hasPeers && peer != "" {
			request += ", principal: cluster.local/ns/" + peer
		}
		const sent = "headers: {x-user: sso, x-other: sso, x-more: sso}"
		cases[i] = fmt.Sprintf("{request: {%s}, stubs: [{host: %s, response: {%s}}, {host: %s, response: {status: %s, headers: {x-user: web}}}]}",
			request, authServer, pick("", "", sent, sent, "status: 403, "+sent, "reset: true"), web, pick("200", "200", "404", "500", "503"))
	}
	return cases
}
