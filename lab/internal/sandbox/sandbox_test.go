package sandbox

import (
	"fmt"
	"strings"
	"testing"

	cluster "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	listener "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	_ "github.com/envoyproxy/go-control-plane/envoy/config/trace/v3"
	_ "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/ext_authz/v3"
	_ "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/lua/v3"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"sigs.k8s.io/yaml"

	"meshpatch.dev/meshpatch/lab/internal/identity"
	"meshpatch.dev/meshpatch/lab/internal/proxyconfig"
)

// No test here starts Envoy or opens a socket. Each place that must not survive has the word "outside" in its name.

func parse[M proto.Message](t *testing.T, into M, text string) M {
	t.Helper()
	data, err := yaml.YAMLToJSON([]byte(strings.ReplaceAll(text, "@@", "'@type': type.googleapis.com/")))
	if err == nil {
		err = protojson.Unmarshal(data, into)
	}
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return into
}

func confine(t *testing.T, config *proxyconfig.Config) (*Plan, error) {
	t.Helper()
	authority, err := identity.New()
	if err != nil {
		t.Fatal(err)
	}
	plan, err := Confine(config, Options{Port: func(string) (int, error) { return 1234, nil }, Authority: authority, AccessLog: "log"})
	if err != nil || plan.Rejection != "" {
		return plan, err
	}
	var all []byte
	for _, l := range plan.Listeners {
		all, _ = proto.MarshalOptions{}.MarshalAppend(all, l)
	}
	for _, c := range plan.Clusters {
		all, _ = proto.MarshalOptions{}.MarshalAppend(all, c)
	}
	// The name of a gRPC server lives on in that of its stub's cluster.
	if text := strings.ReplaceAll(string(all), "google_grpc|outside", ""); strings.Contains(text, "outside") {
		t.Errorf("the plan still names a place outside: %v %v", plan.Listeners, plan.Clusters)
	}
	return plan, nil
}

func withManager(t *testing.T, fields string) *proxyconfig.Config {
	t.Helper()
	return &proxyconfig.Config{Listeners: []*listener.Listener{parse(t, &listener.Listener{}, `{name: l, address: {socket_address: {address: outside, port_value: 80}},
  additional_addresses: [{address: {pipe: {path: outside}}}],
  filter_chains: [{filters: [{name: m, typed_config: {@@envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager, `+fields+`}}]}]}`)}}
}

func typed(name, value string) string {
	return fmt.Sprintf("{@@udpa.type.v1.TypedStruct, type_url: type.googleapis.com/%s, value: %s}", name, value)
}

func TestFiltersAreRedirectedOrNamed(t *testing.T) {
	const http = "envoy.extensions.filters.http."
	for config, want := range map[string]string{
		typed(http+"lua.v3.Lua", "{inline_code: a, newer_field: outside}"):                              "",
		typed(http+"ext_authz.v3.ExtAuthz", "{grpc_service: {google_grpc: {target_uri: 'outside:1'}}}"): "",
		typed(http+"dynamic_forward_proxy.v3.FilterConfig", "{dns_cache_config: {name: outside}}"):      "",
		typed("example.Unknown", "{address: outside}"):                                                  "",
		typed(http+"lua.v3.Lua", "{default_source_code: {filename: /outside}}"):                         "reads the pod's file /outside",
		typed(http+"aws_request_signing.v3.AwsRequestSigning", "{region: outside}"):                     "cannot tell",
		typed(http+"of_a_later_envoy.v3.Config", "{address: outside}"):                                  "cannot tell",
		typed("udpa.type.v1.TypedStruct", "{type_url: outside}"):                                        "inside a TypedStruct",
	} {
		plan, err := confine(t, withManager(t, "http_filters: [{name: mine, typed_config: "+config+"}]"))
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(plan.NotRun); (want == "") != (plan.NotRun == nil) || !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %q", config, got, want)
		}
	}
}

func TestLogsAndTracersStayInside(t *testing.T) {
	plan, err := confine(t, withManager(t, `access_log: [{typed_config: {@@envoy.extensions.access_loggers.file.v3.FileAccessLog, path: /outside}}],
  tracing: {provider: {name: xray, typed_config: {@@envoy.config.trace.v3.XRayConfig, segment_name: outside}}}`))
	if err != nil || len(plan.NotRun) != 1 || plan.NotRun[0].Name != "xray" {
		t.Errorf("got %+v, %v", plan, err)
	}
}

func TestWhatIsNoFilterIsRefused(t *testing.T) {
	_, err := confine(t, withManager(t, "rds: {route_config_name: a, config_source: {path_config_source: {path: /outside}}}"))
	if err == nil || !strings.Contains(err.Error(), "will not run listener l") {
		t.Errorf("got %v", err)
	}
}

func TestAConfigThatCannotBeReadIsNotRun(t *testing.T) {
	plan, err := confine(t, withManager(t, "http_filters: [{name: a, typed_config: "+typed("envoy.extensions.filters.http.lua.v3.Lua", "{inline_code: [outside]}")+"}]"))
	if err != nil || plan.Rejection == "" {
		t.Errorf("got %+v, %v", plan, err)
	}
}

func TestEveryClusterLeadsToItsStub(t *testing.T) {
	const (
		address   = "{socket_address: {address: outside, port_value: 1}}"
		endpoints = "load_assignment: {cluster_name: c, endpoints: [{lb_endpoints: [{endpoint: {address: " + address + "}}]}]}"
	)
	for _, fields := range []string{
		"type: EDS, eds_cluster_config: {service_name: outside}",
		"type: ORIGINAL_DST, lb_policy: CLUSTER_PROVIDED, original_dst_lb_config: {http_header_name: outside}",
		"type: LOGICAL_DNS, dns_resolvers: [" + address + "], upstream_bind_config: {source_address: {address: outside}}, " + endpoints,
		"cluster_type: {name: outside}",
		"load_assignment: {cluster_name: c, endpoints: [{lb_endpoints: [{endpoint: {address: {pipe: {path: /outside}}}}]}]}",
		"type: STRICT_DNS, " + endpoints + `, transport_socket: {name: tls, typed_config: {@@envoy.extensions.transport_sockets.tls.v3.UpstreamTlsContext,
  common_tls_context: {key_log: {path: /outside}, validation_context: {trusted_ca: {filename: /outside}}, tls_certificate_sds_secret_configs:
  [{name: outside, sds_config: {api_config_source: {grpc_services: [{google_grpc: {target_uri: outside}}]}}}]}}}`,
	} {
		plan, err := confine(t, &proxyconfig.Config{Clusters: []*cluster.Cluster{parse(t, &cluster.Cluster{}, "{name: c, "+fields+"}")}})
		if err != nil || plan.Rejection != "" {
			t.Fatalf("%s: %+v, %v", fields, plan, err)
		}
		if c := plan.Clusters[0]; c.GetType() != cluster.Cluster_STATIC || c.GetClusterType() != nil || !proto.Equal(c.GetLoadAssignment(), assignment("c", 1234)) {
			t.Errorf("%s: got %v", fields, c)
		}
	}
}
