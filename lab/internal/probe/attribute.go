// Package probe makes up requests from a proxy's config: one that each route admits, and those on which two configs may disagree.
//
// It reads policies, routes and filter chains as conditions, and searches for requests that meet them.
// That reading only picks the requests. Envoy gives the answers.
package probe

import (
	"cmp"
	"maps"
	"net/netip"
	"regexp"
	"strings"

	"golang.org/x/net/http/httpguts"

	"meshpatch.dev/meshpatch/internal/base/lists"
)

// attribute is something about a request that a client, or a server which the proxy calls, can choose. Most are names of headers.
type attribute string

const (
	authority attribute = ":authority"
	path      attribute = ":path"
	method    attribute = ":method"
	scheme    attribute = ":scheme"
	podPort   attribute = ":port"
	from      attribute = ":from"
	principal attribute = ":principal"
	body      attribute = ":body"
	// proxyHeader is set if the connection starts with a PROXY header.
	proxyHeader attribute = ":proxy"
	// claimedFrom and claimedPort are the client and the port that it names, if they are not those of the connection.
	claimedFrom attribute = ":proxy-from"
	claimedPort attribute = ":proxy-port"
	// token is valid, forged or expired. tokenPlace is "" for a bearer token, "?NAME" for a parameter, or "HEADER PREFIX".
	token      attribute = ":token"
	tokenPlace attribute = ":token-place"
	// backendStatus is what the backend answers. stubHeaders lists the headers that it and the other servers send back.
	backendStatus attribute = ":backend-status"
	stubHeaders   attribute = ":stub-headers"
	// serversAllow is set on a request that is not sent again with each server refusing.
	serversAllow attribute = ":servers-allow"

	authorization attribute = "authorization"
	forwardedFor  attribute = "x-forwarded-for"
)

// Further attributes are a prefix and a name: of a query parameter, a claim, the cluster of a server, or what cannot be chosen.
const (
	queryPrefix   = ":query "
	claimPrefix   = ":claim "
	serverPrefix  = ":server "
	unknownPrefix = ":unknown "
)

// The values of token, and those of a server that does not allow the request.
const (
	valid, forged, expired   = "valid", "forged", "expired"
	denies, redirects, fails = "denies", "redirects", "is down"
)

// Forged is the value of a header that a client has made up.
const Forged = "forged"

const (
	anyWord = "lab"
	spiffe  = "spiffe://"
	// separator joins the keys of a nested claim, and precedes each item of a list.
	separator = "\x1f"
)

func claim(keys ...string) attribute { return attribute(claimPrefix + strings.Join(keys, separator)) }

func header(name string) attribute {
	if strings.EqualFold(name, "host") {
		return authority
	}
	return attribute(strings.ToLower(name))
}

func (a attribute) isHeader() bool { return !strings.HasPrefix(string(a), ":") }

func listOf(items ...string) string {
	var list string
	for _, item := range items {
		list += separator + strings.TrimPrefix(item, separator)
	}
	return list
}

func itemsOf(value string) (items []string, isList bool) {
	rest, isList := strings.CutPrefix(value, separator)
	return strings.Split(rest, separator), isList
}

// request gives attributes their values.
type request map[attribute]string

var usual = request{path: "/", method: "GET", from: "203.0.113.1"}

func (r request) get(a attribute) string { return cmp.Or(r[a], usual[a]) }

// with returns a copy that has more values.
func (r request) with(more request) request {
	both := maps.Clone(r)
	maps.Copy(both, more)
	return both
}

// others lists values that no test is likely to name.
func (a attribute) others() []string {
	switch a {
	case authority:
		return []string{anyWord + ".example"}
	case path:
		return []string{"/" + anyWord}
	case method:
		return []string{"POST", "PUT", "DELETE", "PATCH", "HEAD", "OPTIONS"}
	case from:
		return []string{"198.51.100.7"}
	case podPort:
		return []string{"61000"}
	case claimedFrom:
		return []string{"", "198.51.100.7"}
	case claimedPort:
		return []string{"", "61000"}
	case principal:
		return []string{"", spiffe + "cluster.local/ns/" + anyWord + "/sa/" + anyWord}
	case token:
		return []string{valid}
	case tokenPlace, scheme:
		return []string{""}
	}
	return []string{"", anyWord}
}

var (
	hostForm   = regexp.MustCompile(`^[A-Za-z0-9_]([\w.-]*)(:\d{1,5})?$`)
	pathForm   = regexp.MustCompile(`^/[!"$->@-~]*$`)
	methodForm = regexp.MustCompile(`^(GET|HEAD|POST|PUT|DELETE|PATCH|OPTIONS|TRACE|PURGE|PROPFIND|COPY|MOVE|LOCK|UNLOCK|MKCOL)$`)
)

// fit turns texts into values that the attribute can have in a well-formed request, and leaves out the others.
func (a attribute) fit(texts []string) []string {
	var values []string
	for _, text := range texts {
		for _, value := range a.forms(text) {
			values = lists.AppendNew(values, value)
		}
	}
	return values
}

func (a attribute) forms(text string) []string {
	var fits bool
	switch a {
	case principal:
		return identities(text)
	case path:
		text = "/" + strings.TrimPrefix(text, "/")
		fits = pathForm.MatchString(text)
	case authority:
		if strings.HasPrefix(text, ".") {
			text = anyWord + text
		}
		fits = hostForm.MatchString(text)
	case method:
		fits = methodForm.MatchString(text)
	case from, claimedFrom:
		address, err := netip.ParseAddr(text)
		fits = err == nil && address.Is4() && address.IsGlobalUnicast() || a == claimedFrom && text == ""
	default:
		fits = !a.isHeader() || httpguts.ValidHeaderFieldValue(text) && text == strings.TrimSpace(text)
	}
	if !fits {
		return nil
	}
	return []string{text}
}

// identity is the three parts of a SPIFFE ID: the trust domain, the namespace and the service account.
type identity [3]string

var identityParts = [3]*regexp.Regexp{
	regexp.MustCompile(`^spiffe://([\w.-]{2,})/`), regexp.MustCompile(`ns/([\w.-]+)`), regexp.MustCompile(`sa/([\w.-]+)`),
}

func identityIn(text string) identity {
	id := identity{"cluster.local", "default", "default"}
	for i, part := range identityParts {
		if found := part.FindStringSubmatch(text); found != nil {
			id[i] = found[1]
		}
	}
	return id
}

func (id identity) String() string { return spiffe + id[0] + "/ns/" + id[1] + "/sa/" + id[2] }

// identities completes a piece of a SPIFFE ID. One that names no part may be the end of an account's name.
func identities(text string) []string {
	if text == "" {
		return []string{""}
	}
	id := identityIn(text)
	found := []string{id.String()}
	if last := text[strings.LastIndex(text, "/")+1:]; !strings.Contains(text, "sa/") && hostForm.MatchString(last) {
		id[2] = last
		found = append(found, id.String())
	}
	return found
}

// blendIdentities gives each namespace each account, in each trust domain.
func blendIdentities(texts []string) []string {
	var parts [3][]string
	for _, text := range texts {
		for i, part := range identityIn(text) {
			parts[i] = addSome(parts[i], part)
		}
	}
	var blended []string
	for _, domain := range parts[0] {
		for _, namespace := range append(parts[1], anyWord) {
			for _, account := range append(parts[2], anyWord) {
				blended = append(blended, identity{domain, namespace, account}.String())
			}
		}
	}
	return blended
}
