package facts

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/e2e/internal/lab"
	"meshpatch.dev/meshpatch/functions/targetistio"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/report/labreport"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
)

// rejection gives the reason of Istio's validation or of Envoy, or "".
func rejection(report *labreport.Report) string {
	for _, f := range report.Findings {
		if f.Code == "resource-rejected" || f.Code == "config-rejected" {
			return f.Message
		}
	}
	return report.Error
}

// errorsOf gives the errors that check finds on the lab's minor.
func errorsOf(t *testing.T, input string, report *labreport.Report) fn.Findings {
	t.Helper()
	result := fntest.Check(t, targetistio.Definition, input, fn.CheckOptions{Istio: minorOf(t, report).String()})
	if result.Err != nil {
		t.Fatal(result.Err)
	}
	return slices.DeleteFunc(result.Findings, func(f *fn.Finding) bool { return f.Severity != fn.Error })
}

// Each patch has a hole. With the first filling, Envoy and check must both reject it, and with the second both accept it.
func TestEnvoyRejectsWhatCheckSaysItDoes(t *testing.T) {
	patch := func(applyTo, operation, value string) string {
		return fmt.Sprintf("{applyTo: %s, patch: {operation: %s, value: %s}}", applyTo, operation, value)
	}
	filter := func(applyTo, name, fields string) string {
		return patch(applyTo, "INSERT_FIRST", "{name: a, typed_config: "+typed(envoy.ConfigOf("envoy.filters."+name), fields)+"}")
	}
	wrapped := func(fields string) string {
		return patch("HTTP_FILTER", "INSERT_FIRST", "{name: a, typed_config: "+typed(envoy.UDPATypedStruct, fields)+"}")
	}
	route := func(fields string) string { return patch("HTTP_ROUTE", "INSERT_FIRST", "{"+fields+"}") }
	answer := func(fields string) string {
		return route("match: {prefix: /a}, direct_response: {status: 200}, " + fields)
	}
	cluster := func(fields string) string { return patch("CLUSTER", "ADD", "{name: a, "+fields+"}") }
	endpoints := func(hosts ...string) (text string) {
		for _, host := range hosts {
			text += "{endpoint: {address: {socket_address: {address: " + host + ", port_value: 9}}}}, "
		}
		return "load_assignment: {cluster_name: a, endpoints: [{lb_endpoints: [" + text + "]}]}"
	}
	const bucket, limit = "token_bucket: {max_tokens: 1, fill_interval: 1s}", "envoy.filters.http.local_ratelimit"
	connections := "{name: a, typed_config: " + typed(envoy.ConfigOf("envoy.filters.network.rbac"), "stat_prefix: a") + "}"
	cors, router := typed(envoy.ConfigOf("envoy.filters.http.cors"), ""), typed(envoy.ConfigOf(envoy.Router), "")
	tests := [][3]string{
		{filter("HTTP_FILTER", "http.local_ratelimit", "@@"), bucket, "stat_prefix: a"},
		{filter("HTTP_FILTER", "http.local_ratelimit", "stat_prefix: a, token_bucket: {max_tokens: 1, fill_interval: @@}"), "0.01s", "0.05s"},
		{filter("HTTP_FILTER", "http.local_ratelimit", "stat_prefix: a, "+bucket+", descriptors: [{entries: [{key: a, value: a}], "+bucket+"}, {entries: [{key: a, value: @@}], "+bucket+"}]"), "a", "b"},
		{filter("HTTP_FILTER", "http.local_ratelimit", "stat_prefix: a, "+bucket+", descriptors: [{entries: [{key: a, value: a}], token_bucket: {max_tokens: 1, fill_interval: @@}}]"), "0.01s", "1.5s"},
		{answer("typed_per_filter_config: {a: " + typed(envoy.ConfigOf(limit), "stat_prefix: a, @@") + "}"), "", bucket},
		{filter("NETWORK_FILTER", "network.local_ratelimit", "stat_prefix: a, token_bucket: {max_tokens: 1, fill_interval: @@}"), "0.01s", "1s"},
		{filter("HTTP_FILTER", "http.jwt_authn", "rules: [{match: {prefix: /}, requires: {@@}}]"), "provider_name: a", "allow_missing: {}"},
		{filter("HTTP_FILTER", "http.buffer", "max_request_bytes: @@"), "0", "1"},
		{filter("HTTP_FILTER", "http.ext_authz", "http_service: {server_uri: {uri: a, cluster: a, timeout: 1s}, authorization_request: {allowed_headers: {patterns: [{exact: a}]}}}, @@"),
			"allowed_headers: {patterns: [{exact: a}]}", ""},
		{patch("@@", "INSERT_FIRST", connections), "HTTP_FILTER", "NETWORK_FILTER"},
		{patch("NETWORK_FILTER", "@@", connections), "ADD", "INSERT_FIRST"},
		{"{applyTo: HTTP_FILTER, match: {listener: {filterChain: {filter: {name: " + envoy.ConnectionManager + ", subFilter: {name: " + envoy.Router +
			"}}}}}, patch: {operation: REPLACE, value: {name: a, typed_config: @@}}}", cors, router},
		{patch("HTTP_FILTER", "INSERT_BEFORE", "{name: a, typed_config: @@}"), router, cors},
		{patch("NETWORK_FILTER", "MERGE", "{typed_config: "+typed(envoy.ConfigOf(envoy.ConnectionManager), "@@")+"}"), "http_filters: [{name: a, typed_config: " + cors + "}]", "via: a"},
		{patch("NETWORK_FILTER", "MERGE", "{typed_config: "+typed(envoy.ConfigOf(envoy.ConnectionManager), "max_request_headers_kb: @@")+"}"), "9000", "96"},
		{route("direct_response: {status: 200}, @@"), "", "match: {prefix: /}"},
		{route("match: {prefix: /}, direct_response: {status: @@}"), "99", "204"},
		{route("match: {safe_regex: {regex: '@@'}}, direct_response: {status: 200}"), "/(?!admin).*", `/\C*`},
		{route("match: {prefix: /}, route: {cluster: a, prefix_rewrite: /a, @@}"), "regex_rewrite: {pattern: {regex: a}, substitution: b}", ""},
		{route("match: {prefix: /}, route: {weighted_clusters: {clusters: [{name: a, weight: @@}]}}"), "0", "1"},
		{answer("request_headers_to_add: [{header: {key: '@@', value: a}}]"), ":path", "path"},
		{answer("response_headers_to_add: [{header: {key: '@@', value: a}}]"), ":status", "status"},
		{answer("request_headers_to_remove: [@@]"), "host", "hosts"},
		{answer("response_headers_to_add: [{header: {key: a, value: '@@'}}]"), "100%", "100%% %REQ(x-a):5% %START_TIME(%s.%3f)%"},
		{answer("response_headers_to_add: [{header: {key: a, value: a}, append_action: ADD_IF_ABSENT, @@}]"), "append: false", ""},
		{cluster("type: @@, " + endpoints("localhost")), "STATIC", "STRICT_DNS"},
		{cluster("transport_socket: {name: envoy.transport_sockets.tls, @@}"), "", "typed_config: " + typed(envoy.UpstreamTLS, "")},
		{patch("CLUSTER", "MERGE", "{transport_socket: {name: envoy.transport_sockets.tls, @@}}"), "", "typed_config: " + typed(envoy.UpstreamTLS, "")},
		{cluster("transport_socket: {name: tls, typed_config: " + typed("@@", "") + "}"), envoy.DownstreamTLS, envoy.UpstreamTLS},
		{patch("HTTP_FILTER", "INSERT_FIRST", "{name: a, typed_config: @@}"), typed(envoy.UpstreamTLS, ""), cors},
		{wrapped("@@"), "", "type_url: " + envoy.TypeURL(envoy.LuaType)},
		{wrapped("type_url: " + envoy.TypeURL(envoy.ConfigOf("envoy.filters.http.buffer")) + ", @@"), "", "value: {max_request_bytes: 1}"},
		{patch("CLUSTER", "MERGE", "{connect_timeout: @@}"), "-1s", "1m"},
	}
	var inputs []string
	for _, test := range tests {
		for _, filling := range test[1:] {
			inputs = append(inputs, filterWith("probe", strings.Replace(test[0], "@@", filling, 1)))
		}
	}
	for i, report := range lab.InspectEach(t, gateway, inputs) {
		found, faulty := errorsOf(t, inputs[i], report), i%2 == 0
		if (rejection(report) != "") != faulty || (len(found) > 0) != faulty {
			t.Errorf("%s\nis faulty: %t; the lab says %q, and check has %d errors", inputs[i], faulty, rejection(report), len(found))
		}
	}
}
