package enableiap_test

import (
	"testing"

	"meshpatch.dev/meshpatch/internal/testing/fntest"
)

func TestHealthChecksWithoutIAP(t *testing.T) {
	const fails = "warning iap-health-check-fails"
	pods := service(currentKey+`: '{"default": "edge"}'`, withNEG) + ingress("number: 80")
	config := func(check string) string {
		return with(backendConfig("healthCheck: {"+check+"}"), "iap-backendconfig", "edge")
	}
	serving := func(host string) string {
		return resource("networking.istio.io/v1", "Gateway", "edge", "selector: {istio: ingressgateway}, servers: [{port: {number: 80}, hosts: ['"+host+"']}]")
	}
	policy := func(check string) string {
		return service() + gkeGateway + resource("networking.gke.io/v1", "HealthCheckPolicy", "edge",
			"targetRef: {kind: Service, name: istio-ingressgateway}, default: {config: {"+check+"}}")
	}
	for name, c := range map[string]struct{ input, want, cause string }{
		"status port":             {pods + config("requestPath: /healthz/ready, port: 15021"), "", ""},
		"the agent's port":        {pods + config("requestPath: /healthz/ready, port: 15020"), "", ""},
		"traffic port":            {pods + config("requestPath: /healthz/ready, port: 8080"), fails, "on port 15021"},
		"serving port":            {pods + config("requestPath: /healthz/ready"), fails, "traffic port"},
		"the Service's port":      {pods + config("requestPath: /healthz/ready, port: 80"), fails, "port 80"},
		"path left out":           {pods + config("port: 15021"), fails, "404"},
		"TLS to the status port":  {pods + config("type: HTTPS, requestPath: /healthz/ready, port: 15021"), fails, "plain HTTP"},
		"routed to status port":   {pods + config("requestPath: /healthz/ready") + resource("networking.istio.io/v1", "VirtualService", "health", "http: [{match: [{uri: {exact: /healthz/ready}}]}]"), "", ""},
		"an application's path":   {pods + config("requestPath: /up") + serving("*"), "", ""},
		"only named hosts":        {pods + config("checkIntervalSec: 5") + serving("a.example.com"), fails, "named hosts"},
		"servers out of sight":    {pods + config("checkIntervalSec: 5"), "", ""},
		"no BackendConfig":        {service(withNEG) + ingress("number: 80") + serving("a.example.com"), fails, "in a BackendConfig"},
		"no sign of GKE":          {service() + ingress("number: 80") + serving("a.example.com"), "", ""},
		"node port not in sight":  {with(pods, "true", "false") + config("requestPath: /healthz/ready, port: 31000"), "", ""},
		"policy":                  {policy("type: HTTP, httpHealthCheck: {requestPath: /healthz/ready, port: 15021}"), "", ""},
		"policy on traffic port":  {policy("type: HTTP, httpHealthCheck: {requestPath: /healthz/ready}"), fails, "traffic port"},
		"policy that uses TCP":    {policy("type: TCP") + serving("a.example.com"), "", ""},
		"GKE Gateway without one": {service() + gkeGateway + serving("a.example.com"), fails, "in a HealthCheckPolicy"},
	} {
		t.Run(name, func(t *testing.T) {
			result := check(t, c.input)
			wantFaults(t, result, c.want)
			wantText(t, result.Text(), c.cause)
		})
	}
}

func TestAudienceIsRefusedWhereIstioCutsTheIssuer(t *testing.T) {
	for version, want := range map[string]string{
		"1.20.8": "", "1.21.0": "error iap-token-unplaceable", "1.21.0-distroless": "error iap-token-unplaceable", "1.21.1": "", "1.21": "warning iap-token-unplaceable",
	} {
		t.Run(version, func(t *testing.T) {
			wantFaults(t, run(t, "ports: http2, "+audience, service()+probing("15021")+istiod("istio-system", version)), want)
			wantFaults(t, run(t, "ports: http2, "+audience, service()+probing("15021"), fntest.Live(istiod("istio-system", version))), want)
		})
	}
}

func TestIngressesAndGatewaysOfTheClusterCount(t *testing.T) {
	input := service() + probing("15021")
	twin := with(service(), "namespace: istio-system", "namespace: partners")
	for name, c := range map[string]struct{ spec, live, without, with string }{
		"an Ingress on another port":    {"ports: http2", ingress("number: 443"), "", "error iap-port-unprotected"},
		"an Ingress shows the ports":    {audience, ingress("number: 80"), "error iap-token-unplaceable", ""},
		"a GKE Gateway in front":        {"ports: http2", gkeGateway, "", "error iap-backend-policy-missing"},
		"a gateway with the same label": {"ports: http2, " + audience, twin, "", "error iap-token-locks-out"},
	} {
		t.Run(name, func(t *testing.T) {
			wantFaults(t, run(t, c.spec, input), c.without)
			wantFaults(t, run(t, c.spec, input, fntest.Live(c.live)), c.with)
		})
	}
}
