package idle_test

import (
	"fmt"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/checks/idle"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
	"meshpatch.dev/meshpatch/internal/testing/meshtest"
)

func TestASkippedAuthFilterIsAnError(t *testing.T) {
	const jwt, server = "envoy.filters.http.jwt_authn", "outbound|81||login.auth.svc.cluster.local"
	login := doc("v1", "Service", "auth/login", "spec: {ports: [{name: grpc, port: 81}]}")
	calls := func(cluster string) string { return insert(inbound, router, "a", authz(cluster)) }
	both := cart + strings.ReplaceAll(cartPods, "cart", "till") + filter("istio-system/f", "", insert(inbound, jwt, "a", ""))
	tokens := func(selector string) string {
		return meshtest.Resource("RequestAuthentication", "shop/r", selector+"jwtRules: [{issuer: a}]")
	}
	onWaypoint := filter("shop/f", targets("way"), calls(server))
	meshtest.Cases{
		"no anchor":          {Input: cart + onCart(insert(inbound, jwt, "a", "")), Want: "error patch-unmatched"},
		"partial: no anchor": {Input: cart + onCart(insert(inbound, jwt, "a", "")), Want: "warning patch-unmatched"},
		"another filter":     {Input: cart + onCart(insert(inbound, jwt, "a", script(""))), Want: "warning patch-unmatched"},
		"on one of two":      {Input: both + tokens(meshtest.OnCart), Want: "warning patch-unmatched * shop/till without this filter"},
		"on neither":         {Input: both, Want: "warning patch-unmatched * without this filter"},
		"whole: on neither":  {Input: both, Want: "error patch-unmatched"},
		"its anchor is skipped on one": {
			Input: cart + strings.ReplaceAll(cartPods, "cart", "till") + filter("shop/g", selector("app: cart")+", priority: -1", insert(inbound, router, "z", script(""))) +
				filter("shop/f", "", insert(inbound, "z", "a", script("")), insert(inbound, "a", "b", "")),
			Want: "warning * shop/till without this filter, because nothing in the input puts a in",
		},
		"on both":            {Input: both + tokens("")},
		"whole: a selector":  {Input: cart + filter("shop/f", selector("app: crat"), calls(server)), Want: "error workload-unmatched"},
		"a port in the host": {Input: cart + login + onCart(calls(server+":81")), Want: "error cluster-unknown * " + server},
		"on a waypoint":      {Input: waypoint + login + onWaypoint, Want: "error cluster-unknown * referenced-services"},
		"referenced": {Input: waypoint + login + strings.Replace(onWaypoint, "name: f,",
			"name: f, annotations: {envoyfilter.istio.io/referenced-services: login.auth.svc.cluster.local},", 1)},
	}.Run(t, idle.Check)
}

func TestAnExtensionsMatch(t *testing.T) {
	plugin := func(id, spec string) string { return meshtest.Resource("WasmPlugin", id, spec) }
	manual := ingressPods + meshtest.Resource("APIGateway", "istio-system/edge",
		"gatewayClassName: istio, addresses: [{type: Hostname, value: ingress.istio-system.svc.cluster.local}]")
	meshtest.Cases{
		"SERVER on a gateway":  {Input: ingress + plugin("istio-system/w", meshtest.OnIngress+"match: [{mode: SERVER}]"), Want: "error * CLIENT"},
		"CLIENT on a gateway":  {Input: ingress + plugin("istio-system/w", meshtest.OnIngress+"match: [{mode: CLIENT}]")},
		"a gateway's port":     {Input: ingress + plugin("istio-system/w", meshtest.OnIngress+"match: [{ports: [{number: 80}]}]"), Want: "8080"},
		"a sidecar's port":     {Input: cart + plugin("shop/w", meshtest.OnCart+"match: [{mode: SERVER, ports: [{number: 80}]}]"), Want: "9090"},
		"a port that it calls": {Input: cart + plugin("shop/w", meshtest.OnCart+"match: [{ports: [{number: 80}]}]")},
		"pods without a name":  {Input: manual + plugin("istio-system/w", targets("edge")), Want: "error * gateway-name=edge"},
	}.Run(t, idle.Check)
}

func TestDescriptors(t *testing.T) {
	const (
		on     = ": {runtime_key: a, default_value: {numerator: 100}}, "
		client = "{request_headers: {header_name: x-client, descriptor_key: client}}"
		path   = "{request_headers: {header_name: ':path', descriptor_key: path}}"
	)
	limit := func(actions, entry, tokens, more string) string {
		return onCart(patch("HTTP_ROUTE", inbound, "", "MERGE", "route: {rate_limits: ["+actions+"]}, typed_per_filter_config: {l: {'@type': "+
			httpFilters+"local_ratelimit.v3.LocalRateLimit, token_bucket: {max_tokens: 10, fill_interval: 1s}, filter_enabled"+on+"filter_enforced"+on+
			more+"descriptors: [{entries: [{"+entry+"}], token_bucket: {max_tokens: "+tokens+", fill_interval: 1s}}]}}"))
	}
	const crawler = "key: client, value: crawler"
	meshtest.Cases{
		"a list each":   {Input: limit("{actions: ["+path+"]}, {actions: ["+client+"]}", crawler, "1", "")},
		"one list":      {Input: limit("{actions: ["+client+", "+path+"]}", crawler, "1", ""), Want: "ratelimit-never-applies * [client]"},
		"optional":      {Input: limit("{actions: ["+client+", {request_headers: {descriptor_key: a, skip_if_absent: true}}]}", crawler, "1", "")},
		"another value": {Input: limit("{actions: [{generic_key: {descriptor_value: a}}]}", "key: generic_key, value: b", "1", ""), Want: "no list"},
		"another stage": {Input: limit("{stage: 1, actions: ["+client+"]}", crawler, "1", ""), Want: "of its stage"},
		"capped":        {Input: limit("{actions: ["+client+"]}", crawler, "100", ""), Want: "default bucket of 10"},
		"not capped":    {Input: limit("{actions: ["+client+"]}", crawler, "100", "always_consume_default_token_bucket: false, ")},
	}.Run(t, idle.Check)
}

func TestTheRateLimitServicesDescriptors(t *testing.T) {
	const path, client = "{request_headers: {header_name: ':path', descriptor_key: path}}", "{remote_address: {}}"
	config := doc("v1", "ConfigMap", "shop/limits",
		"data: {c.yaml: '{domain: shop, descriptors: [{key: path, descriptors: [{key: remote_address, rate_limit: {unit: minute}}]}]}'}")
	limit := func(domain, actions string) string {
		return onCart(insert(inbound, router, "l", typed("ratelimit.v3.RateLimit", "domain: "+domain)),
			patch("VIRTUAL_HOST", inbound, "", "MERGE", "rate_limits: [{actions: ["+actions+"]}]"))
	}
	meshtest.Cases{
		"in order":       {Input: config + limit("shop", path+", "+client)},
		"reversed":       {Input: config + limit("shop", client+", "+path), Want: "ratelimit-never-applies * no descriptor"},
		"the first only": {Input: config + limit("shop", path), Want: "no descriptor"},
		"a domain":       {Input: config + limit("store", path+", "+client), Want: `no domain "store"`},
		"config unseen":  {Input: limit("store", path)},
	}.Run(t, idle.Check)
}

func TestMergesIntoEveryCluster(t *testing.T) {
	const auto = "typed_extension_protocol_options: {envoy.extensions.upstreams.http.v3.HttpProtocolOptions: " +
		"{'@type': type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions, auto_config: {}}}"
	meshtest.Cases{
		"auto_config":  {Input: onIngress(patch("CLUSTER", gateway, "", "MERGE", auto)), Want: "error merge-rejected * ALPN"},
		"one service":  {Input: onIngress(patch("CLUSTER", gateway, "cluster: {service: a.example.com}", "MERGE", auto))},
		"DNS, sidecar": {Input: cart + onCart(patch("CLUSTER", outbound, "", "MERGE", "type: STRICT_DNS")), Want: "CLUSTER_PROVIDED"},
		"DNS, gateway": {Input: ingress + onIngress(patch("CLUSTER", gateway, "", "MERGE", "type: STRICT_DNS"))},
	}.Run(t, idle.Check)
}

func TestRoutesOfAGatewayWhosePodsAreUnseen(t *testing.T) {
	routes := strings.TrimPrefix(ingress, ingressPods)
	named := func(name string) string {
		return routes + onIngress(route(gateway, "vhost: {route: {name: "+name+"}}"))
	}
	meshtest.Cases{
		"named":     {Input: named("rest")},
		"prefixed":  {Input: named("prod-rest"), Want: `patch-unmatched * "rest"`},
		"unrelated": {Input: named("ledger")},
	}.Run(t, idle.Check)
}

func TestAReadThatIsAlwaysNil(t *testing.T) {
	expect(t, findings(t, "1.31", onCart(insert(inbound, router, "a", script(`h:logWarn(tostring(h:headers():get(":team")))`)))), "lua-read-nil * :team")
}

func TestEachOfManyAlikeEnvoyFiltersKeepsItsOwnOrder(t *testing.T) {
	first, second := insert(inbound, router, "a", ""), insert(inbound, "a", "b", "")
	var ordered, reversed string
	for i := range 20 {
		ordered += filter(fmt.Sprint("shop/f", i), "", first, second)
		reversed += filter(fmt.Sprint("shop/g", i), "", second, first)
	}
	got := fntest.Check(t, idle.Check, ordered+reversed, fn.CheckOptions{Istio: "1.31"}).Text()
	if strings.Count(got, "anchor-order-unsettled") != 20 || strings.Count(got, "EnvoyFilter shop/g") < 20 {
		t.Errorf("want a warning for each reversed one alone, got\n%s", got)
	}
}
