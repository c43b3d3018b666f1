package matches

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/e2e/internal/lab"
	"meshpatch.dev/meshpatch/internal/facts/istio"
)

const managerType = "'@type': type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager"

func mergeFilter(attachment pods, patches ...string) string {
	return fmt.Sprintf("---\napiVersion: networking.istio.io/v1alpha3\nkind: EnvoyFilter\nmetadata: {name: f, namespace: %s}\nspec: {%s, configPatches: [%s]}\n",
		attachment.namespace, attachment.attachment, strings.Join(patches, ", "))
}

func intoManager(context, fields string) string {
	return fmt.Sprintf("{applyTo: NETWORK_FILTER, match: {context: %s, listener: {filterChain: {filter: {name: %s}}}}, patch: {operation: MERGE, value: {typed_config: {%s, %s}}}}",
		context, manager, managerType, fields)
}

var (
	sidecar = pods{"shop", "cart", "workloadSelector: {labels: {app: cart}}"}
	ingress = pods{"istio-system", "istio-ingressgateway", "workloadSelector: {labels: {istio: ingressgateway}}"}
)

// Istio sets each field, and a MERGE of its zero value changes nothing.
func TestZeroValuesDoNotMerge(t *testing.T) {
	applyTo := map[string]string{"Listener": "LISTENER", "RouteConfiguration": "ROUTE_CONFIGURATION", "VirtualHost": "VIRTUAL_HOST", "Route": "HTTP_ROUTE", "Cluster": "CLUSTER"}
	settings := slices.DeleteFunc(slices.Clone(istio.Settings), func(s istio.Setting) bool { return s.Zero == "" })
	targets := map[istio.Sides]pods{istio.OnGateway: ingress, istio.OnInbound: sidecar}
	var inputs []string
	for i, s := range settings {
		context := "GATEWAY"
		if settings[i].Sides &= -s.Sides; settings[i].Sides == istio.OnInbound {
			context = "SIDECAR_INBOUND"
		}
		fields := strings.ReplaceAll(s.Path, ".", ": {") + ": " + s.Zero + strings.Repeat("}", strings.Count(s.Path, "."))
		patch := fmt.Sprintf("{applyTo: %s, match: {context: %s}, patch: {operation: MERGE, value: {%s}}}", applyTo[s.Message], context, fields)
		if applyTo[s.Message] == "" {
			patch = intoManager(context, fields)
		}
		if s.Message == "Route" {
			patch = strings.Replace(patch, "GATEWAY", "GATEWAY, routeConfiguration: {vhost: {route: {action: ROUTE}}}", 1)
		}
		inputs = append(inputs, mergeFilter(targets[settings[i].Sides], patch))
	}
	tracing := "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: istio, namespace: istio-system}\ndata: {mesh: '{defaultProviders: {tracing: [z]}, " +
		"extensionProviders: [{name: z, zipkin: {service: cart.shop.svc.cluster.local, port: 80}}]}'}\n"
	for i, report := range lab.InspectEach(t, newWorld(1).text.String()+tracing, inputs, "--no-envoy", "--config-dump") {
		s, isSet := settings[i], false
		if report.Error != "" || len(report.Patches) != 1 || len(report.Patches[0].Reaches) == 0 {
			t.Fatalf("%s: %s %v", s.Path, report.Error, lab.Errors(report))
		}
		key := strings.TrimSuffix(s.Path, ".value")
		for _, proxy := range report.Proxies {
			config := fmt.Sprintf("%s%s%s", proxy.Config.Listeners, proxy.Config.Routes, proxy.Config.Clusters)
			isSet = isSet || proxy.Name == report.Patches[0].Reaches[0] && strings.Contains(config, `"`+key[strings.LastIndex(key, ".")+1:]+`"`)
		}
		if changes := report.Patches[0].Changes; len(changes) > 0 || !isSet {
			t.Errorf("%s: Istio sets it: %t; a MERGE of %s changes %v", s.Path, isSet, s.Zero, changes)
		}
	}
}

func TestAMergeOfAnotherTypeLosesLaterPatches(t *testing.T) {
	const wrong = "{applyTo: HTTP_FILTER, match: {context: SIDECAR_INBOUND}, patch: {operation: MERGE, value: {typed_config: " +
		"{'@type': type.googleapis.com/envoy.extensions.filters.http.router.v3.Router, suppress_envoy_headers: true}}}}"
	good := intoManager("SIDECAR_INBOUND", "via: marker")
	reports := lab.InspectEach(t, newWorld(1).text.String(), []string{mergeFilter(sidecar, good), mergeFilter(sidecar, wrong, good)}, "--no-envoy", "--config-dump", "--workload", "shop/cart")
	var counts []int
	for _, report := range reports {
		if len(report.Proxies) != 1 {
			t.Fatalf("%s %v", report.Error, lab.Errors(report))
		}
		counts = append(counts, strings.Count(fmt.Sprintf("%s", report.Proxies[0].Config.Listeners), "marker"))
	}
	if counts[1] >= counts[0] {
		t.Errorf("the other patch reaches %d filter chains alone, and %d beside the MERGE", counts[0], counts[1])
	}
}

func TestEnvoyRejectsWebsocketListedTwice(t *testing.T) {
	upgrade := func(name string) string {
		return mergeFilter(sidecar, intoManager("SIDECAR_INBOUND", "upgrade_configs: [{upgrade_type: "+name+"}]"))
	}
	reports := lab.InspectEach(t, newWorld(1).text.String(), []string{upgrade("CONNECT"), upgrade("websocket")}, "--workload", "shop/cart")
	lab.MustPass(t, reports[0])
	if errors := strings.Join(lab.Errors(reports[1]), "\n"); !strings.Contains(errors, "multiple upgrade configs") {
		t.Errorf("got %q", errors)
	}
}
