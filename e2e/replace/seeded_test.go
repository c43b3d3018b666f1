package replace

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

// seededChain gives a gateway some scripts and at most one ext_authz filter, among Istio's JWT and RBAC filters.
// Each script adds its name to a header, which the auth server gets too, so that any change of order shows.
func seededChain(seed uint64) string {
	random := rand.New(rand.NewPCG(seed, 0))
	places := []string{"INSERT_FIRST router", "INSERT_BEFORE router", "INSERT_BEFORE router"}
	const policy = "---\napiVersion: security.istio.io/v1\nkind: %s\nmetadata: {name: a, namespace: istio-system}\nspec: {selector: {matchLabels: {istio: ingressgateway}}, %s}\n"
	var policies string
	if random.IntN(2) == 0 {
		policies += fmt.Sprintf(policy, "RequestAuthentication", "jwtRules: [{issuer: a, jwksUri: 'https://id.example.com/keys'}]")
		places = append(places, "INSERT_BEFORE jwt_authn", "INSERT_AFTER jwt_authn")
	}
	if random.IntN(2) == 0 {
		policies += fmt.Sprintf(policy, "AuthorizationPolicy", "action: DENY, rules: [{to: [{operation: {paths: [/denied]}}]}]")
		places = append(places, "INSERT_BEFORE rbac", "INSERT_AFTER rbac")
	}
	count := 2 + random.IntN(3)
	authzAt := random.IntN(count + 1)
	var patches []string
	for i := range count {
		config := fmt.Sprintf(`lua.v3.Lua, inlineCode: 'function envoy_on_request(h) local trace = (h:headers():get("x-trace") or "") .. "%d"
          h:headers():replace("x-trace", trace) if h:headers():get("x-stop") == "%[1]d" then h:respond({[":status"] = "418"}, trace) end end'`, i)
		if i == authzAt {
			config = `ext_authz.v3.ExtAuthz, allowed_headers: {patterns: [{exact: x-trace}]},
          http_service: {server_uri: {uri: a, cluster: "outbound|4180||oauth2-proxy.auth.svc.cluster.local", timeout: 5s}}`
		}
		operation, anchor, _ := strings.Cut(places[random.IntN(len(places))], " ")
		patches = append(patches, fmt.Sprintf(`
  - applyTo: HTTP_FILTER
    match: {context: GATEWAY, listener: {filterChain: {filter: {name: envoy.filters.network.http_connection_manager, subFilter: {name: envoy.filters.http.%s}}}}}
    patch: {operation: %s, value: {name: f%d, typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.%s}}}`, anchor, operation, i, config))
	}
	return policies + "---\napiVersion: networking.istio.io/v1alpha3\nkind: EnvoyFilter\nmetadata: {name: chain, namespace: istio-system}\n" +
		"spec:\n  workloadSelector: {labels: {istio: ingressgateway}}\n  configPatches:" + strings.Join(patches, "") + "\n"
}

func TestSeededChainsKeepTheirAnswersUnlessOrderIsIgnored(t *testing.T) {
	const seeds, controls = 16, 3
	world := read(t, "examples", "login", "manifests", "gateway.yaml") + "---\n" + read(t, "examples", "login", "manifests", "routes.yaml")
	var scripts, policies, forcedRuns, caught int
	for seed := range uint64(seeds) {
		before := world + seededChain(seed)
		after := meshpatch(t, before, "replace-envoy-filters", "version=1.31")
		scripts, policies = scripts+strings.Count(after, "kind: TrafficExtension"), policies+strings.Count(after, "action: CUSTOM")
		if after != before {
			for _, difference := range differing(t, before, after, "") {
				t.Errorf("seed %d: %s", seed, difference)
			}
		}
		if forced := meshpatch(t, before, "replace-envoy-filters", "version=1.31", "accept=auth-order,filter-order"); forced != after && forcedRuns < controls {
			if forcedRuns++; len(differing(t, before, forced, "")) > 0 {
				caught++
			}
		}
	}
	t.Logf("%d scripts and %d ext_authz filters replaced; ignoring order changed an answer in %d of %d chains", scripts, policies, caught, forcedRuns)
	if scripts < seeds || policies == 0 || caught < controls {
		t.Error("too little was replaced, or ignoring the order went unnoticed")
	}
}
