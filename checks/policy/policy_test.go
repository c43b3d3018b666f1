package policy

import (
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/testing/meshtest"
)

const onCart, onIngress = meshtest.OnCart, meshtest.OnIngress

var (
	resource = meshtest.Resource
	cart     = meshtest.Cart
	ingress  = meshtest.Ingress + meshtest.Route
)

func authz(spec string) string { return resource("AuthorizationPolicy", "shop/p", spec) }
func atGateway(spec string) string {
	return resource("AuthorizationPolicy", "istio-system/g", onIngress+spec)
}
func from(source string) string  { return "rules: [{from: [{source: {" + source + "}}]}]" }
func to(operation string) string { return "rules: [{to: [{operation: {" + operation + "}}]}]" }
func deny(rules string) string   { return "action: DENY, " + rules }
func custom(name string) string  { return "action: CUSTOM, provider: {name: " + name + "}, rules: [{}]" }

func when(key, values string) string {
	return "rules: [{when: [{key: '" + key + "', values: [" + values + "]}]}]"
}

func tokens(id, selector, fields string) string {
	return resource("RequestAuthentication", id, selector+"jwtRules: [{issuer: 'https://id.example.com', "+fields+"}]")
}

func provider(fields string) string {
	return meshtest.Config("extensionProviders: [{name: login, envoyExtAuthzHttp: {" + fields + "}}]")
}

func target(group, kind, name string) string {
	return "targetRefs: [{group: '" + group + "', kind: " + kind + ", name: " + name + "}], rules: [{}]"
}

func TestAttachment(t *testing.T) {
	const api = "gateway.networking.k8s.io"
	typo := authz("selector: {matchLabels: {app: crat}}, " + deny("rules: [{}]"))
	public := resource("APIGateway", "shop/public", "gatewayClassName: istio, listeners: [{name: http, port: 80, protocol: HTTP}]")
	plain := meshtest.Namespace("shop", "") + meshtest.CartPods
	peer := func(id, mode string) string {
		return resource("PeerAuthentication", id, onCart+"mtls: {mode: "+mode+"}")
	}
	meshtest.Cases{
		"attached":            {Input: cart + authz(onCart+"rules: [{}]")},
		"pods unseen":         {Input: typo},
		"misspelt":            {Input: cart + typo, Want: "warning policy-unattached * app=cart"},
		"whole: misspelt":     {Input: cart + typo, Want: "error policy-unattached * app=cart"},
		"whole: unrelated":    {Input: cart + authz("selector: {matchLabels: {app: ledger}}"), Want: "error policy-unattached"},
		"partial: unrelated":  {Input: cart + authz("selector: {matchLabels: {app: ledger}}")},
		"another namespace":   {Input: cart + resource("AuthorizationPolicy", "bank/p", onCart), Want: "move it to shop"},
		"no sidecar":          {Input: plain + authz(onCart), Want: "does not turn injection on"},
		"ambient":             {Input: meshtest.Namespace("shop", "istio.io/dataplane-mode: ambient") + meshtest.CartPods + authz(onCart)},
		"a Gateway":           {Input: public + authz(target(api, "Gateway", "public"))},
		"a misspelt Gateway":  {Input: public + authz(target(api, "Gateway", "pubilc")), Want: `"public"`},
		"Istio's Gateway":     {Input: public + authz(target("networking.istio.io", "Gateway", "public")), Want: "error * write the group"},
		"a Deployment":        {Input: cart + authz(target("apps", "Deployment", "cart")), Want: "error * never attaches"},
		"a sidecar's Service": {Input: cart + authz(target("", "Service", "cart")), Want: "error * only a waypoint"},
		"tokens":              {Input: cart + tokens("shop/r", "selector: {matchLabels: {name: cart}}, ", ""), Want: "policy-unattached"},
		"mTLS from the root":  {Input: cart + peer("istio-system/p", "STRICT"), Want: "root namespace"},
		"STRICT, no sidecar":  {Input: plain + peer("shop/p", "STRICT"), Want: "no sidecar"},
		"nothing to enforce":  {Input: plain + peer("shop/p", "PERMISSIVE")},
	}.Run(t, Check)
}

func TestValuesThatNobodyHas(t *testing.T) {
	on := func(rules string) string { return cart + authz(onCart+rules) }
	verified := tokens("shop/r", onCart, "audiences: [storefront]")
	foreign := on(from("principals: [old.example/ns/shop/sa/cart]")) + resource("Deployment", "istio-system/istiod",
		"template: {metadata: {labels: {app: istiod}}, spec: {containers: [{name: discovery, image: pilot, args: [discovery]}]}}")
	meshtest.Cases{
		"a principal":            {Input: on(from("principals: [cluster.local/ns/shop/sa/cart, '*/sa/cart', 'cluster.local/ns/bank/*']"))},
		"another issuer's ID":    {Input: on(from("principals: [example.org/billing/api]"))},
		"with spiffe://":         {Input: on(from("principals: ['spiffe://cluster.local/ns/shop/sa/cart']")), Want: "error * shop/cart denies every request"},
		"an account alone":       {Input: on(deny(from("principals: [cart]"))), Want: "error * get through"},
		"one of two":             {Input: on(from("principals: [cart, cluster.local/ns/shop/sa/cart]")), Want: "get 403"},
		"an inner wildcard":      {Input: on(deny(to("paths: ['/api/*/admin']"))), Want: "{*}"},
		"a template":             {Input: on(deny(to("paths: ['/api/{*}/admin']")))},
		"covered by a sibling":   {Input: on(deny(to("notPaths: ['/dex/*', '/dex/**']")))},
		"no slash":               {Input: on(deny(to("paths: ['admin/*']"))), Want: "starts with a slash"},
		"a query":                {Input: on(deny(to("paths: ['/a?b=c']"))), Want: "query"},
		"a method":               {Input: on(deny(to("methods: [post]"))), Want: `"POST"`},
		"a URL as a host":        {Input: on(to("hosts: ['https://shop.example.com']")), Want: "no scheme"},
		"the Service's port":     {Input: on(deny(to("ports: ['80']"))), Want: `error * get through * "9090"`},
		"under ztunnel":          {Input: strings.Replace(on(deny(to("ports: ['80']"))), "istio-injection: enabled", "istio.io/dataplane-mode: ambient", 1), Want: `"9090"`},
		"an unnamed port too":    {Input: strings.Replace(on(deny(to("ports: ['80']"))), "{name: a}", "{name: a, ports: [{containerPort: 80}, {containerPort: 9090}]}", 1)},
		"both ports":             {Input: on(deny(to("ports: ['80', '9090']")))},
		"no address":             {Input: on(from("ipBlocks: [10.0.0/8]")), Want: "CIDR"},
		"an unknown key":         {Input: on(deny(when("request.header[a]", "b"))), Want: "skips a rule"},
		"DENY without rules":     {Input: on("action: DENY"), Want: "rules: [{}]"},
		"allow nothing":          {Input: on("")},
		"a variable":             {Input: on(from("principals: ['${CALLER}']"))},
		"a plugin's placeholder": {Input: on(to("hosts: ['<path:secret/data/shop#host>']"))},
		"a namespace":            {Input: on(from("namespaces: [shpo]")), Want: `warning * "shop"`},
		"another namespace":      {Input: on(from("namespaces: [bank]"))},
		"an account":             {Input: on(from("principals: [cluster.local/ns/shop/sa/cart-sa]")), Want: `"cart"`},
		"a trust domain":         {Input: on(from("principals: [cluster.locl/ns/shop/sa/cart]")), Want: `"cluster.local"`},
		"both in one source":     {Input: on(from("namespaces: [bank], principals: [cluster.local/ns/shop/sa/cart]")), Want: "error * two items"},
		"both fit":               {Input: on(from("namespaces: [bank, shop], principals: [cluster.local/ns/shop/sa/cart]"))},
		"a foreign domain":       {Input: foreign + meshtest.Config("a: b"), Want: "warning * trustDomainAliases"},
		"an alias":               {Input: foreign + meshtest.Config("trustDomainAliases: [old.example]")},
		"mTLS is off": {
			Input: on(from("namespaces: [shop]")) + resource("PeerAuthentication", "shop/off", "mtls: {mode: DISABLE}"), Want: "turns mTLS off",
		},
		"a gateway's callers":  {Input: ingress + atGateway(from("namespaces: [shop]")), Want: "MUTUAL"},
		"a token":              {Input: verified + on(from("requestPrincipals: ['https://id.example.com/*']"))},
		"verified elsewhere":   {Input: tokens("istio-system/r", onIngress, "") + on(from("requestPrincipals: ['*']")), Want: "warning * no RequestAuth"},
		"whole: no verifier":   {Input: on(deny(from("notRequestPrincipals: ['*']"))), Want: "error * denies every request"},
		"partial: no verifier": {Input: on(from("requestPrincipals: ['*']"))},
		"verifier unseen":      {Input: authz(onCart + from("requestPrincipals: ['*']"))},
		"an issuer":            {Input: verified + on(from("requestPrincipals: ['http://id.example.com/*']")), Want: "error * https://id.example.com"},
		"no subject":           {Input: verified + on(from("requestPrincipals: ['https://id.example.com']")), Want: "ISSUER/SUBJECT"},
		"a last slash":         {Input: verified + on(when("request.auth.claims[iss]", "'https://id.example.com/'")), Want: "error * no issuer"},
		"an audience":          {Input: verified + on(when("request.auth.audiences", "storefornt")), Want: `"storefront"`},
		"a nested claim":       {Input: verified + on(when("request.auth.claims[realm_access.roles]", "a")), Want: "[realm_access][roles]"},
		"a token under CUSTOM": {Input: verified + on("action: CUSTOM, provider: {name: a}, "+from("requestPrincipals: ['*']")), Want: "before any token"},
	}.Run(t, Check)
}

func TestProviders(t *testing.T) {
	login := authz(onCart + custom("login"))
	rival := resource("AuthorizationPolicy", "shop/q", custom("keys"))
	server := resource("Service", "auth/login", "ports: [{name: http, port: 4180}]")
	const address = "service: login.auth.svc.cluster.local, port: 4180"
	grpc := strings.Replace(provider(address), "AuthzHttp", "AuthzGrpc", 1)
	flag := resource("Deployment", "istio-system/istiod", "template: {metadata: {labels: {app: istiod}}, spec: {containers: "+
		"[{name: discovery, image: pilot, args: [discovery], env: [{name: "+severalProviders+", value: 'true'}]}]}}")
	telemetry := func(name string) string {
		return resource("Telemetry", "shop/t", "accessLogging: [{providers: [{name: "+name+"}]}]")
	}
	meshtest.Cases{
		"config unseen": {Input: login},
		"present":       {Input: cart + login + server + provider(address)},
		"misspelt": {
			Input: login + meshtest.Config("extensionProviders: [{name: log-in, envoyExtAuthzHttp: {}}]"), Want: `provider-missing * denied * "log-in"`,
		},
		"another kind":       {Input: login + meshtest.Config("extensionProviders: [{name: login, zipkin: {}}]"), Want: "envoyExtAuthzHttp"},
		"1.22: an operator":  {Input: login + "---\n{apiVersion: install.istio.io/v1alpha1, kind: IstioOperator, metadata: {name: o}}", Want: "provider-unlisted"},
		"built in":           {Input: telemetry("envoy") + meshtest.Config("a: b")},
		"for telemetry":      {Input: telemetry("otel") + meshtest.Config("a: b"), Want: "provider-missing"},
		"server unseen":      {Input: login + provider(address)},
		"a short host":       {Input: login + server + provider("service: login.auth, port: 4180"), Want: "error * login.auth.svc.cluster.local"},
		"a misspelt server":  {Input: login + server + provider("service: logni.auth.svc.cluster.local, port: 4180"), Want: "warning * did you mean"},
		"partial: no server": {Input: login + server + provider("service: sso.auth.svc.cluster.local, port: 4180")},
		"another port":       {Input: login + server + provider("service: login.auth.svc.cluster.local, port: 80, failOpen: true"), Want: "unchecked * 4180"},
		"every header":       {Input: login + provider(address+", includeRequestHeadersInCheck: ['*']"), Want: "error * includeRequestHeadersInCheck"},
		"a prefix":           {Input: login + provider(address+", includeRequestHeadersInCheck: ['x-*'], statusOnError: '503'")},
		"no such status":     {Input: login + provider(address+", statusOnError: '499'"), Want: "error * 499"},
		"no port":            {Input: login + provider("service: a.example.com"), Want: "error * a port"},
		"the last of a name": {Input: login + provider("port: 1}}, {name: login, envoyExtAuthzHttp: {"+address)},
		"whole: no entry":    {Input: login + provider("service: a.example.com, port: 80"), Want: "warning * ServiceEntry"},
		"gRPC on HTTP":       {Input: login + server + grpc, Want: "HTTP/1.1"},
		"gRPC":               {Input: login + strings.Replace(server, "name: http", "name: grpc-a", 1) + grpc},
		"upgraded": {Input: login + server + grpc +
			resource("DestinationRule", "auth/d", "host: login, trafficPolicy: {connectionPool: {http: {h2UpgradePolicy: UPGRADE}}}")},
		"behind a Sidecar": {
			Input: cart + login + server + provider(address) + resource("Sidecar", "shop/s", "egress: [{hosts: [./*]}]"), Want: "egress hosts",
		},
		"two":                {Input: cart + login + rival, Want: "error policy-providers-conflict"},
		"two, pods unseen":   {Input: login + rival, Want: "policy-providers-conflict"},
		"two, on other pods": {Input: cart + login + strings.Replace(rival, "shop", "bank", 1)},
		"two, with the flag": {Input: cart + login + rival + flag},
		"1.29: no flag yet":  {Input: cart + login + rival + flag, Want: "policy-providers-conflict"},
	}.Run(t, Check)
}

func TestPortsThatAreNotHTTP(t *testing.T) {
	both := cart + resource("Service", "shop/db", "selector: {app: cart}, ports: [{name: tcp-db, port: 5432}]")
	passthrough := ingress + resource("Gateway", "istio-system/tls", "selector: {istio: ingressgateway}, "+
		"servers: [{port: {number: 443, name: tls, protocol: TLS}, hosts: [a.example.com], tls: {mode: PASSTHROUGH}}]")
	meshtest.Cases{
		"only HTTP":     {Input: cart + authz(onCart+deny(to("methods: [POST]")))},
		"DENY":          {Input: both + authz(onCart+deny(to("methods: [POST]"))), Want: "error policy-http-on-tcp * port 5432"},
		"MySQL's port":  {Input: strings.Replace(both, "tcp-db, port: 5432", "db, port: 3306", 1) + authz(onCart+deny(to("methods: [POST]"))), Want: "3306"},
		"detected":      {Input: strings.Replace(both, "tcp-db", "db", 1) + authz(onCart+deny(to("methods: [POST]")))},
		"DENY by port":  {Input: both + authz(onCart+deny(to("methods: [POST], ports: ['9090']")))},
		"a gateway":     {Input: passthrough + atGateway(deny(to("paths: [/admin]"))), Want: "error * port 8443"},
		"ALLOW":         {Input: both + authz(onCart+to("methods: [GET]")), Want: "warning * denies every connection to port 5432"},
		"ALLOW as well": {Input: both + authz(onCart+"rules: [{to: [{operation: {methods: [GET]}}]}, {to: [{operation: {ports: ['5432']}}]}]")},
		"CUSTOM":        {Input: both + authz(onCart+custom("login")) + provider("service: a.example.com, port: 80"), Want: "unchecked"},
	}.Run(t, Check)
}

func TestPreflights(t *testing.T) {
	cors := strings.Replace(ingress, "{route:", "{corsPolicy: {allowOrigins: [{exact: a}]}, route:", 1) + tokens("istio-system/r", onIngress, "")
	const token = "{from: [{source: {requestPrincipals: ['*']}}]}"
	onV1 := strings.Replace(cors, "{corsPolicy:", "{match: [{uri: {prefix: /v1}}], corsPolicy:", 1)
	without := func(operation string) string {
		return atGateway(deny("rules: [{from: [{source: {notRequestPrincipals: ['*']}}], to: [{operation: {" + operation + "}}]}]"))
	}
	meshtest.Cases{
		"ALLOW":             {Input: cors + atGateway("rules: ["+token+"]"), Want: "policy-preflight-denied * shop.example.com"},
		"allowed":           {Input: cors + atGateway("rules: ["+token+", {to: [{operation: {methods: [OPTIONS]}}]}]")},
		"by method":         {Input: cors + atGateway(to("methods: [GET, POST]")), Want: "policy-preflight-denied"},
		"DENY":              {Input: cors + without("notPaths: [/healthz]"), Want: "notMethods"},
		"exempt":            {Input: cors + without("notMethods: [OPTIONS]")},
		"another host":      {Input: cors + without("hosts: [bank.example.com]")},
		"a health check":    {Input: cors + atGateway("rules: ["+token+", {to: [{operation: {paths: [/healthz]}}]}]"), Want: "shop.example.com/*"},
		"DENY on a part":    {Input: cors + without("paths: ['/v1/*']"), Want: "shop.example.com/v1/*"},
		"route exempt":      {Input: onV1 + without("notPaths: ['/v1*']")},
		"route not denied":  {Input: onV1 + without("paths: ['/admin*']")},
		"shut for all":      {Input: cors + atGateway(deny(to("paths: ['/admin*']")))},
		"allowed on a part": {Input: cors + atGateway("rules: ["+token+", {to: [{operation: {methods: [OPTIONS], paths: ['/v1/*']}}]}]")},
		"a host's case":     {Input: cors + atGateway("rules: ["+token+", {to: [{operation: {hosts: [Shop.example.com]}}]}]")},
		"the second host":   {Input: strings.Replace(cors, "[shop.", "[www.example.com, shop.", 1) + without("hosts: [shop.example.com]"), Want: "for shop."},
		"no CORS":           {Input: ingress + tokens("istio-system/r", onIngress, "") + atGateway("rules: ["+token+"]")},
	}.Run(t, Check)
}

func filter(operation, anchor, config string) string {
	return resource("EnvoyFilter", "istio-system/f", "workloadSelector: {labels: {istio: ingressgateway}}, configPatches: [{applyTo: HTTP_FILTER, "+
		"match: {context: GATEWAY, listener: {filterChain: {filter: {name: envoy.filters.network.http_connection_manager, subFilter: {name: '"+anchor+"'}}}}}, "+
		"patch: {operation: "+operation+", value: {name: f, typed_config: {'@type': type.googleapis.com/envoy.extensions.filters.http."+config+"}}}}]")
}

func script(body string) string {
	return "lua.v3.Lua, inline_code: 'function envoy_on_request(h) " + body + " end'"
}

func TestWhatFiltersNeedFromEachOther(t *testing.T) {
	const router, address = "envoy.filters.http.router", "service: a.example.com, port: 80, "
	strips, keeps := ingress+tokens("istio-system/r", onIngress, ""), ingress+tokens("istio-system/r", onIngress, "forwardOriginalToken: true")
	passesOn := atGateway(custom("login")) + provider(address+"headersToUpstreamOnAllow: [Authorization]")
	backend := cart + tokens("shop/r", onCart, "") + authz(onCart+from("requestPrincipals: ['*']"))
	reads := filter("INSERT_BEFORE", router, script(`local a = h:headers():get("Authorization")`))
	claims := script(`local a = h:streamInfo():dynamicMetadata():get("envoy.filters.http.jwt_authn")`)
	const sessions = address + "includeRequestHeadersInCheck: [cookie], headersToDownstreamOnDeny: [set-cookie]"
	demands := atGateway(custom("login")) + resource("AuthorizationPolicy", "istio-system/h", onIngress+from("requestPrincipals: ['*']"))
	guarded := ingress + atGateway(deny(to("paths: [/admin]")))
	meshtest.Cases{
		"from the provider": {Input: strips + passesOn, Want: "auth-token-dropped * the provider login"},
		"forwarded":         {Input: keeps + passesOn + backend + reads},
		"for the backend":   {Input: strips + backend, Want: "auth-token-dropped * shop/cart"},
		"one of two issuers": {Input: strips + backend + resource("RequestAuthentication", "istio-system/q",
			onIngress+"jwtRules: [{issuer: other, forwardOriginalToken: true}]"), Want: "auth-token-dropped * shop/cart"},
		"for an ALLOW rule": {Input: strips + atGateway(when("request.headers[authorization]", "'Bearer *'")) +
			resource("AuthorizationPolicy", "istio-system/h", onIngress+deny(to("paths: [/admin]"))), Want: "tests it afterwards"},
		"not passed on":      {Input: keeps + demands + provider(sessions), Want: "passes none on"},
		"passed on":          {Input: keeps + demands + provider(sessions+", headersToUpstreamOnAllow: [authorization]")},
		"for a script":       {Input: strips + reads, Want: "auth-token-dropped * the filter f"},
		"for an auth server": {Input: strips + filter("INSERT_BEFORE", router, "ext_authz.v3.ExtAuthz"), Want: "auth-token-dropped"},
		"an earlier server":  {Input: strips + filter("INSERT_FIRST", "", "ext_authz.v3.ExtAuthz")},
		"a cookie":           {Input: ingress + atGateway(custom("login")) + provider(address+"headersToDownstreamOnDeny: [set-cookie]"), Want: "cookie"},
		"claims too early":   {Input: strips + filter("INSERT_FIRST", "", claims), Want: "filter-ahead-of-auth * always nil"},
		"claims":             {Input: strips + filter("INSERT_BEFORE", router, claims)},
		"a call before RBAC": {Input: guarded + filter("INSERT_BEFORE", "", "ext_proc.v3.ExternalProcessor"), Want: "acts as INSERT_FIRST"},
		"a script's call":    {Input: guarded + filter("INSERT_FIRST", "", script(`h:httpCall("a", {}, "", 1)`)), Want: "filter-ahead-of-auth"},
		"a filter renamed to RBAC": {Input: guarded + strings.Replace(filter("MERGE", "envoy.filters.http.cors", "cors.v3.Cors"),
			"{name: f, typed", "{name: envoy.filters.http.rbac, typed", 1)},
		"a call after RBAC":    {Input: guarded + filter("INSERT_BEFORE", router, "ext_proc.v3.ExternalProcessor")},
		"a call and no policy": {Input: ingress + filter("INSERT_FIRST", "", "ext_proc.v3.ExternalProcessor")},
	}.Run(t, Check)
}

func TestMTLS(t *testing.T) {
	peer := func(id, spec string) string { return resource("PeerAuthentication", id, spec) }
	rule := func(host, mode string) string {
		return resource("DestinationRule", "shop/d", "host: '"+host+"', trafficPolicy: {tls: {mode: "+mode+"}}")
	}
	subset := func(labels, mode string) string {
		return resource("DestinationRule", "shop/d", "host: cart, subsets: [{name: a, labels: {"+labels+"}, trafficPolicy: {tls: {mode: "+mode+"}}}]")
	}
	strict, meshWide := peer("shop/p", "mtls: {mode: STRICT}"), peer("istio-system/p", "mtls: {mode: STRICT}")
	meshtest.Cases{
		"plain to STRICT": {Input: cart + meshWide + rule("cart", "DISABLE"), Want: "error mtls-one-sided * Deployment shop/cart"},
		"both":            {Input: cart + strict + rule("cart", "ISTIO_MUTUAL")},
		"an exception":    {Input: cart + strict + rule("cart", "DISABLE") + peer("shop/q", onCart+"portLevelMtls: {9090: {mode: DISABLE}}")},
		"mTLS to DISABLE": {Input: cart + peer("shop/p", "mtls: {mode: DISABLE}") + rule("*.local", "ISTIO_MUTUAL"), Want: "turns it off"},
		"a narrower wildcard": {Input: cart + peer("shop/p", "mtls: {mode: DISABLE}") + rule("*.local", "ISTIO_MUTUAL") +
			resource("DestinationRule", "shop/e", "host: '*.shop.svc.cluster.local'")},
		"an ExternalName":     {Input: strict + resource("Service", "shop/bank", "type: ExternalName") + rule("bank", "SIMPLE")},
		"a subset":            {Input: cart + strict + subset("app: cart", "DISABLE"), Want: "error mtls-one-sided"},
		"other pods' subset":  {Input: cart + strict + subset("version: old", "DISABLE")},
		"no automatic mTLS":   {Input: cart + strict + meshtest.Config("enableAutoMtls: false"), Want: "enableAutoMtls"},
		"by hand":             {Input: cart + strict + meshtest.Config("enableAutoMtls: false") + rule("*.local", "ISTIO_MUTUAL")},
		"the Service's port":  {Input: cart + peer("shop/q", onCart+"portLevelMtls: {80: {mode: STRICT}}"), Want: "error * write 9090"},
		"two for a namespace": {Input: cart + strict + peer("shop/q", "mtls: {mode: PERMISSIVE}"), Want: "only the older"},
		"pods unseen":         {Input: strict + rule("*.shop.svc.cluster.local", "DISABLE"), Want: "warning mtls-one-sided"},
		"maybe no sidecar":    {Input: meshWide + rule("cart", "DISABLE")},
		"mTLS to no proxy":    {Input: meshtest.Namespace("shop", "") + meshtest.CartPods + meshtest.CartService + rule("cart", "ISTIO_MUTUAL"), Want: "no sidecar"},
		"plain to no proxy":   {Input: meshtest.Namespace("shop", "") + meshtest.CartPods + meshtest.CartService + meshWide + rule("cart", "DISABLE")},
	}.Run(t, Check)
}
