package explain

// message is something that Envoy, ztunnel or a client prints, which has several causes.
type message struct {
	// pattern matches without case. flags are Envoy's response flags for it, which match as words in upper case.
	pattern, flags string
	meaning        string
	causes         []cause
	// commands tell the causes apart.
	commands []string
}

// cause is one reason for a message. codes are the findings of check for it, if it has any.
type cause struct{ text, codes string }

const (
	checkPolicies = "meshpatch check --only policy DIR"
	checkRouting  = "meshpatch check --only routing DIR"
	proxyLog      = "kubectl logs POD -c istio-proxy"
	endpoints     = "istioctl proxy-config endpoints POD --cluster 'outbound|PORT||HOST'"
	decodeToken   = "cut -d. -f2 <<<TOKEN | basenc --base64url -d    # the token's iss, aud and exp"
)

var messages = []message{
	{
		pattern: `RBAC: access denied|rbac_access_denied|enforced denied, matched policy`,
		meaning: "An AuthorizationPolicy denied the request. The proxy's access log has matched_policy[NAME] for a DENY rule, " +
			"and matched_policy[none] if no ALLOW rule fitted.",
		causes: []cause{
			{"An ALLOW rule names a principal, an issuer, a port or a path that the request does not have.", "policy-rule-unmatchable"},
			{"The request has no verified token on this proxy, or a gateway removed it.", "policy-rule-unmatchable auth-token-dropped"},
			{"The caller has no sidecar or does not use mTLS, so it has no principal or namespace.", ""},
			{"The ALLOW policy for it attaches to nothing, and another one shuts the workload.", "policy-unattached"},
			{"The name ends in bad-CUSTOM-action: a provider is missing, or there are two.", "provider-missing policy-providers-conflict"},
			{"The request is a browser's preflight.", "policy-preflight-denied"},
			{"The log has no method or path: a rule about HTTP has shut a port that is declared as TCP or TLS.", "policy-http-on-tcp"},
		},
		commands: []string{checkPolicies, proxyLog + " | grep rbac_access_denied", "istioctl x authz check POD"},
	},
	{
		pattern: `policy rejection|allow policies exist, but none allowed|explicitly denied by`,
		meaning: "ztunnel closed the connection because of an AuthorizationPolicy.",
		causes: []cause{
			{"A rule has HTTP fields, which ztunnel cannot test.", "ambient-traffic-denied"},
			{"The pods see their waypoint's identity in place of the caller's.", "ambient-caller-hidden"},
			{"The caller is outside the mesh, and a PeerAuthentication is STRICT.", ""},
		},
		commands: []string{"meshpatch check --ambient DIR", "istioctl ztunnel-config policies"},
	},
	{
		pattern: `ext_authz_(denied|error)`, flags: "UAEX",
		meaning: "The auth server refused the request (ext_authz_denied), or could not be asked (ext_authz_error).",
		causes: []cause{
			{"The proxy has no cluster for the server: a wrong host or port, a Sidecar resource, or a waypoint.", "provider-missing cluster-unknown"},
			{"The server is not sent the cookie or the token that it needs.", "auth-token-dropped"},
			{"The server is down, or its own policies deny the proxy.", ""},
		},
		commands: []string{plainCheck, proxyLog + " | grep ext_authz", "istioctl proxy-config clusters POD --fqdn HOST"},
	},
	{
		pattern: `Jwt issuer is not configured|Audiences in Jwt are not allowed|Jwt (is|not yet) (expired|missing|valid|not in the form)|` +
			`Jwt (header|payload|signature) (is an invalid|\[alg\])|jwt_authn_access_denied|Origin authentication failed`,
		meaning: "The JWT filter refused the request's token, before any ALLOW or DENY policy.",
		causes: []cause{
			{"The token's iss is not a RequestAuthentication's issuer to the letter, a last slash included.", ""},
			{"Its aud is not among the audiences, or it has expired.", ""},
			{"The authorization header holds a token for the application itself; read Istio's from another place with fromHeaders.", ""},
		},
		commands: []string{decodeToken, "kubectl get requestauthentications -A -o yaml"},
	},
	{
		pattern: `Jwt[ _]verification[ _]fails|Jwks[ _](doesn't[ _]have[ _]key|remote[ _]fetch[ _]is[ _]failed|is an invalid JSON)`,
		meaning: "The proxy has no key that verifies the token's signature.",
		causes: []cause{
			{"istiod could not fetch jwksUri, and gave the proxy a key that verifies nothing.", ""},
			{"The issuer has rotated its keys since istiod fetched them.", ""},
			{"The token is another issuer's, or is signed with a shared secret.", ""},
		},
		commands: []string{"kubectl logs -n istio-system deploy/istiod | grep -i jwks", "curl JWKS-URI    # compare kid with the token's header"},
	},
	{
		pattern: `route_not_found|no route configured`, flags: "NR",
		meaning: "The proxy has no route, or no filter chain, for the request.",
		causes: []cause{
			{"The route is not attached to the Gateway, or the Gateway does not offer its host.", "reference-unresolved"},
			{"It happens only in a browser, on the second host that it visits.", "gateway-certificate-shared"},
			{"No match of the route takes the path.", ""},
		},
		commands: []string{checkRouting, "istioctl proxy-config routes POD"},
	},
	{
		pattern: `cluster_not_found|no cluster found`, flags: "NC",
		meaning: "A route leads to a cluster that the proxy lacks.",
		causes: []cause{
			{"The host, the port or the subset of a destination is not there.", "reference-unresolved"},
			{"A Sidecar resource or exportTo keeps the Service from the proxy.", ""},
			{"Envoy rejected an update of its clusters.", "merge-rejected"},
		},
		commands: []string{plainCheck, "istioctl proxy-config clusters POD --fqdn HOST"},
	},
	{
		pattern: `no[ _]healthy[ _]upstream`, flags: "UH",
		meaning: "The cluster has no endpoint that is ready.",
		causes: []cause{
			{"No pod is ready, or the labels of the Service or of the subset pick none.", ""},
			{"Outlier detection has ejected them all.", ""},
		},
		commands: []string{endpoints, "kubectl get endpointslices -l kubernetes.io/service-name=NAME"},
	},
	{
		pattern: `upstream connect error|upstream_reset_before_response|connection[ _](termination|failure)|filter_chain_not_found`, flags: "UF UC UR LR URX",
		meaning: "The connection to the server failed or was closed. With filter_chain_not_found, the server's proxy closed it.",
		causes: []cause{
			{"Only one end uses mTLS, or a caller without a sidecar meets a STRICT PeerAuthentication.", "mtls-one-sided"},
			{"A policy about HTTP shuts a port that is declared as TCP or TLS.", "policy-http-on-tcp"},
			{"Nothing listens on the targetPort (delayed connect error: 111), or a NetworkPolicy blocks it (a timeout).", ""},
			{"The application closes idle connections sooner than the proxy does; this one comes and goes.", ""},
		},
		commands: []string{checkPolicies, proxyLog + "    # on both pods", "istioctl x describe pod POD"},
	},
	{
		pattern: `WRONG_VERSION_NUMBER|wrong version number|HTTP_REQUEST\b|sent an HTTP request to an HTTPS|packet length too long`,
		meaning: "One end speaks TLS, and the other does not.",
		causes: []cause{
			{"A DestinationRule has a TLS mode for a server without TLS or without a sidecar.", "mtls-one-sided"},
			{"The load balancer sends a PROXY header that the gateway does not expect.", "proxy-protocol-one-sided"},
			{"A port that carries TLS is named or declared as HTTP.", ""},
		},
		commands: []string{plainCheck, "istioctl x describe pod POD"},
	},
	{
		pattern: `CERTIFICATE_VERIFY_FAILED|certificate verify failed|(TLSV1|SSLV3)_ALERT_(UNKNOWN_CA|CERTIFICATE_\w+|BAD_CERTIFICATE)|` +
			`verify cert failed|fail_verify_(san|error)|unable to get local issuer|certificate has expired|` +
			`x509: certificate|tls: (unknown|bad|expired) certificate|no alternative certificate subject name|self.signed certificate|ERR_CERT_\w+`,
		meaning: "One end of a TLS connection does not trust the other's certificate.",
		causes: []cause{
			{"From Istio 1.21 a DestinationRule with the mode SIMPLE verifies the server against the system's roots; give it the CA.", ""},
			{"The certificate does not have the name in sni or subjectAltNames, lacks its intermediates, or has expired.", ""},
			{"The two proxies have different roots or trust domains, as after a change of CA.", ""},
		},
		commands: []string{"meshpatch check --istio FROM-TO DIR", "istioctl proxy-config secret POD", "openssl s_client -connect HOST:PORT -servername HOST"},
	},
	{
		pattern: `Secret is not supplied by SDS|SSL_ERROR_SYSCALL|failed to fetch key and certificate|PR_END_OF_FILE_ERROR|` +
			`alert certificate required|CERTIFICATE_REQUIRED|PEER_DID_NOT_RETURN_A_CERTIFICATE|Connection reset by peer|` +
			`ALERT_HANDSHAKE_FAILURE|alert handshake failure|ERR_CONNECTION_(RESET|CLOSED)`,
		meaning: "The server closed the connection, most often in the TLS handshake.",
		causes: []cause{
			{"The gateway's Secret is not in the namespace of its pods, or no Gateway selects them.", "reference-unresolved"},
			{"Only one of the gateway and its load balancer uses the PROXY protocol.", "proxy-protocol-one-sided"},
			{"The client sends no server name that a server has, or no certificate to a MUTUAL server or a STRICT sidecar.", ""},
		},
		commands: []string{checkRouting, "istioctl proxy-config secret POD", "istioctl proxy-config listeners POD"},
	},
	{
		pattern: `Failed to connect to \S+ port \d+.*(Connection refused|Couldn't connect)|ERR_CONNECTION_REFUSED`,
		meaning: "Nothing listens on that port. A gateway listens only where a Gateway has a server.",
		causes: []cause{
			{"No Gateway selects the gateway's pods.", "reference-unresolved"},
			{"The gateway's Service lacks the port, or Envoy has rejected the listener.", ""},
		},
		commands: []string{plainCheck, "istioctl proxy-config listeners POD", proxyLog + " | grep rejected"},
	},
	{
		pattern: `\b40[13] - via_upstream`,
		meaning: "This proxy did not refuse the request. The answer came from the next one, or from the application.",
		causes: []cause{
			{"A policy at the backend's sidecar or waypoint denied it, and that proxy's log says which.", "policy-rule-unmatchable"},
			{"The application needs a token that a JWT rule has removed.", "auth-token-dropped"},
		},
		commands: []string{checkPolicies, proxyLog + "    # on the backend's pod"},
	},
	{
		pattern: `BlackHoleCluster|\bblock_all\b`,
		meaning: "The outbound policy is REGISTRY_ONLY, and the proxy knows no service of that host and port.",
		causes: []cause{
			{"No ServiceEntry has the host, or it has another port or protocol.", ""},
			{"A Sidecar resource or exportTo keeps the service from the proxy.", ""},
		},
		commands: []string{"istioctl proxy-config clusters POD --fqdn HOST", "kubectl get serviceentries,sidecars -A"},
	},
	{
		pattern: `wasm_fail_stream|filter_config_not_found|wasm-default-deny`, flags: "NFCF",
		meaning: "A plugin has not loaded or has crashed, and it does not fail open.",
		causes: []cause{
			{"The proxy cannot pull the module: a wrong url, sha256 or imagePullSecret.", ""},
			{"The module refuses its pluginConfig, or has panicked.", ""},
		},
		commands: []string{proxyLog + " | grep -i wasm", "istioctl proxy-config ecds POD"},
	},
	{
		pattern: `headers_too_large|too_many_headers|Request Header Fields Too Large|payload[ _]too[ _]large`,
		meaning: "The headers or the body are over one of the proxy's limits.",
		causes: []cause{
			{"With 431, cookies or tokens take the headers past 60 KiB, or there are more than 100.", ""},
			{"With 413, a filter buffers the body: a script that calls body(), or a provider with includeRequestBodyInCheck.", ""},
		},
		commands: []string{"istioctl proxy-config listeners POD -o json | grep -iE 'maxRequest|bufferLimit'"},
	},
	{
		pattern: `upgrade_failed`,
		meaning: "The proxy answered 403 to an Upgrade header. No policy is involved.",
		causes: []cause{
			{"The client asks for another upgrade than websocket, as Java's clients do with h2c or TLS/1.2, and kubectl with SPDY.", ""},
		},
		commands: []string{"istioctl proxy-config listeners POD -o json | grep upgradeType"},
	},
	{
		pattern: `fault[ _]filter[ _]abort`, flags: "FI DI",
		meaning:  "The proxy aborted or delayed the request on purpose.",
		causes:   []cause{{"The route's VirtualService has a fault.", ""}},
		commands: []string{"kubectl get virtualservices -A -o yaml | grep -A6 fault:"},
	},
	{
		pattern: `upstream request timeout|response_timeout|stream[ _]idle[ _]timeout|max_duration_timeout`, flags: "UT SI DT UMSDR",
		meaning: "The server did not answer in time.",
		causes: []cause{
			{"The route's timeout, or its perTryTimeout, is shorter than the request takes.", ""},
			{"The patch that raises it matches no route.", "patch-unmatched"},
		},
		commands: []string{plainCheck, "istioctl proxy-config routes POD -o json | grep -i timeout"},
	},
	{
		pattern: `reset reason: overflow|\{overflow\}`, flags: "UO",
		meaning:  "A circuit breaker refused the request.",
		causes:   []cause{{"A DestinationRule's connectionPool is too small for the load, or the server has become slow.", ""}},
		commands: []string{"istioctl proxy-config clusters POD --fqdn HOST -o json | grep -A8 circuitBreakers"},
	},
	{
		pattern: `local_rate_limited|request_rate_limited|rate_limiter_error`, flags: "RL RLSE",
		meaning: "A rate limit refused the request, or its server could not be asked.",
		causes: []cause{
			{"The default bucket runs out before the descriptor's, or no action makes that descriptor.", "ratelimit-never-applies"},
			{"The proxy has no cluster for the rate limit server.", "cluster-unknown"},
		},
		commands: []string{"meshpatch check --only envoyfilter DIR", proxyLog + " | grep rate_limit"},
	},
	{
		pattern: `downstream_remote_disconnect`, flags: "DC",
		meaning:  "The client closed the connection before the answer was complete.",
		causes:   []cause{{"The client's or the load balancer's timeout is shorter than the request takes, or the user left the page.", ""}},
		commands: []string{proxyLog + " | grep ' DC '    # equal durations point to a timeout"},
	},
	{
		pattern: `http1\.codec_error|HPE_INVALID_\w+|reset reason: protocol error|low_version|426 Upgrade Required`, flags: "DPE UPE",
		meaning: "One end sent something that is not the HTTP that the proxy expects.",
		causes: []cause{
			{"The load balancer sends a PROXY header that the gateway does not expect.", "proxy-protocol-one-sided"},
			{"A port is declared as HTTP and carries TLS, gRPC or another protocol.", ""},
			{"With 426, the client speaks HTTP/1.0, as nginx does without proxy_http_version 1.1.", ""},
		},
		commands: []string{checkRouting, "istioctl x describe pod POD"},
	},
	{
		pattern: `attempt to (index|concatenate|compare|perform arithmetic on) (a nil value|nil|(local|field|upvalue) '\w+' \(a nil value\))|` +
			`got (nil|no value)\)|value expected\)`,
		meaning: "A Lua script used a value that is not there. Envoy skipped the rest of the script, and let the request through.",
		causes: []cause{
			{"The request lacks a header or a body that the script takes for granted; test for nil first.", ""},
			{"The script reads a pseudo-header that does not exist, or one of the other hook.", "lua-read-nil lua-hook-no-effect"},
			{"It runs before the JWT filter, or after that has removed the token.", "filter-ahead-of-auth auth-token-dropped"},
		},
		commands: []string{plainCheck, "meshpatch-lab test -f DIR -t TEST    # with the request that fails"},
	},
	{
		pattern: `object used outside of proper scope|attempt to yield across|header map can no longer be modified|` +
			`script performed an unexpected yield|respond\(\) cannot be called if headers have been continued`,
		meaning: "A Lua script used one of Envoy's objects at the wrong time. Envoy skipped the rest of it, and let the request through.",
		causes: []cause{
			{"It kept an object across body() or httpCall(), or in a global; ask the handle for it again.", ""},
			{"It changed headers, or called respond(), after bodyChunks() had sent the headers on.", ""},
		},
		commands: []string{"meshpatch-lab test -f DIR -t TEST    # with the request that fails"},
	},
}
