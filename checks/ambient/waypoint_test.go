package ambient

import (
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/testing/meshtest"
)

func TestWhatZtunnelMakesOfARule(t *testing.T) {
	on := func(spec string) string { return namespace(inAmbient) + web + authorization(onWeb+spec) }
	meshtest.Cases{
		"DENY, HTTP alone":  {Input: on("action: DENY, rules: [{to: [{operation: {paths: [/a]}}]}]"), Want: "ambient-auth-lost * denies nothing"},
		"DENY, with a port": {Input: on("action: DENY, rules: [{to: [{operation: {paths: [/a], ports: ['80']}}]}]"), Want: "ambient-traffic-denied"},
		"DENY, in two clauses": {
			Input: on("action: DENY, rules: [{from: [{source: {namespaces: [a]}}], to: [{operation: {paths: [/a]}}]}]"), Want: "ambient-auth-lost",
		},
		"DENY by trust domain":  {Input: on("action: DENY, rules: [{from: [{source: {notTrustDomains: [a]}}]}]"), Want: "ambient-auth-lost"},
		"ALLOW by trust domain": {Input: on("rules: [{from: [{source: {trustDomains: [a]}}]}]"), Want: "ambient-traffic-denied"},
		"ALLOW, widened":        {Input: on("rules: [{from: [{source: {trustDomains: [a], namespaces: [a]}}]}]"), Want: "ambient-auth-lost * every trust"},
	}.Run(t, Check)
}

func TestWaypointsThatDoNotGetTheRequest(t *testing.T) {
	const uses, label = inAmbient + ", istio.io/use-waypoint: w", ", istio.io/ingress-use-waypoint: 'true'"
	login := web + authorization(onService+custom)
	elsewhere := func(allowed string) string {
		return namespace(uses+", istio.io/use-waypoint-namespace: infra") + login + meshtest.Resource("APIGateway", "infra/w",
			"gatewayClassName: istio-waypoint, listeners: [{name: mesh, port: 15008, protocol: HBONE, allowedRoutes: {namespaces: {"+allowed+"}}}]")
	}
	forPods := strings.Replace(waypoint, "name: w,", "name: w, labels: {istio.io/waypoint-for: workload},", 1)
	onWaypoint := web + authorization("targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: w}], "+custom)
	routed := waypoint + resource("networking.istio.io/v1", "VirtualService", "v", "hosts: [a.io], gateways: [g], http: [{route: [{destination: {host: web}}]}]")
	entry := resource("networking.istio.io/v1", "ServiceEntry", "e", "hosts: [a.io]") +
		authorization("targetRefs: [{group: networking.istio.io, kind: ServiceEntry, name: e}], "+custom)
	meshtest.Cases{
		"bound":                       {Input: namespace(uses) + waypoint + login},
		"for workloads":               {Input: namespace(uses) + forPods + login, Want: "ambient-auth-lost * waypoint-for"},
		"for workloads, by Gateway":   {Input: namespace(uses) + forPods + onWaypoint, Want: "waypoint-for"},
		"a misspelt waypoint":         {Input: namespace(uses+"w") + waypoint + login, Want: "has only Gateway shop/w"},
		"another namespace":           {Input: elsewhere(""), Want: "allowedRoutes"},
		"admitted":                    {Input: elsewhere("from: Selector, selector: {matchLabels: {kubernetes.io/metadata.name: shop}}")},
		"a ServiceEntry":              {Input: namespace(inAmbient) + entry, Want: "ServiceEntry shop/e has no waypoint"},
		"ingress":                     {Input: namespace(uses) + login + routed, Want: "goes past the waypoint"},
		"ingress, by Gateway":         {Input: namespace(uses) + onWaypoint + routed, Want: "goes past the waypoint"},
		"labelled":                    {Input: namespace(uses+label) + login + routed},
		"1.24: a labelled namespace":  {Input: namespace(uses+label) + login + routed, Want: "label Service shop/web"},
		"a policy for callers inside": {Input: namespace(uses) + web + routed + authorization(onService+"rules: [{from: [{source: {namespaces: [a]}}]}]")},
	}.Run(t, Check)
}
