package policy

import (
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lazy"
)

// Attribute is what a condition tests. It is a key of when, also for the fields that stand for one.
type Attribute string

// Host, Method and Path have no key. The others are in pilot/pkg/security/authz/model/model.go.
const (
	Host             Attribute = "host"
	Method           Attribute = "method"
	Path             Attribute = "path"
	Port             Attribute = "destination.port"
	DestinationIP    Attribute = "destination.ip"
	SourceIP         Attribute = "source.ip"
	RemoteIP         Attribute = "remote.ip"
	Namespace        Attribute = "source.namespace"
	Principal        Attribute = "source.principal"
	ServiceAccount   Attribute = "source.serviceAccount"
	TrustDomain      Attribute = "source.trustDomain"
	RequestPrincipal Attribute = "request.auth.principal"
	Audiences        Attribute = "request.auth.audiences"
	IssuerClaim      Attribute = "request.auth.claims[iss]"
)

// attributeOfField has the fields of a source and an operation, in lower case and without "not".
var attributeOfField = map[string]Attribute{
	"hosts": Host, "methods": Method, "paths": Path, "ports": Port, "ipblocks": SourceIP, "remoteipblocks": RemoteIP,
	"namespaces": Namespace, "principals": Principal, "serviceaccounts": ServiceAccount, "trustdomains": TrustDomain,
	"requestprincipals": RequestPrincipal,
}

// OfToken reports whether the attribute comes from a JWT that a RequestAuthentication has verified.
func (a Attribute) OfToken() bool { return strings.HasPrefix(string(a), "request.auth.") }

// OfPeer reports whether the attribute comes from the caller's certificate.
func (a Attribute) OfPeer() bool {
	return a == Namespace || a == Principal || a == ServiceAccount || a == TrustDomain
}

// NeedsHTTP reports whether a proxy can test the attribute only on a port whose requests it reads.
func (a Attribute) NeedsHTTP() bool {
	return a == Host || a == Method || a == Path || a.OfToken() || strings.HasPrefix(string(a), "request.headers")
}

// Header gives the header that the attribute is, in lower case, or "".
func (a Attribute) Header() string {
	name, isHeader := strings.CutPrefix(string(a), "request.headers[")
	if !isHeader {
		return ""
	}
	return strings.ToLower(strings.TrimSuffix(name, "]"))
}

var knownKey = lazy.NewRegexp(`^((source|remote|destination)\.ip|source\.(namespace|principal|serviceAccount|trustDomain)|` +
	`destination\.port|connection\.sni|request\.auth\.(principal|audiences|presenter)|` +
	`request\.(headers|auth\.claims)\[.+\]|experimental\.envoy\.filters\..+\[.+\])$`)

// IsKey reports whether istiod knows the attribute as a key of when.
func (a Attribute) IsKey() bool { return knownKey().MatchString(string(a)) }
