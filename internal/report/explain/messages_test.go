package explain

import (
	"slices"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/functions"
	"meshpatch.dev/meshpatch/internal/fn"
)

func TestPastedMessages(t *testing.T) {
	manual := Manual{functions.All()}
	for pasted, want := range map[string]string{
		"RBAC: access denied": "[policy-rule-unmatchable]",
		`"GET /a HTTP/1.1" 403 - rbac_access_denied_matched_policy[ns[a]-policy[b]-rule[0]] - "-" 0 19 0`: "istioctl x authz check",
		`"GET / HTTP/2" 404 NR route_not_found - "-" 0 0 0`:                                               "[gateway-certificate-shared]",
		`{"response_code":503,"response_flags":"UF,URX"}`:                                                 "[mtls-one-sided]",
		`"GET / HTTP/1.1" 403 - via_upstream - "-" 0 0`:                                                   "backend's pod",
		"x509: certificate signed by unknown authority":                                                   "does not trust",
		"curl: (7) Failed to connect to a.example.com port 80: Connection refused":                        "Nothing listens",
		"Jwt header is an invalid JSON":                                                                   "JWT filter",
		"403 - upgrade_failed":                                                                            "No policy",
		"502 - direct_response BlackHoleCluster":                                                          "ServiceEntry",
		"503 - wasm_fail_stream":                                                                          "plugin",
		"503 NC":                                                                                          "subset",
		"UAEX":                                                                                            "[cluster-unknown]",
		"no healthy upstream":                                                                             "proxy-config endpoints",
		"upstream connect error or disconnect/reset before headers. reset reason: connection termination": "[policy-http-on-tcp]",
		"TLS error: 268435581:SSL routines:OPENSSL_internal:CERTIFICATE_VERIFY_FAILED":                    "1.21",
		"TLS_error:|268435703:SSL_routines:OPENSSL_internal:WRONG_VERSION_NUMBER":                         "One end speaks TLS",
		"curl: (35) OpenSSL SSL_connect: SSL_ERROR_SYSCALL in connection to shop.example.com:443":         "namespace of its pods",
		"Jwt issuer is not configured":                                                                 "last slash",
		"Jwks doesn't have key to match kid or alg from Jwt":                                           "jwksUri",
		`script log: [string "function envoy_on_request(h)..."]:3: attempt to concatenate a nil value`: "[lua-read-nil]",
		`script log: [string "..."]:9: object used outside of proper scope`:                            "httpCall()",
		"connection closed due to policy rejection: allow policies exist, but none allowed":            "[ambient-caller-hidden]",
	} {
		if got, err := manual.Answer(pasted); err != nil || !strings.Contains(got, want) || !strings.Contains(got, "To tell them apart:") {
			t.Errorf("%s: got %v and\n%s", pasted, err, got)
		}
	}
	if got, err := manual.Answer("the unc of nr 5 is wrong"); err == nil {
		t.Errorf("a word in lower case was taken for a flag:\n%s", got)
	}
}

func TestMessagesNameRealCodes(t *testing.T) {
	rules := functions.All().Rules()
	for _, m := range messages {
		for _, c := range m.causes {
			for code := range strings.FieldsSeq(c.codes) {
				if !slices.ContainsFunc(rules, func(r *fn.Rule) bool { return r.Code == code }) {
					t.Errorf("%q names %s", c.text, code)
				}
			}
		}
	}
}
