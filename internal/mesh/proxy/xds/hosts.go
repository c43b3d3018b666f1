package xds

import (
	"cmp"
	"strconv"
	"strings"
)

// within reports whether every host that a name stands for is one that the pattern does. Either may start with "*".
func within(name, pattern string) bool {
	if suffix, wild := strings.CutPrefix(pattern, "*"); wild {
		return strings.HasSuffix(name, suffix)
	}
	return name == pattern
}

// narrower returns the one of two hosts that the other takes in, or "".
func narrower(a, b string) string {
	switch {
	case within(a, b):
		return a
	case within(b, a):
		return b
	}
	return ""
}

// bySpecificity orders hosts as host.Names in Istio does: wildcards last, and otherwise the longest first.
func bySpecificity(a, b string) int {
	if wildA, wildB := strings.HasPrefix(a, "*"), strings.HasPrefix(b, "*"); wildA != wildB {
		if wildA {
			return 1
		}
		return -1
	}
	return cmp.Or(cmp.Compare(len(b), len(a)), cmp.Compare(a, b))
}

// splitNamespace reads a host of a Gateway's server or a Sidecar's egress, such as "./shop.example.com". The namespace "*" is any.
func splitNamespace(text, own string) (namespace, host string) {
	namespace, host, found := strings.Cut(text, "/")
	switch {
	case !found:
		return "*", text
	case namespace == ".":
		return cmp.Or(own, "*"), host
	}
	return namespace, host
}

func withPort(host string, port int) string { return host + ":" + strconv.Itoa(port) }

// splitPort undoes withPort. The port is 0 if there is none.
func splitPort(name string) (host string, port int) {
	i := strings.LastIndex(name, ":")
	port, err := strconv.Atoi(name[i+1:])
	if i < 0 || err != nil {
		return name, 0
	}
	return name[:i], port
}

func isHTTP(protocol string) bool {
	switch strings.ToLower(protocol) {
	case "http", "http2", "grpc", "grpc-web", "http_proxy":
		return true
	}
	return false
}
