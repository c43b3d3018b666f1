package matches

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/e2e/internal/lab"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
)

const (
	securityAPI     = "security.istio.io/v1"
	attachedPerMesh = 80
	policyMeshes    = 4
	guardedApps     = 24
)

// attached is a resource, with a text that a proxy's config has only if the resource takes effect there.
type attached struct{ name, text, marker string }

// miss spoils one of some values half of the time.
func (w *world) miss(right string, wrong ...string) string {
	if w.IntN(2) == 0 {
		return right
	}
	return pick(w, append(wrong, w.misspell(right))...)
}

func (w *world) drawAttached(i int) attached {
	name, own := fmt.Sprintf("r%dx", i), &world{Rand: w.Rand}
	target := pick(w, w.pods...)
	namespace, how := target.namespace, strings.Replace(target.attachment, "workloadSelector: {labels:", "selector: {matchLabels:", 1)
	switch w.IntN(8) {
	case 0:
		namespace = pick(w, "shop", "bank", "edge", "istio-system")
	case 1:
		how = strings.Replace(how, target.name+"}", "x"+w.misspell(target.name)[1:]+"}", 1)
	case 2:
		how = strings.NewReplacer("app:", "name:", "group: gateway.networking.k8s.io", "group: networking.istio.io").Replace(how)
	case 3:
		how = pick(w, strings.Replace(how, "}}", ", version: v2}}", 1), "targetRefs: [{group: '', kind: Service, name: "+target.name+"}]")
	}
	marker := name
	switch w.IntN(6) {
	case 0, 1:
		own.add(securityAPI, "AuthorizationPolicy", namespace, name, "spec: {%s, action: DENY, rules: [{from: [{source: {ipBlocks: [10.9.9.9]}}]}]}", how)
	case 2:
		own.add(securityAPI, "RequestAuthentication", namespace, name, "spec: {%s, jwtRules: [{issuer: %s, jwksUri: 'https://id.example.com'}]}", how, name)
	case 3:
		own.add("extensions.istio.io/v1alpha1", "WasmPlugin", namespace, name, "spec: {%s, url: 'file:///a.wasm', match: [%s]}",
			how, pick(w, "", "", "{mode: SERVER}", "{mode: CLIENT}"))
	case 4:
		own.add(istioAPI, "VirtualService", "shop", name, "spec: {hosts: [%s], gateways: [%s], http: [{name: %s, match: [{uri: {exact: /%[3]s}}], "+
			"redirect: {uri: /}}]}", pick(w, name+".wide.example", name+".wide.example", name+".wide.exmaple"),
			w.miss("istio-system/wide", "wide", "./wide", "wide.istio-system", "edge/public"), name)
	default:
		marker = fmt.Sprintf("0.0.0.0_%d", 20000+i)
		own.add(istioAPI, "Gateway", "shop", name, "spec: {selector: {%s}, servers: [{port: {number: %d, name: %s, protocol: HTTP}, hosts: ['*']}]}",
			pick(w, "istio: ", "istio: ", "app: ")+w.miss("ingressgateway", "ingress"), 20000+i, name)
	}
	return attached{name, own.text.String(), marker}
}

func TestIstioAgreesOnWhatAttachesToNothing(t *testing.T) {
	var effective, idle, found int
	for seed := firstSeed(); seed < firstSeed()+policyMeshes; seed++ {
		w := newWorld(seed)
		w.add(istioAPI, "Gateway", "istio-system", "wide",
			"spec: {selector: {istio: ingressgateway}, servers: [{port: {number: 81, name: wide, protocol: HTTP}, hosts: ['*.wide.example']}]}")
		input := w.text.String()
		drawn := make([]attached, attachedPerMesh)
		for i := range drawn {
			drawn[i] = w.drawAttached(i)
			input += drawn[i].text
		}
		// The lab would also assume a gateway for each selector that matches none.
		var flags []string
		for _, name := range []string{"shop/cart", "shop/search", "bank/ledger", "istio-system/istio-ingressgateway", "edge/public-istio", "plain/waypoint"} {
			flags = append(flags, "--workload", name)
		}
		report := lab.Generate(t, input, flags...)
		var configs strings.Builder
		for _, proxy := range report.Proxies {
			fmt.Fprintf(&configs, "%s%s", proxy.Config.Listeners, proxy.Config.Routes)
		}
		said := map[string]string{}
		for _, f := range findingsIn(t, input, report.Istio, mesh.Whole) {
			if f.Verdict() == fn.NotApplied {
				said[f.Resource.Name()] = f.Message
			}
		}
		for _, r := range drawn {
			switch {
			case strings.Contains(configs.String(), r.marker):
				effective++
				if said[r.name] != "" {
					t.Errorf("seed %d: this takes effect, but check says: %s\n%s", seed, said[r.name], r.text)
				}
			case said[r.name] != "":
				idle, found = idle+1, found+1
			default:
				idle++
				t.Logf("seed %d: not reported:\n%s", seed, r.text)
			}
		}
	}
	t.Logf("%d resources take effect; of the %d that do not, check reports %d (%.1f%%)", effective, idle, found, 100*float64(found)/float64(idle))
	if total := policyMeshes * attachedPerMesh; effective < total/4 || idle < total/4 || float64(found) < leastReported*float64(idle) {
		t.Errorf("want at least %d of each kind, and %.0f%% reported", total/4, 100*leastReported)
	}
}

// drawRule gives a policy that is meant to let one request through and no other, and may have a mistake.
func (w *world) drawRule() string {
	const caller, issuer = "cluster.local/ns/shop/sa/checkout", "https://id.example.com"
	type field struct {
		side, name, right string
		wrong             []string
	}
	f := pick(w,
		field{"source", "principals", caller, []string{"spiffe://" + caller, "checkout", "cluster.local/ns/*/sa/checkout", caller + "-sa"}},
		field{"source", "namespaces", "shop", []string{"shpo"}},
		field{"source", "requestPrincipals", issuer + "/*", []string{issuer, "http://id.example.com/*", "*/*", "id.example.com/*"}},
		field{"operation", "ports", "9090", []string{"80"}},
		field{"operation", "methods", "GET", []string{"get"}},
		field{"operation", "paths", "/api/*", []string{"api/*", "/*/items/*", "/api/items?page=1"}},
		field{"operation", "hosts", "*.cluster.local", []string{"http://*.cluster.local", "*.shop.*"}},
	)
	value, action, list := f.right, "ALLOW", map[string]string{"source": "from", "operation": "to"}[f.side]
	if w.IntN(3) > 0 {
		value = pick(w, f.wrong...)
	}
	if w.IntN(3) == 0 {
		action, f.name = "DENY", "not"+strings.ToUpper(f.name[:1])+f.name[1:]
	}
	return fmt.Sprintf("action: %s, rules: [{%s: [{%s: {%s: ['%s']}}]}]", action, list, f.side, f.name, value)
}

func TestEnvoyAgreesOnWhoDeniesEveryone(t *testing.T) {
	w := &world{Rand: newWorld(firstSeed()).Rand}
	w.text.WriteString("apiVersion: v1\nkind: Namespace\nmetadata: {name: shop, labels: {istio-injection: enabled}}\n")
	w.add("v1", "ServiceAccount", "shop", "checkout", "")
	var tests string
	policies := make([]string, guardedApps)
	for i := range policies {
		name := fmt.Sprintf("app%d", i)
		policies[i] = w.drawRule()
		w.add("apps/v1", "Deployment", "shop", name, "spec: {template: {metadata: {labels: {app: %s}}, spec: {containers: [{name: a, image: a}]}}}", name)
		w.add("v1", "Service", "shop", name, "spec: {selector: {app: %s}, ports: [{name: http, port: 80, targetPort: 9090}]}", name)
		w.add(securityAPI, "AuthorizationPolicy", "shop", name, "spec: {selector: {matchLabels: {app: %s}}, %s}", name, policies[i])
		if w.IntN(5) > 0 {
			w.add(securityAPI, "RequestAuthentication", "shop", name,
				"spec: {selector: {matchLabels: {app: %s}}, jwtRules: [{issuer: 'https://id.example.com', jwksUri: 'https://id.example.com'}]}", name)
		}
		tests += lab.Suite("workload: shop/"+name, fmt.Sprintf("{name: %s, request: {url: 'http://%[1]s.shop.svc.cluster.local/api/items?page=1', "+
			"principal: cluster.local/ns/shop/sa/checkout, jwt: {claims: {iss: 'https://id.example.com', sub: a}}}}", name))
	}
	report := lab.Test(t, w.text.String(), tests)
	said := map[string]string{}
	for _, f := range findingsIn(t, w.text.String(), report.Istio, mesh.Whole).Problems() {
		said[f.Resource.Name()] += f.Message
	}
	if len(report.Cases) != guardedApps {
		t.Fatalf("%d of %d cases ran: %s %v", len(report.Cases), guardedApps, report.Error, lab.Errors(report))
	}
	denied := 0
	for i, c := range report.Cases {
		if c.Answer == nil {
			t.Fatalf("%s: %v", c.Name, c.Failures)
		}
		refused := c.Answer.Status == 403
		if refused {
			denied++
		}
		if refused != strings.Contains(said[c.Name], "denies every request") || !refused && said[c.Name] != "" {
			t.Errorf("%s: Envoy answers %d, and check says %q", policies[i], c.Answer.Status, said[c.Name])
		}
	}
	t.Logf("Envoy denies %d of %d requests", denied, guardedApps)
	if denied < guardedApps/4 || denied == guardedApps {
		t.Error("want some of each kind")
	}
}

func TestEnvoyAgreesOnMergesIntoEveryCluster(t *testing.T) {
	const options = "typed_extension_protocol_options: {envoy.extensions.upstreams.http.v3.HttpProtocolOptions: " +
		"{'@type': type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions, %s}}"
	values := []string{
		fmt.Sprintf(options, "auto_config: {}"), fmt.Sprintf(options, "explicit_http_config: {http3_protocol_options: {}}"),
		fmt.Sprintf(options, "explicit_http_config: {http2_protocol_options: {}}"), "lb_policy: CLUSTER_PROVIDED", "lb_policy: RANDOM",
		"type: STRICT_DNS", "http_protocol_options: {}, http2_protocol_options: {}",
	}
	common := newWorld(1).text.String()
	var inputs []string
	for _, value := range values {
		inputs = append(inputs, mergeFilter(sidecar, "{applyTo: CLUSTER, patch: {operation: MERGE, value: {"+value+"}}}"))
	}
	for i, report := range lab.InspectEach(t, common, inputs, "--workload", "shop/cart") {
		said := findingsIn(t, common+inputs[i], report.Istio, 0)
		predicted := slices.ContainsFunc(said, func(f *fn.Finding) bool { return f.Rule.Code == "merge-rejected" })
		if len(report.Proxies) != 1 || predicted != (len(report.Proxies[0].Rejections) > 0) {
			t.Errorf("%s: check says rejected: %t; the lab says %v", values[i], predicted, lab.Errors(report))
		}
	}
}
