package route

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/base/lists"
)

// AnyHost is the host of a scope that takes in every host.
const AnyHost = "*"

// Scope is a set of requests: those for a host, at or below a path.
type Scope struct {
	// Host is in lower case and has no port. It may be AnyHost or start with "*.".
	Host string
	// Path is "" for the whole host, and never ends in a slash.
	Path string
}

var (
	hostPattern = lazy.NewRegexp(`^(\*|(\*\.)?[a-z0-9_]([a-z0-9_-]*[a-z0-9_])?(\.[a-z0-9_]([a-z0-9_-]*[a-z0-9_])?)*)$`)
	portSuffix  = lazy.NewRegexp(`\.?(:\d+)?$`)
)

// ParseScope reads "host" or "host/path".
func ParseScope(text string) (Scope, error) {
	if strings.Contains(text, "://") {
		return Scope{}, fmt.Errorf("%q is a URL; leave the scheme out", text)
	}
	host, path, _ := strings.Cut(text, "/")
	return NewScope(host, "/"+path)
}

// NewScope checks a host and a path, which may be "", and brings them into a scope's form.
func NewScope(host, path string) (Scope, error) {
	name := portSuffix().ReplaceAllString(strings.ToLower(host), "")
	if !hostPattern().MatchString(name) {
		return Scope{}, fmt.Errorf("%q is not a host name, *.domain or *", host)
	}
	if err := ValidatePath(path); err != nil {
		return Scope{}, err
	}
	return Scope{Host: name}.Below(path), nil
}

// ValidatePath accepts "" and a path as it stands in a request.
func ValidatePath(path string) error {
	switch {
	case path == "":
		return nil
	case path[0] != '/':
		return fmt.Errorf("the path %q must start with a slash", path)
	case strings.ContainsAny(path, "?#"):
		return fmt.Errorf("the path %q cannot hold a query or a fragment", path)
	case strings.Contains(path, "*"):
		return errors.New("a path takes no wildcard: it already covers everything below it")
	case strings.ContainsFunc(path, func(char rune) bool { return char <= ' ' || char > '~' }):
		return fmt.Errorf("the path %q must be percent-encoded, as it is in a request", path)
	}
	return nil
}

// Below returns the part of the scope under a further path.
func (s Scope) Below(path string) Scope {
	return Scope{s.Host, strings.TrimRight(s.Path+path, "/")}
}

func (s Scope) String() string { return s.Host + s.Path }

// Enclosing returns every scope that takes in all of s, itself included.
func (s Scope) Enclosing() []Scope {
	hosts := []string{AnyHost, s.Host}
	for i, char := range s.Host {
		if char == '.' {
			hosts = append(hosts, "*"+s.Host[i:])
		}
	}
	var scopes []Scope
	for _, host := range hosts {
		for i, char := range s.Path + "/" {
			if char == '/' {
				scopes = append(scopes, Scope{host, s.Path[:i]})
			}
		}
	}
	return scopes
}

// Within reports whether one of the scopes takes in all of s.
func (s Scope) Within(scopes ...Scope) bool {
	return slices.ContainsFunc(s.Enclosing(), func(outer Scope) bool { return slices.Contains(scopes, outer) })
}

// Simplify sorts the scopes, and leaves out those that another takes in.
func Simplify(scopes []Scope) []Scope {
	known := lists.Set(scopes)
	kept := lists.Filter(lists.Unique(scopes), func(scope Scope) bool {
		return !slices.ContainsFunc(scope.Enclosing(), func(outer Scope) bool { return outer != scope && known[outer] })
	})
	slices.SortFunc(kept, func(a, b Scope) int { return cmp.Or(cmp.Compare(a.Host, b.Host), cmp.Compare(a.Path, b.Path)) })
	return kept
}

// ScopeTexts spells the scopes as a config's hosts field takes them.
func ScopeTexts(scopes []Scope) []string {
	return lists.Map(scopes, Scope.String)
}

// DescribeScopes lists the scopes for a message, up to a handful.
func DescribeScopes(scopes []Scope) string {
	const shown = 8
	if slices.Equal(scopes, []Scope{{Host: AnyHost}}) {
		return "every host"
	}
	return lists.Abridge(ScopeTexts(scopes), shown)
}

// HostWithin reports whether every host that a name stands for is one that the pattern does. Either may start with "*".
func HostWithin(name, pattern string) bool {
	if suffix, wild := strings.CutPrefix(pattern, "*"); wild {
		return strings.HasSuffix(name, suffix)
	}
	return name == pattern
}

// Narrower returns the one of two hosts that the other takes in, or "".
func Narrower(a, b string) string {
	switch {
	case HostWithin(a, b):
		return a
	case HostWithin(b, a):
		return b
	}
	return ""
}

// SplitNamespace reads a host of a Gateway's server or a Sidecar's egress, such as "./shop.example.com". The namespace "*" is any.
func SplitNamespace(text, own string) (namespace, host string) {
	namespace, host, found := strings.Cut(text, "/")
	switch {
	case !found:
		return "*", text
	case namespace == ".":
		return cmp.Or(own, "*"), host
	}
	return namespace, host
}

// IsHTTP reports whether a port of the protocol carries plain HTTP.
func IsHTTP(protocol string) bool {
	return slices.Contains([]string{"http", "http2", "grpc", "grpc-web", "http_proxy"}, strings.ToLower(protocol))
}

// Qualify completes a host without dots, as istiod does for a VirtualService or a DestinationRule.
func Qualify(host, namespace, domain string) string {
	if host == AnyHost || strings.Contains(host, ".") {
		return host
	}
	return host + "." + namespace + ".svc." + domain
}
