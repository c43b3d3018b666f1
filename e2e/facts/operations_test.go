// Package facts holds what meshpatch knows of Istio and Envoy to Istio's own generator and a real Envoy.
package facts

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/e2e/internal/lab"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/facts/istio/crd"
	"meshpatch.dev/meshpatch/internal/report/labreport"
)

// gateway has one listener, virtual host and route, so that a patch without a match applies once.
const gateway = `apiVersion: networking.istio.io/v1
kind: Gateway
metadata: {name: web, namespace: istio-system}
spec:
  selector: {istio: ingressgateway}
  servers: [{port: {number: 80, name: http, protocol: HTTP}, hosts: [shop.example.com]}]
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: shop, namespace: istio-system}
spec:
  hosts: [shop.example.com]
  gateways: [web]
  http: [{name: all, route: [{destination: {host: shop.shop.svc.cluster.local, port: {number: 80}}}]}]
`

func filterWith(name string, patches ...string) string {
	return fmt.Sprintf("apiVersion: networking.istio.io/v1alpha3\nkind: EnvoyFilter\nmetadata: {name: %s, namespace: istio-system}\nspec:\n  configPatches: [%s]\n",
		name, strings.Join(patches, ", "))
}

func typed(message, fields string) string {
	return fmt.Sprintf(`{"@type": %s, %s}`, envoy.TypeURL(message), fields)
}

// hooks gives the gateway a listener filter and a filter that waits for an extension config.
var hooks = filterWith("a-hooks",
	`{applyTo: LISTENER, patch: {operation: MERGE, value: {listener_filters: [{name: proxy, typed_config: `+typed(envoy.ConfigOf(envoy.ProxyProtocol), "")+`}]}}}`,
	`{applyTo: HTTP_FILTER, patch: {operation: INSERT_BEFORE, value: {name: new, config_discovery: {config_source: {ads: {}}, type_urls: [`+envoy.TypeURL(envoy.LuaType)+`]}}}}`,
) + "  priority: -1\n"

// probes gives, for each applyTo, a value that changes whatever it is put in, and the match that an anchor needs.
var probes = map[string]struct {
	value   string
	anchors map[string]any
}{
	"LISTENER":            {`{name: new, stat_prefix: new}`, nil},
	"LISTENER_FILTER":     {`{name: new, typed_config: ` + typed(envoy.ConfigOf(envoy.ProxyProtocol), "stat_prefix: new") + `}`, map[string]any{"listener.listenerFilter": "proxy"}},
	"FILTER_CHAIN":        {`{name: new, filters: [{name: new}]}`, nil},
	"NETWORK_FILTER":      {`{name: new}`, map[string]any{"listener.filterChain.filter.name": envoy.ConnectionManager}},
	"HTTP_FILTER":         {`{name: other}`, map[string]any{"listener.filterChain.filter.name": envoy.ConnectionManager, "listener.filterChain.filter.subFilter.name": envoy.Router}},
	"ROUTE_CONFIGURATION": {`{name: new, internal_only_headers: [new]}`, nil},
	"VIRTUAL_HOST":        {`{name: new, domains: [new]}`, nil},
	"HTTP_ROUTE":          {`{name: new}`, map[string]any{"routeConfiguration.vhost.route.name": "all"}},
	"CLUSTER":             {`{name: new, alt_stat_name: new}`, nil},
	"EXTENSION_CONFIG":    {`{name: new, typed_config: ` + typed(envoy.LuaType, "stat_prefix: new") + `}`, nil},
	"BOOTSTRAP":           {`{stats_flush_interval: 9s}`, nil},
}

func probe(applyTo, operation string, conditions map[string]any) string {
	match := map[string]any{}
	for path, value := range conditions {
		parts, at := strings.Split(path, "."), match
		for _, part := range parts[:len(parts)-1] {
			if at[part] == nil {
				at[part] = map[string]any{}
			}
			at = at[part].(map[string]any)
		}
		at[parts[len(parts)-1]] = value
	}
	text, _ := json.Marshal(match)
	return filterWith("probe", fmt.Sprintf("{applyTo: %s, match: %s, patch: {operation: %s, value: %s}}", applyTo, text, operation, probes[applyTo].value))
}

func minorOf(t *testing.T, report *labreport.Report) istio.Minor {
	t.Helper()
	minor, err := istio.ParseMinor(report.Istio)
	if err != nil {
		t.Fatal(err)
	}
	return minor
}

func rejectedByIstio(report *labreport.Report) bool {
	return slices.ContainsFunc(report.Findings, func(f labreport.Finding) bool { return f.Code == "resource-rejected" })
}

// Each applyTo is tried with each operation, then without its anchor, and then with each match field at a value that nothing has.
func TestIstiodActsOnWhatTheTablesSay(t *testing.T) {
	type trial struct {
		name    string
		changes istio.Set
		// needs is where the CRD has the field. An inner field's trial may be one that Istio's validation rejects.
		needs     istio.Set
		mayReject bool
	}
	var trials []trial
	var inputs []string
	patch := crd.Lookup("networking.istio.io", "EnvoyFilter").Spec.At("configPatches.[]")
	for applyTo := range patch.At("applyTo").Enum {
		for operation := range patch.At("patch.operation").Enum {
			if applyTo == "INVALID" || operation == "INVALID" {
				continue
			}
			applies, anchors, name := istio.Applies(applyTo, operation).Set, probes[applyTo].anchors, operation+" of "+applyTo
			add := func(tr trial, conditions map[string]any) {
				trials, inputs = append(trials, tr), append(inputs, probe(applyTo, operation, conditions))
			}
			add(trial{name, applies, istio.Always, false}, anchors)
			if applies == 0 {
				continue
			}
			if istio.NeedsAnchor(applyTo, operation) {
				add(trial{name + " without an anchor", 0, istio.Always, false}, nil)
			} else if anchors != nil {
				add(trial{name + " without an anchor", applies, istio.Always, false}, nil)
			}
			for _, field := range istio.MatchFields {
				if family(field.Of) != family(applyTo) {
					continue
				}
				conditions, schema := map[string]any{}, patch.At("match."+field.Path)
				maps.Copy(conditions, anchors)
				switch conditions[field.Path] = "nothing"; {
				case schema.Enum != nil:
					conditions[field.Path] = "REDIRECT"
				case strings.HasSuffix(field.Path, "Number") || strings.HasSuffix(field.Path, "Port"):
					conditions[field.Path] = 9
				case field.Of == "NETWORK_FILTER" && !istio.NeedsAnchor(applyTo, operation):
					delete(conditions, "listener.filterChain.filter.subFilter.name")
				}
				add(trial{name + " with " + field.Path, applies &^ field.ReadOn(applyTo, operation), schema.Minors, strings.Contains(field.Path, ".filter.")}, conditions)
			}
		}
	}
	judged := map[bool]int{}
	for i, report := range lab.InspectEach(t, gateway+"---\n"+hooks, inputs, "--no-envoy") {
		tr, minor := trials[i], minorOf(t, report)
		if !tr.needs.Has(minor) || tr.mayReject && rejectedByIstio(report) {
			continue
		}
		changed := slices.ContainsFunc(report.Patches, func(p *labreport.Patch) bool { return p.EnvoyFilter == "istio-system/probe" && len(p.Changes) > 0 })
		if judged[changed]++; report.Error != "" || rejectedByIstio(report) || changed != tr.changes.Has(minor) {
			t.Errorf("%s: changes the config: %t. %s %v", tr.name, changed, report.Error, lab.Errors(report))
		}
	}
	t.Logf("%d patches changed the config and %d did not", judged[true], judged[false])
}

func family(applyTo string) string {
	switch applyTo {
	case "ROUTE_CONFIGURATION", "VIRTUAL_HOST", "HTTP_ROUTE":
		return "routes"
	case "CLUSTER", "EXTENSION_CONFIG", "BOOTSTRAP":
		return applyTo
	}
	return "listeners"
}
