package idle_test

import "testing"

func extension(kind, id, spec string) string {
	return doc("extensions.istio.io/v1alpha1", kind, id, "spec: {"+spec+"}")
}

func TestExtensionsThatSelectNothing(t *testing.T) {
	for kind, body := range map[string]string{"WasmPlugin": "url: 'oci://a/b', ", "TrafficExtension": "lua: {inlineCode: 'function envoy_on_request(h) end'}, "} {
		on := func(id, app string) string {
			return extension(kind, id, body+"selector: {matchLabels: {app: "+app+"}}")
		}
		byName := gatewayAPI + extension(kind, "edge/e", body+"selector: {matchLabels: {gateway.networking.k8s.io/gateway-name: public}}")
		t.Run(kind, cases{
			"a newer label":        {"unknown", byName, ""},
			"misspelt on any":      {"unknown", cart + on("shop/e", "crat"), "workload-unmatched * app=cart"},
			"selected":             {"", cart + on("shop/e", "cart"), ""},
			"no workloads at all":  {"", on("shop/e", "cart"), ""},
			"misspelt":             {"", cart + on("shop/e", "crat"), "workload-unmatched * app=cart"},
			"another namespace":    {"", cart + on("bank/e", "cart"), "workload-unmatched * a " + kind + " in bank * move it to shop"},
			"unrelated, from root": {"", cart + on("istio-system/e", "ledger"), ""},
			"a Gateway":            {"", gatewayAPI + extension(kind, "edge/e", body+targets("public")), ""},
			"misspelt Gateway":     {"", gatewayAPI + extension(kind, "edge/e", body+targets("pubic")), `workload-unmatched * "public"`},
			"a waypoint's Service": {"", waypoint + extension(kind, "shop/e", body+"targetRefs: [{group: '', kind: Service, name: cart}]"), ""},
		}.run)
	}
}

func TestClustersOfATrafficExtension(t *testing.T) {
	calls := func(id, cluster, rest string) string {
		return extension("TrafficExtension", id,
			`lua: {inlineCode: 'function envoy_on_request(h) h:httpCall("`+cluster+`", {[":method"] = "GET", [":path"] = "/", [":authority"] = "a"}, "", 1) end'}, `+rest)
	}
	adds := func(id, context string) string {
		return filter(id, "", patch("CLUSTER", context, "", "ADD", "name: login, connect_timeout: 1s"))
	}
	const web, edge = "selector: {matchLabels: {app: cart}}", "selector: {matchLabels: {istio: ingressgateway}}"
	forSidecars := cart + ingress + adds("istio-system/g", outbound)
	cases{
		"a Service's":          {"", cart + calls("shop/e", "outbound|80||cart.shop.svc.cluster.local", web), ""},
		"targetPort":           {"", cart + calls("shop/e", "outbound|9090||cart.shop.svc.cluster.local", web), "cluster-unknown * outbound|80||cart"},
		"version unknown":      {"unknown", cart + calls("shop/e", "gone", web), `cluster-unknown * "gone"`},
		"once for two ports":   {"", cart + calls("shop/e", "gone", "match: [{ports: [{number: 1}, {number: 2}]}]"), `cluster-unknown * "gone"`},
		"added":                {"", forSidecars + calls("shop/e", "login", web), ""},
		"another workload's":   {"", cart + adds("bank/g", outbound) + calls("shop/e", "login", web), "cluster-unknown * bank/g * this extension's workloads"},
		"not for the gateway":  {"", forSidecars + calls("istio-system/e", "login", edge), "cluster-added-elsewhere * write GATEWAY"},
		"the whole mesh":       {"", forSidecars + calls("istio-system/e", "login", ""), "cluster-added-elsewhere * istio-system/ingress"},
		"servers only":         {"", forSidecars + calls("istio-system/e", "login", "match: [{mode: SERVER}]"), ""},
		"a port of no gateway": {"", forSidecars + calls("istio-system/e", "login", "match: [{ports: [{number: 9090}]}]"), ""},
	}.run(t)
}
