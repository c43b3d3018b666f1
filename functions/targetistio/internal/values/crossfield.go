package values

import (
	"fmt"
	"net/netip"
	"regexp/syntax"
	"slices"
	"strings"
	"time"

	"meshpatch.dev/meshpatch/functions/targetistio/internal/rewrite"
	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/edit/header"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// crossFieldRules holds, by message, the checks that Envoy makes in C++ and that users' patches commonly fail.
var crossFieldRules = map[string][]func(rewrite.Patch, *envoy.Object){
	envoy.ConfigOf("envoy.filters.http.local_ratelimit"):    {checkTokenBuckets, checkRouteBucket},
	envoy.ConfigOf("envoy.filters.network.local_ratelimit"): {checkTokenBuckets},
	envoy.ConfigOf(envoy.JWTFilter):                         {checkProviderNames},
	envoy.ConfigOf(envoy.ConnectionManager):                 {checkFilterList("http_filters")},

	envoy.HTTPFilter: {checkFilterKind("http")}, envoy.NetworkFilter: {checkFilterKind("network")}, envoy.ListenerFilter: {checkFilterKind("listener")},
	envoy.FilterChain: {checkFilterList("filters")}, envoy.Cluster: {checkEndpoints},
	envoy.RouteConfiguration: {checkHeaderEdits}, envoy.VirtualHost: {checkHeaderEdits}, envoy.Route: {checkHeaderEdits},

	"envoy.config.route.v3.WeightedCluster.ClusterWeight": {checkHeaderEdits},
	"envoy.config.route.v3.RouteAction":                   {checkRewrites},
	"envoy.config.route.v3.WeightedCluster":               {checkWeights},

	regexType: {checkRegex}, headerOptionType: {checkAppend}, extAuthzType: {checkAllowedHeaders}, transportSocketType: {checkSocketType},
}

func checkTokenBuckets(p rewrite.Patch, o *envoy.Object) {
	const shortest = 50 * time.Millisecond
	interval := func(holder *node.Node) (*node.Node, time.Duration) {
		at := envoy.Get(holder, "token_bucket", "fill_interval")
		duration, _ := envoy.Duration(at)
		if duration > 0 && duration < shortest {
			reject(p, at, istio.Always, fmt.Sprintf("a token bucket's fill_interval must be at least %gs", shortest.Seconds()))
		}
		return at, duration
	}
	_, base := interval(o.Node)
	seen := map[string]bool{}
	for _, descriptor := range node.Items(o.Node, "descriptors") {
		if at, own := interval(descriptor); base >= shortest && own >= shortest && own%base != 0 {
			reject(p, at, istio.DescriptorIntervalsAreMultiples.Set, fmt.Sprintf(
				"a descriptor's fill_interval must be a multiple of the default bucket's %gs; write %gs, for example", base.Seconds(), (own/base*base+base).Seconds()))
		}
		var entries string
		for _, entry := range node.Items(descriptor, "entries") {
			entries += fmt.Sprintf("%q=%q", node.Text(entry, "key"), node.Text(entry, "value"))
		}
		if seen[entries] && entries != "" {
			reject(p, descriptor, istio.Always, "an earlier descriptor has the same entries")
		}
		seen[entries] = true
	}
}

func checkRouteBucket(p rewrite.Patch, o *envoy.Object) {
	holder := o.Parent.Parent
	perRoute := holder != nil && (slices.Contains(envoyfilter.RouteObjectTypes, holder.Message) || holder.Message == envoyfilter.FilterConfigType)
	if perRoute && envoy.Get(o.Node, "token_bucket") == nil {
		reject(p, o.Node, istio.Always, "a local rate limit on a route or a virtual host needs a token_bucket")
	}
}

func checkProviderNames(p rewrite.Patch, o *envoy.Object) {
	if completes(p, o) {
		return
	}
	envoy.Walk(o.Node, o.Message, func(inner *envoy.Object) {
		name := envoy.Get(inner.Node, "provider_name")
		if node.IsString(name) && node.Get(o.Node, "providers", name.Value) == nil {
			reject(p, name, istio.Always, fmt.Sprintf("providers has no entry %q", name.Value))
		}
	})
}

var filterPackage = lazy.NewRegexp(`^envoy\.extensions\.filters\.(http|network|listener)\.`)

// checkFilterKind finds a type that is for another kind of filter.
func checkFilterKind(kind string) func(rewrite.Patch, *envoy.Object) {
	return func(p rewrite.Patch, o *envoy.Object) {
		packed := envoy.ConfigIn(o.Node)
		switch parts := filterPackage().FindStringSubmatch(packed.Name); {
		case completes(p, o) || p.Explains(packed.URL):
		case strings.HasPrefix(packed.Name, "envoy.extensions.transport_sockets.") || strings.HasPrefix(packed.Name, "envoy.extensions.access_loggers."):
			reject(p, packed.URL, istio.Always, "this is not the type of a filter")
		case parts != nil && parts[1] != kind:
			reject(p, packed.URL, istio.Always, fmt.Sprintf("this type is for applyTo %s_FILTER, and here Envoy looks for it among its %s filters", strings.ToUpper(parts[1]), kind))
		}
	}
}

// checkSocketType finds the TLS settings of a server in a cluster, and those of a client in a filter chain.
func checkSocketType(p rewrite.Patch, o *envoy.Object) {
	packed := envoy.ConfigIn(o.Node)
	switch {
	case packed.Name == envoy.DownstreamTLS && p.ApplyTo() == "CLUSTER":
		reject(p, packed.URL, istio.Always, "a cluster's transport socket takes "+envoy.UpstreamTLS)
	case packed.Name == envoy.UpstreamTLS && o.Parent != nil && o.Parent.Message == envoy.FilterChain:
		reject(p, packed.URL, istio.Always, "a filter chain's transport socket takes "+envoy.DownstreamTLS)
	}
}

// checkFilterList holds a list of filters to having a terminal filter at its end, and nowhere else.
func checkFilterList(field string) func(rewrite.Patch, *envoy.Object) {
	return func(p rewrite.Patch, o *envoy.Object) {
		filters := node.Items(envoy.Get(o.Node, field))
		for i, filter := range filters {
			name := envoy.FilterOf(envoy.ConfigIn(filter).Name)
			switch last := i == len(filters)-1; {
			case completes(p, o) && p.Operation() == "MERGE":
				p.Report(rewrite.AfterLast, envoy.Key(o.Node, field), "MERGE appends to %s, after the filter that has to be last; insert each filter with a patch of its own", field)
			case name == "":
			case envoy.IsTerminal(name) && !last:
				p.Report(rewrite.AfterLast, filters[i+1], "this filter comes after %s, which has to be last; move it ahead", name)
			case !envoy.IsTerminal(name) && last:
				p.Report(rewrite.AfterLast, filter, "%s cannot be last; end the list with the router, the HTTP connection manager or the TCP proxy", name)
			}
		}
	}
}

func checkEndpoints(p rewrite.Patch, o *envoy.Object) {
	if completes(p, o) || envoy.Get(o.Node, "cluster_type") != nil {
		return
	}
	var addresses []*node.Node
	for _, locality := range node.Items(envoy.Get(o.Node, "load_assignment", "endpoints")) {
		for _, endpoint := range node.Items(envoy.Get(locality, "lb_endpoints")) {
			addresses = append(addresses, envoy.Get(endpoint, "endpoint", "address", "socket_address"))
		}
	}
	switch kind := node.Get(o.Node, "type"); node.Text(kind) {
	case "", "STATIC":
		for _, socket := range addresses {
			host := node.Get(socket, "address")
			if _, err := netip.ParseAddr(node.Text(host)); err != nil && node.Text(host) != "" && envoy.Get(socket, "resolver_name") == nil && !strings.Contains(host.Value, "${") {
				reject(p, host, istio.Always, "a STATIC cluster takes only IP addresses; for a host name, write type: STRICT_DNS")
			}
		}
	case "LOGICAL_DNS":
		if len(addresses) != 1 && envoy.Get(o.Node, "hosts") == nil {
			reject(p, kind, istio.Always, "a LOGICAL_DNS cluster needs exactly one endpoint; for more, write type: STRICT_DNS")
		}
	}
}

func checkHeaderEdits(p rewrite.Patch, o *envoy.Object) {
	fixed := func(name *node.Node) {
		if text := node.Text(name); header.IsReserved(text) {
			reject(p, name, istio.Always, "a route cannot add or remove the header "+text+"; for the host or the path, use a rewrite")
		}
	}
	for _, direction := range []string{"request", "response"} {
		for _, name := range node.Items(envoy.Get(o.Node, direction+"_headers_to_remove")) {
			fixed(name)
		}
		for _, option := range node.Items(envoy.Get(o.Node, direction+"_headers_to_add")) {
			fixed(node.Get(option, "header", "key"))
			if value := node.Get(option, "header", "value"); header.HasStrayPercent(node.Text(value)) {
				reject(p, value, istio.Always, `a "%" in a header's value starts a command such as %REQ(x-id)%; write "%%" for the character itself`)
			}
		}
	}
}

func checkRewrites(p rewrite.Patch, o *envoy.Object) {
	if node.Text(envoy.Get(o.Node, "prefix_rewrite")) != "" && envoy.Get(o.Node, "regex_rewrite") != nil {
		reject(p, envoy.Key(o.Node, "regex_rewrite"), istio.Always, "prefix_rewrite and regex_rewrite are both set; keep one")
	}
}

func checkWeights(p rewrite.Patch, o *envoy.Object) {
	clusters := node.Items(o.Node, "clusters")
	weighs := func(cluster *node.Node) bool {
		return !slices.Contains([]string{"", "0"}, node.Text(cluster, "weight"))
	}
	if len(clusters) > 0 && !completes(p, o) && !slices.ContainsFunc(clusters, weighs) {
		reject(p, node.Key(o.Node, "clusters"), istio.Always, "the weights of the clusters add up to 0")
	}
}

// checkRegex goes by Go's syntax, which is RE2's without \C.
func checkRegex(p rewrite.Patch, o *envoy.Object) {
	pattern := node.Get(o.Node, "regex")
	if _, err := syntax.Parse(strings.ReplaceAll(node.Text(pattern), `\C`, `\d`), syntax.Perl); err != nil {
		reject(p, pattern, istio.Always, "RE2 cannot read this regular expression: "+strings.TrimPrefix(err.Error(), "error parsing regexp: "))
	}
}

func checkAppend(p rewrite.Patch, o *envoy.Object) {
	action := node.Text(envoy.Get(o.Node, "append_action"))
	if key := envoy.Key(o.Node, "append_action"); envoy.Get(o.Node, "append") != nil && action != "" && action != "APPEND_IF_EXISTS_OR_ADD" && !p.Explains(key) {
		reject(p, key, istio.AppendAction.Set, "append and append_action are both set; keep append_action")
	}
}

func checkAllowedHeaders(p rewrite.Patch, o *envoy.Object) {
	const field = "allowed_headers"
	if key := envoy.Key(o.Node, field); envoy.Get(o.Node, field) != nil && envoy.Get(o.Node, "http_service", "authorization_request", field) != nil && !p.Explains(key) {
		reject(p, key, istio.Always, "authorization_request has allowed_headers too; keep one")
	}
}
