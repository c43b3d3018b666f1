package policy

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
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

// envoyStatus matches the values of Envoy's StatusCode.
var envoyStatus = lazy.NewRegexp(`^(|0|100|20[0-8]|226|30[0-578]|40\d|41[0-7]|42[1-4689]|431|50[0-8]|51[01])$`)

// Flaw says why istiod builds no filter from the settings, or gives "". It follows buildExtAuthzHTTP and buildExtAuthzGRPC.
func (p Provider) Flaw() string {
	prefix, status := node.Text(p.Settings, "pathPrefix"), node.Text(p.Settings, "statusOnError")
	switch {
	case p.Host == "" || node.Get(p.Settings, "port") == nil:
		return "needs both a service and a port"
	case prefix != "" && !strings.HasPrefix(prefix, "/"):
		return "has a pathPrefix that does not start with a slash"
	case !envoyStatus().MatchString(status):
		return "has the statusOnError " + status + ", which Envoy does not know"
	}
	for field, list := range node.Fields(p.Settings) {
		if slices.Contains(node.Texts(list), "*") {
			return `has "*" in ` + field + `, which istiod refuses; name the headers, or give a prefix such as "x-*"`
		}
	}
	return ""
}

// ProvidersOf returns the names of the extension providers that a CUSTOM policy or a Telemetry uses.
func ProvidersOf(r *manifest.Resource) []*node.Node {
	var names []*node.Node
	switch kind := mesh.KindOf(r); {
	case kind == mesh.AuthorizationPolicy && ActionOf(r) == Custom:
		names = append(names, node.Get(r.Root(), "spec", "provider", "name"))
	case kind == mesh.Telemetry:
		for _, signal := range []string{"tracing", "metrics", "accessLogging"} {
			for _, item := range node.Items(r.Root(), "spec", signal) {
				for _, provider := range node.Items(item, "providers") {
					names = append(names, node.Get(provider, "name"))
				}
			}
		}
	}
	return slices.DeleteFunc(names, func(name *node.Node) bool { return node.Text(name) == "" })
}
