package route

import (
	"cmp"
	"strings"
)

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
	switch strings.ToLower(protocol) {
	case "http", "http2", "grpc", "grpc-web", "http_proxy":
		return true
	}
	return false
}

// Qualify completes a host without dots, as istiod does for a VirtualService or a DestinationRule.
func Qualify(host, namespace, domain string) string {
	if host == AnyHost || strings.Contains(host, ".") {
		return host
	}
	return host + "." + namespace + ".svc." + domain
}
