package policy

import (
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/mesh/policy"
)

var (
	wellFormedPrincipal = lazy.NewRegexp(`^[^/]+/ns/[^/]+/sa/[^/]+$`)
	// likePrincipal leaves out the other paths that a SPIFFE ID from another issuer, such as SPIRE, may have.
	likePrincipal = lazy.NewRegexp(`^[^/]*$|^(ns|sa)/|^[^/]+/ns/[^/]+(/[^/]*)?$|^[^/]+/(sa|namespaces?)/|/serviceaccounts?/|^/|/$`)
	dottedClaim   = lazy.NewRegexp(`^request\.auth\.claims\[((realm|resource)_access\.[^\]]+)\]$`)
)

// malformed says why no request has a value on any proxy, or gives "". It follows pilot/pkg/security/authz/model.
func malformed(action policy.Action, c policy.Condition, value string) string {
	attribute, inner := c.Attribute, strings.TrimSuffix(value, "*")
	if strings.HasPrefix(value, "*") {
		inner = value[1:]
	}
	takesOneWildcard := slices.Contains([]policy.Attribute{policy.Principal, policy.RequestPrincipal, policy.Host, policy.Path}, attribute)
	switch {
	case c.Item != nil && !attribute.IsKey():
		return fmt.Sprintf("istiod skips a rule with the key %q, which it does not know", attribute)
	case action == policy.Custom && attribute.OfToken():
		return "a CUSTOM policy is matched before any token is verified; test the token in an ALLOW or a DENY policy"
	case takesOneWildcard && strings.Contains(inner, "*") && (attribute != policy.Path || !strings.Contains(value, "{*")):
		return fmt.Sprintf("a * is a wildcard only at one end, so %q is compared with a literal * in it%s", value, wildcardAdvice[attribute])
	case dottedClaim().MatchString(string(attribute)):
		nested := strings.ReplaceAll(dottedClaim().FindStringSubmatch(string(attribute))[1], ".", "][")
		return fmt.Sprintf("a dot does not lead into a nested claim; write request.auth.claims[%s]", nested)
	}
	switch wild := inner != value; attribute {
	case policy.Principal:
		if rest, found := strings.CutPrefix(value, "spiffe://"); found {
			return fmt.Sprintf("istiod puts spiffe:// before a principal itself; write %q", rest)
		}
		if !wild && !wellFormedPrincipal().MatchString(value) && likePrincipal().MatchString(value) {
			return fmt.Sprintf("%q is no identity of Istio's; write cluster.local/ns/NAMESPACE/sa/ACCOUNT", value)
		}
	case policy.RequestPrincipal:
		if !wild && !strings.Contains(strings.Replace(value, "://", "", 1), "/") {
			return fmt.Sprintf("a request principal is ISSUER/SUBJECT; write %q for every subject of an issuer", value+"/*")
		}
	case policy.Method:
		if value != strings.ToUpper(value) {
			return fmt.Sprintf("a method is compared in its case; write %q", strings.ToUpper(value))
		}
	case policy.Host:
		if strings.Contains(value, "/") {
			return fmt.Sprintf("%q is compared with the Host header, which has no scheme or path", value)
		}
	case policy.Path:
		if strings.Contains(value, "?") {
			return fmt.Sprintf("%q is compared with the path without its query", value)
		}
		if !strings.HasPrefix(value, "/") && !strings.HasPrefix(value, "*") && !strings.HasPrefix(value, "{*") {
			return fmt.Sprintf("%q is compared literally, and a request's path starts with a slash", value)
		}
	case policy.Port:
		if _, err := strconv.ParseUint(value, 10, 16); err != nil {
			return fmt.Sprintf("%q is no port number", value)
		}
	case policy.SourceIP, policy.RemoteIP, policy.DestinationIP:
		if _, _, err := net.ParseCIDR(value); err != nil && net.ParseIP(value) == nil {
			return fmt.Sprintf("%q is no address or CIDR block", value)
		}
	}
	return ""
}

var wildcardAdvice = map[policy.Attribute]string{
	policy.Path:      "; write {*} for one segment, from Istio " + istio.PathTemplates.First().String(),
	policy.Principal: "; use namespaces, or one * at an end",
}
