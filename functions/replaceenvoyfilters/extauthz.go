package replaceenvoyfilters

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/policy"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/xds"
	"meshpatch.dev/meshpatch/internal/mesh/workload"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// offByDefault lists switches of ExtAuthz that a provider cannot turn on, and that may be spelt out as false.
var offByDefault = []string{
	"clear_route_cache", "include_peer_certificate", "include_tls_session", "failure_mode_allow_header_add", "validate_mutations", "encode_raw_headers",
}

// convertExtAuthz is the inverse of generateHTTPConfig and generateGRPCConfig in istiod.
func (p *plan) convertExtAuthz() {
	config := p.filter.Config
	carried := []string{"http_service", "grpc_service", "transport_api_version", "failure_mode_allow", "status_on_error", "with_request_body", "stat_prefix"}
	for _, name := range offByDefault {
		if value, isBool := node.ParseBool(node.Text(envoy.Get(config, name))); isBool && !value {
			carried = append(carried, name)
		}
	}
	if service := envoy.Get(config, "http_service"); service != nil {
		p.only(config, append(carried, "allowed_headers")...)
		p.provider = &provider{kind: "envoyExtAuthzHttp", settings: p.readHTTPService(service)}
	} else {
		p.only(config, carried...)
		p.provider = &provider{kind: "envoyExtAuthzGrpc", settings: p.readGRPCService(envoy.Get(config, "grpc_service"))}
	}
	p.readCommonSettings(config)
	p.noteStatPrefix()
	for _, w := range p.workloads() {
		p.refuseSecondProvider(w)
		p.checkPort(w)
	}
	p.kind, p.spec = mesh.AuthorizationPolicy, node.Map(
		node.Entry("action", node.String("CUSTOM")), node.Entry("provider", p.provider.reference()), node.Entry("rules", node.List(p.rule())))
	p.nameProvider()
}

func (p *plan) readCommonSettings(config *node.Node) {
	body := envoy.Get(config, "with_request_body")
	p.only(body, "max_request_bytes", "allow_partial_message", "pack_as_bytes")
	if body != nil {
		size, err := strconv.Atoi(node.Text(envoy.Get(body, "max_request_bytes")))
		if err != nil || size <= 0 {
			p.refuse(body, "with_request_body has no max_request_bytes, so Envoy rejects it today")
		}
		body = node.Map(node.Entry("maxRequestBytes", node.Int(size)),
			node.Entry("allowPartialMessage", p.readSwitch(body, "allow_partial_message")), node.Entry("packAsBytes", p.readSwitch(body, "pack_as_bytes")))
	}
	p.provider.settings.Content = append(p.provider.settings.Content, node.Map(
		node.Entry("failOpen", p.readSwitch(config, "failure_mode_allow")),
		node.Entry("statusOnError", p.readStatus(envoy.Get(config, "status_on_error", "code"))),
		node.Entry("includeRequestBodyInCheck", body),
	).Content...)
}

// readSwitch gives true, or for false nothing.
func (p *plan) readSwitch(message *node.Node, name string) *node.Node {
	value := envoy.Get(message, name)
	if _, isBool := node.ParseBool(node.Text(value)); value != nil && (!isBool || node.IsString(value)) {
		p.refuse(value, "%s is neither true nor false", name)
	}
	if !node.IsTrue(value) {
		return nil
	}
	return node.Bool(true)
}

// readStatus turns a name of Envoy's StatusCode, such as GatewayTimeout, into its number.
func (p *plan) readStatus(code *node.Node) *node.Node {
	if code == nil {
		return nil
	}
	for number := http.StatusOK; number <= http.StatusNetworkAuthenticationRequired; number++ {
		name := strings.ReplaceAll(http.StatusText(number), " ", "")
		if envoy.Lookup("envoy.type.v3.StatusCode").Field(name) != nil && (code.Value == name || code.Value == strconv.Itoa(number)) {
			return node.String(strconv.Itoa(number))
		}
	}
	p.refuse(code, "meshpatch does not know the number of the status %s", code.Value)
	return nil
}

func (p *plan) readHTTPService(service *node.Node) *node.Node {
	server, request, response := envoy.Get(service, "server_uri"), envoy.Get(service, "authorization_request"), envoy.Get(service, "authorization_response")
	p.only(service, "server_uri", "path_prefix", "authorization_request", "authorization_response")
	p.only(server, "uri", "cluster", "timeout")
	p.only(request, "allowed_headers", "headers_to_add")
	p.only(response, "allowed_upstream_headers", "allowed_client_headers", "allowed_client_headers_on_success")
	prefix, allowed := envoy.Get(service, "path_prefix"), envoy.Get(p.filter.Config, "allowed_headers")
	switch {
	case node.Text(prefix) != "" && (!strings.HasPrefix(prefix.Value, "/") || strings.Contains(prefix.Value, "%")):
		p.refuse(prefix, "a provider's pathPrefix must be a plain path that starts with a slash")
	case allowed != nil && envoy.Get(request, "allowed_headers") != nil:
		p.refuse(allowed, "allowed_headers is set in two places, so Envoy rejects it today")
	case envoy.Get(server, "timeout") == nil:
		p.refuse(server, "server_uri has no timeout, so Envoy rejects it today")
	}
	host, port := p.readCluster(envoy.Get(server, "cluster"), false)
	return node.Map(
		node.Entry("service", node.String(host)), node.Entry("port", node.Int(port)),
		node.Entry("timeout", p.readTimeout(envoy.Get(server, "timeout"))),
		node.Entry("pathPrefix", text(node.Text(prefix))),
		node.Entry("includeRequestHeadersInCheck", p.readHeaderList(cmp.Or(allowed, envoy.Get(request, "allowed_headers")))),
		node.Entry("includeAdditionalHeadersInCheck", p.readAddedHeaders(envoy.Get(request, "headers_to_add"))),
		node.Entry("headersToUpstreamOnAllow", p.readHeaderList(envoy.Get(response, "allowed_upstream_headers"))),
		node.Entry("headersToDownstreamOnDeny", p.readHeaderList(envoy.Get(response, "allowed_client_headers"))),
		node.Entry("headersToDownstreamOnAllow", p.readHeaderList(envoy.Get(response, "allowed_client_headers_on_success"))),
	)
}

func (p *plan) readGRPCService(service *node.Node) *node.Node {
	viaEnvoy, viaGoogle := envoy.Get(service, "envoy_grpc"), envoy.Get(service, "google_grpc")
	p.only(service, "envoy_grpc", "google_grpc", "timeout")
	p.only(viaEnvoy, "cluster_name", "authority")
	p.only(viaGoogle, "target_uri", "stat_prefix")
	if version := node.Text(envoy.Get(p.filter.Config, "transport_api_version")); version != "V3" && (version == "V2" || !p.minors.Within(istio.TransportV3ByDefault.Set)) {
		p.refuse(nil, "a provider speaks version 3 of the ext_authz protocol, and the filter does not ask for that; run TargetIstio first")
	}
	var host string
	var port int
	if viaGoogle != nil {
		host, port = p.readAddress(envoy.Get(viaGoogle, "target_uri"))
	} else {
		host, port = p.readCluster(envoy.Get(viaEnvoy, "cluster_name"), true)
	}
	if authority := envoy.Get(viaEnvoy, "authority"); authority != nil && authority.Value != host {
		p.refuse(authority, "a provider always sends the authority %s", host)
	}
	for _, w := range p.workloads() {
		if !p.onlyHTTP(w) {
			p.differs(tcpChecked, "it would also ask the authorization service about each TCP connection to %s that is not HTTP", describe(w))
		}
	}
	// Envoy waits 200 ms by default, and a provider 600 s.
	timeout := cmp.Or(p.readTimeout(envoy.Get(service, "timeout")), node.String("0.2s"))
	return node.Map(node.Entry("service", node.String(host)), node.Entry("port", node.Int(port)), node.Entry("timeout", timeout))
}

func (p *plan) readTimeout(timeout *node.Node) *node.Node {
	if timeout == nil {
		return nil
	}
	if seconds, err := strconv.ParseFloat(strings.TrimSuffix(timeout.Value, "s"), 64); err != nil || seconds < 0.001 || !strings.HasSuffix(timeout.Value, "s") {
		p.refuse(timeout, "a provider's timeout is a number of seconds, such as 0.5s, and at least 1 ms")
	}
	return node.String(timeout.Value)
}

// readHeaderList writes matchers as istiod's generateHeaders reads them.
func (p *plan) readHeaderList(list *node.Node) *node.Node {
	if list == nil {
		return nil
	}
	p.only(list, "patterns")
	var names []string
	for _, pattern := range node.Items(list, "patterns") {
		p.only(pattern, "exact", "prefix", "suffix", "ignore_case")
		exact, prefix, suffix := node.Text(pattern, "exact"), node.Text(pattern, "prefix"), node.Text(pattern, "suffix")
		name := exact + prefix + suffix
		if name == "" || strings.Contains(name, "*") {
			p.refuse(pattern, "a provider cannot match the header name %q", name)
		}
		if name != strings.ToLower(name) && !envoy.IsTrue(pattern, "ignore_case") {
			p.differs(headerCase, "the header %s would start to pass, which it does not today because Envoy compares it with names in lower case", name)
		}
		switch {
		case prefix != "":
			name += "*"
		case suffix != "":
			name = "*" + name
		}
		names = append(names, name)
	}
	if len(names) == 0 {
		p.refuse(list, "a list of headers has no patterns, so Envoy rejects it today")
	}
	return node.Strings(names...)
}

func (p *plan) readAddedHeaders(list *node.Node) *node.Node {
	headers, seen := node.Map(), map[string]bool{}
	for _, header := range node.Items(list) {
		p.only(header, "key", "value")
		name := node.Text(header, "key")
		if seen[strings.ToLower(name)] {
			p.refuse(header, "a provider can add the header %s only once", name)
		}
		seen[strings.ToLower(name)] = true
		node.Set(headers, name, node.String(node.Text(header, "value")))
	}
	return filled(headers)
}

// refuseSecondProvider also counts a dry-run policy, as istiod does.
func (p *plan) refuseSecondProvider(w *mesh.Workload) {
	for _, a := range policy.Authorizations(p.view, w) {
		if a.Action == policy.Custom {
			p.refuse(nil, "%s already has the CUSTOM policy %s, and Istio denies every request to a workload with two providers", describe(w), reference(a.Resource))
		}
	}
}

// checkPort sees that a policy's ports would mean what the patch's portNumber does.
func (p *plan) checkPort(w *mesh.Workload) {
	switch {
	case p.port == 0:
	case w.Proxy == workload.Gateway:
		p.refuseRewrittenPorts(w)
	case !slices.ContainsFunc(p.served.InboundPorts(w), func(port xds.Port) bool { return port.Target == p.port }):
		p.refuse(p.patch.Match("listener", "port_number"), "no Service in the input leads to port %d of %s, so the patch may do nothing today, while a policy would", p.port, describe(w))
	}
}
