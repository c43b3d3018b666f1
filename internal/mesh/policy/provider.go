package policy

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// Provider is an extension provider that a CUSTOM policy can ask.
type Provider struct {
	// Settings is envoyExtAuthzHttp or envoyExtAuthzGrpc, or nil for a provider of another kind.
	Settings *node.Node
	HTTP     bool
	// Namespace is "" unless the service is written NAMESPACE/HOST.
	Namespace, Host string
	Port            int
	FailOpen        bool
}

// ReadProvider reads an item of extensionProviders, which may be nil.
func ReadProvider(item *node.Node) Provider {
	http := node.Get(item, "envoyExtAuthzHttp")
	p := Provider{Settings: cmp.Or(http, node.Get(item, "envoyExtAuthzGrpc")), HTTP: http != nil}
	p.Host, p.FailOpen = node.Text(p.Settings, "service"), node.IsTrue(p.Settings, "failOpen")
	if namespace, host, found := strings.Cut(p.Host, "/"); found {
		p.Namespace, p.Host = namespace, host
	}
	p.Port, _ = strconv.Atoi(node.Text(p.Settings, "port"))
	return p
}

// Lists reports whether one of the provider's lists of headers, such as headersToUpstreamOnAllow, takes in a header.
func (p Provider) Lists(header string, fields ...string) bool {
	return slices.ContainsFunc(fields, func(field string) bool {
		return slices.ContainsFunc(node.Texts(p.Settings, field), func(pattern string) bool { return Fits(strings.ToLower(pattern), header) })
	})
}
