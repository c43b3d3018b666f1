package enableiap_test

import (
	"testing"

	"meshpatch.dev/meshpatch/functions/enableiap"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
)

func probing(port string) string {
	return backendConfig("iap: {enabled: true}, healthCheck: {requestPath: /healthz/ready, port: " + port + "}")
}

// Each input already has the annotation, so a run and a check see the same and must report the same.
func TestAudit(t *testing.T) {
	const demand = "action: DENY, rules: [{from: [{source: {notRequestPrincipals: ['https://cloud.google.com/iap/*']}}]}]"
	patched := service(onHTTP2)
	for name, c := range map[string]struct{ input, want string }{
		"healthy":                     {service(onHTTP2, withNEG) + probing("15021") + ingress("number: 80"), ""},
		"Ingress on another port":     {patched + iapOn + ingress("number: 80") + ingress("name: https"), "warning iap-port-unprotected"},
		"Ingress of another class":    {patched + iapOn + ingress("name: http2", "kubernetes.io/ingress.class: nginx"), "warning iap-bypassed"},
		"route of another controller": {patched + iapOn + with(gkeGateway, "gke-l7-rilb", "envoy"), "warning iap-bypassed"},
		"second LoadBalancer Service": {patched + iapOn + with(sibling("8080"), "selector", "type: LoadBalancer, selector"), "warning iap-bypassed"},
		"LoadBalancer for other pods": {patched + iapOn + with(sibling("8080"), "selector: {", "type: LoadBalancer, selector: {app: other, "), ""},
		"token demanded":              {with(patched, "NodePort", "LoadBalancer") + probing("15021") + authorization(demand), ""},
		"token demanded in a dry run": {with(patched, "NodePort", "LoadBalancer") + probing("15021") +
			with(authorization(demand), "annotations: {}", "annotations: {istio.io/dry-run: 'true'}"), "warning iap-bypassed"},
		"ClusterIP declines NEGs": {with(service(onHTTP2, withoutNEG), "NodePort", "ClusterIP") + iapOn + ingress("number: 80"),
			"error iap-clusterip-without-neg"},
		"Ingress on no port": {patched + iapOn + ingress("number: 8080"), "error iap-port-missing"},
		"old Ingress": {patched + iapOn + ingress("number: 80") + resource("extensions/v1beta1", "Ingress", "old",
			"rules: [{http: {paths: [{backend: {serviceName: istio-ingressgateway, servicePort: 443}}]}}]"), "warning iap-port-unprotected"},
		"other BackendConfig without IAP": {with(patched, `}}'`, `}, "default": "open"}'`) + iapOn + ingress("number: 443") + ingress("number: 80") +
			with(backendConfig("timeoutSec: 1"), "iap-backendconfig", "open"), "warning iap-port-unprotected"},
		"regional Ingress": {patched + iapOn + ingress("number: 80", "kubernetes.io/ingress.class: gce-regional-external"),
			"error iap-ingress-unsupported"},
		"missing":               {patched + ingress("number: 80"), "warning iap-backendconfig-missing"},
		"CDN":                   {patched + backendConfig("iap: {enabled: true}, cdn: {enabled: true}"), "error iap-cdn-conflict"},
		"ClusterIP":             {with(patched, "NodePort", "ClusterIP") + iapOn, "warning iap-clusterip-without-neg"},
		"ClusterIP with NEGs":   {with(service(onHTTP2, withNEG), "NodePort", "ClusterIP") + iapOn, ""},
		"LoadBalancer":          {with(patched, "NodePort", "LoadBalancer") + iapOn, "warning iap-bypassed"},
		"entry for no port":     {with(patched, `}}'`, `, "8443": "x"}}'`) + iapOn, "warning iap-entry-ignored"},
		"node port with NEGs":   {service(onHTTP2, withNEG) + probing("31021"), "warning iap-health-check-fails"},
		"pod port without NEGs": {service(onHTTP2, withoutNEG) + probing("15021"), "warning iap-health-check-fails"},
		"wrong node port": {with(service(onHTTP2, withoutNEG), "port: 15021}", "port: 15021, nodePort: 31000}") + probing("31021"),
			"warning iap-health-check-fails"},
		"Secret without a key": {patched + backendConfig("iap: {enabled: true, oauthclientCredentials: {secretName: client}}") +
			with(resource("v1", "Secret", "client", "client_id: a"), "spec:", "stringData:"), "warning iap-oauth-client-incomplete"},
		"GKE Gateway ignores the annotation": {patched + iapOn + gkeGateway, "error iap-backend-policy-missing"},
		"policy with half a client": {service() + gkeGateway + backendPolicy("iap: {enabled: true, clientID: a}"),
			"warning iap-oauth-client-incomplete"},
	} {
		t.Run(name, func(t *testing.T) {
			wantFaults(t, run(t, "ports: http2", c.input), c.want)
			wantFaults(t, check(t, c.input), c.want)
		})
	}
}

func check(t *testing.T, input string) fntest.Result {
	t.Helper()
	return fntest.Check(t, enableiap.Definition, input, fn.CheckOptions{})
}

func TestDisabledBackendConfig(t *testing.T) {
	for _, spec := range []string{"iap: {enabled: false}", "timeoutSec: 1"} {
		input := service(onHTTP2) + backendConfig(spec)
		wantFaults(t, run(t, "ports: http2", input), "error iap-disabled")
		wantFaults(t, check(t, input), "warning iap-disabled")
	}
	quoted := service(onHTTP2) + backendConfig("iap: {enabled: 'true'}")
	wantFaults(t, run(t, "ports: http2", quoted), "error iap-disabled")
	wantFaults(t, check(t, quoted), "error field-malformed, warning iap-disabled")
}

func TestBackendConfigInAnotherNamespace(t *testing.T) {
	input := service(onHTTP2) + with(iapOn, "istio-system", "team")
	wantFaults(t, run(t, "ports: http2", input), "error iap-backendconfig-missing")
	wantFaults(t, check(t, input), "warning iap-backendconfig-missing")
	// One that a Service there uses is no stray.
	input += with(resource("v1", "Service", "app", "", onHTTP2), "istio-system", "team")
	wantFaults(t, run(t, "ports: http2", input), "warning iap-backendconfig-missing")
	wantFaults(t, check(t, input), "")
}

func TestFaultsOfARunAlone(t *testing.T) {
	const client = "iap: {enabled: true, clientID: a, oauth2ClientSecret: {name: b}}"
	unseenGateway := with(gkeGateway, "[{name: external}]", "[{name: unseen}]")
	for name, c := range map[string]struct{ spec, input, want string }{
		"entry wins over default":          {"", service(currentKey+`: '{"ports": {"https": "open"}}'`) + iapOn, "warning iap-port-unprotected"},
		"mode guessed":                     {"generate: true", with(service(), "port: 15021}", "port: 15021, nodePort: 31021}"), "warning iap-health-check-fails"},
		"policy covers other ports":        {"ports: https", service() + gkeGateway + backendPolicy(client), "warning iap-backend-policy-all-ports"},
		"route from an unseen Gateway":     {"", service() + iapOn + unseenGateway, "error iap-load-balancer-unknown"},
		"unseen Gateway beside an Ingress": {"", service() + iapOn + unseenGateway + ingress("number: 80"), "error iap-load-balancer-unknown"},
		"unseen Gateway ruled out":         {"loadBalancer: ingress", service() + iapOn + unseenGateway, "warning iap-bypassed"},
		"GKE Gateway without a route":      {"", service() + iapOn + with(gkeGateway, "istio-ingressgateway", "other"), "warning iap-load-balancer-unknown"},
		"standalone NEGs":                  {"", service(`cloud.google.com/neg: '{"exposed_ports": {"80": {}}}'`) + iapOn, "warning iap-load-balancer-unknown"},
		"multi-cluster Gateway": {"", service() + iapOn + with(gkeGateway, "port: 80", "port: 80, kind: ServiceImport, group: net.gke.io"),
			"error iap-load-balancer-unknown"},
		"multi-cluster Ingress": {"", service() + iapOn +
			resource("networking.gke.io/v1", "MultiClusterService", "all", "template: {spec: {selector: {istio: ingressgateway}}}"),
			"error iap-load-balancer-unknown"},
		"client ID for an Ingress":    {"generate: true, oauthSecret: a, oauthClientID: b", service(withNEG), "error iap-load-balancer-unknown"},
		"no port in use is protected": {"ports: https", service() + iapOn + ingress("number: 80"), "error iap-port-unprotected"},
		"default hidden on the port in use": {"", service(currentKey+`: '{"ports": {"80": "unseen"}}'`) + iapOn + ingress("number: 80"),
			"warning iap-backendconfig-missing, error iap-port-unprotected"},
		"GKE Gateway left out":               {"ports: http2, loadBalancer: ingress", service() + iapOn + gkeGateway, "error iap-port-unprotected"},
		"public GKE Gateway on another port": {"ports: https, loadBalancer: ingress", service() + iapOn + gkeGateway, "warning iap-port-unprotected"},
		"Ingress left out":                   {"loadBalancer: gateway", service() + backendPolicy(client) + ingress("number: 80"), "error iap-port-unprotected"},
		"Service without a namespace":        {"", with(service(), "  namespace: istio-system\n", "") + iapOn, "warning iap-backendconfig-missing"},
		"policy without a client":            {"generate: true, loadBalancer: gateway", service(), "warning iap-oauth-client-incomplete"},
	} {
		t.Run(name, func(t *testing.T) { wantFaults(t, run(t, c.spec, c.input), c.want) })
	}
}

func TestLiveBackendConfigCounts(t *testing.T) {
	wantFaults(t, run(t, "", service()), "warning iap-backendconfig-missing")
	wantFaults(t, run(t, "", service(), fntest.Live(iapOn)), "")
	wantFaults(t, run(t, "", service(), fntest.Live(backendConfig("iap: {enabled: false}"))), "error iap-disabled")
}

func TestCheckIsQuietWhereIAPIsNotMeant(t *testing.T) {
	public := with(service(), "NodePort", "LoadBalancer") + ingress("number: 80")
	for name, input := range map[string]string{
		"no BackendConfig":         public,
		"IAP for another Service":  public + iapOn + resource("v1", "Service", "admin", "", onHTTP2),
		"BackendConfig without it": with(service(onHTTP2)+backendConfig("cdn: {enabled: true}"), "iap-backendconfig", "cached") + ingress("number: 80"),
		"gateway's package alone":  service(onHTTP2),
		"GKE Gateway":              service() + gkeGateway + backendPolicy("timeoutSec: 1"),
	} {
		t.Run(name, func(t *testing.T) { wantFaults(t, check(t, input), "") })
	}
}

// fixed runs what check suggests for its first finding.
func fixed(t *testing.T, input string) string {
	t.Helper()
	fix := check(t, input).Findings[0].Fix
	if fix == nil {
		t.Fatal("check suggests nothing")
	}
	return fntest.RunSteps(t, []fn.Step{*fix}, input).Output
}

func TestCheckSuggestsAFix(t *testing.T) {
	for name, c := range map[string]struct{ input, want string }{
		"no annotation": {service() + iapOn + ingress("number: 80"), "error iap-annotation-set"},
		"wrong port":    {service(onHTTP2) + iapOn + ingress("number: 443"), "error iap-annotation-set"},
		"operator":      {operator("k8s: {service: {type: NodePort}}") + iapOn + ingress("name: http2"), "error iap-annotation-set"},
		"GKE Gateway":   {service(onHTTP2) + iapOn + gkeGateway, "error iap-backend-policy-missing"},
	} {
		t.Run(name, func(t *testing.T) {
			wantFaults(t, check(t, c.input), c.want)
			wantFaults(t, check(t, fixed(t, c.input)), "")
		})
	}
}
