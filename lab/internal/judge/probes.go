package judge

import (
	"cmp"
	"fmt"
	"net"
	"regexp/syntax"
	"slices"
	"strings"

	listener "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	route "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	matcher "github.com/envoyproxy/go-control-plane/envoy/type/matcher/v3"

	"meshpatch.dev/meshpatch/internal/mesh/workload"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/lab/internal/proxyconfig"
	"meshpatch.dev/meshpatch/lab/internal/sandbox"
	"meshpatch.dev/meshpatch/lab/internal/session"
	"meshpatch.dev/meshpatch/lab/internal/suite"
)

const (
	anyWord        = "lab"
	probePrincipal = "cluster.local/ns/default/sa/default"
)

// probes makes up a request for each route of a proxy, from the route's match.
func probes(p *proxyconfig.Proxy, config *proxyconfig.Config) []suite.Case {
	var cases []suite.Case
	for _, l := range config.Listeners {
		for _, chain := range proxyconfig.FilterChains(l) {
			manager := proxyconfig.Manager(chain)
			table := cmp.Or(manager.GetRouteConfig(), proxyconfig.Named(config.Routes, manager.GetRds().GetRouteConfigName()))
			for _, host := range table.GetVirtualHosts() {
				base, ok := entrance(p, l, chain, host)
				for _, r := range host.GetRoutes() {
					if ok {
						cases = append(cases, probe(base, r.GetMatch()))
					}
				}
			}
		}
	}
	return cases
}

// entrance returns a request, so far without a path, that takes a filter chain to a virtual host.
func entrance(p *proxyconfig.Proxy, l *listener.Listener, chain *listener.FilterChain, virtualHost *route.VirtualHost) (request suite.Request, ok bool) {
	scheme, host, port := "http", "*", int(l.GetAddress().GetSocketAddress().GetPortValue())
	if domains := virtualHost.GetDomains(); len(domains) > 0 {
		host = domains[0]
	}
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	switch parts := strings.Split(chain.GetName(), "|"); {
	case p.Kind == workload.Waypoint:
		// Istio names the chain of a Service inbound-vip|PORT|http|HOST.
		if l.GetName() != sandbox.WaypointListener || len(parts) != 4 {
			return request, false
		}
		return suite.Request{URL: "http://" + parts[3] + ":" + parts[1]}, true
	case l.GetName() == session.InboundListener:
		port = int(chain.GetFilterChainMatch().GetDestinationPort().GetValue())
		if chain.GetTransportSocket() != nil {
			request.Principal = probePrincipal
		}
	case p.Kind == workload.Sidecar:
		request.Outbound = true
	case chain.GetTransportSocket() != nil:
		scheme = "https"
		if names := chain.GetFilterChainMatch().GetServerNames(); host == "*" && len(names) > 0 {
			host = names[0]
		}
	}
	if i := slices.IndexFunc(p.Ports, func(each proxyconfig.Port) bool { return each.Pod == port }); i >= 0 && !request.Outbound {
		port = p.Ports[i].Service
	}
	request.ProxyProtocol = slices.ContainsFunc(l.GetListenerFilters(), func(filter *listener.ListenerFilter) bool {
		return strings.Contains(proxyconfig.TypeName(filter.GetTypedConfig()), ".proxy_protocol.")
	})
	request.URL = scheme + "://" + strings.ReplaceAll(host, "*", anyWord)
	if port != map[string]int{"http": 80, "https": 443}[scheme] {
		request.URL += fmt.Sprint(":", port)
	}
	return request, port != 0
}

func probe(request suite.Request, match *route.RouteMatch) suite.Case {
	path := cmp.Or(match.GetPrefix(), match.GetPath(), match.GetPathSeparatedPrefix(), regexExample(match.GetSafeRegex().GetRegex()))
	request.URL += "/" + strings.NewReplacer(" ", "%20", "\r", "%0D", "\n", "%0A").Replace(strings.TrimPrefix(path, "/"))
	separator := "?"
	for _, parameter := range match.GetQueryParameters() {
		request.URL += separator + parameter.GetName() + "=" + strings.ReplaceAll(example(parameter.GetStringMatch()), " ", "%20")
		separator = "&"
	}
	request.Headers = node.Map()
	var shown []string
	for _, header := range match.GetHeaders() {
		name, value := header.GetName(), example(header.GetStringMatch())
		switch _, presence := header.GetHeaderMatchSpecifier().(*route.HeaderMatcher_PresentMatch); {
		case header.GetInvertMatch(), presence && !header.GetPresentMatch(), name == ":scheme", name == ":path":
		case name == ":method":
			request.Method = value
		default:
			name = strings.Replace(name, ":authority", "host", 1)
			node.Set(request.Headers, name, node.String(value))
			shown = append(shown, name+": "+value)
		}
	}
	if request.Outbound {
		shown = append(shown, "outbound")
	}
	if request.Principal != "" {
		shown = append(shown, "mTLS")
	}
	name := cmp.Or(request.Method, "GET") + " " + request.URL
	if shown != nil {
		name += " (" + strings.Join(shown, ", ") + ")"
	}
	return suite.Case{Name: name, Request: request}
}

func example(m *matcher.StringMatcher) string {
	return cmp.Or(m.GetExact(), m.GetPrefix(), m.GetSuffix(), m.GetContains(), regexExample(m.GetSafeRegex().GetRegex()), anyWord)
}

// regexExample returns a short text that the expression matches.
func regexExample(expression string) string {
	parsed, err := syntax.Parse(expression, syntax.Perl)
	if err != nil {
		return ""
	}
	return shortest(parsed.Simplify())
}

func shortest(expression *syntax.Regexp) string {
	switch expression.Op {
	case syntax.OpLiteral:
		if expression.Flags&syntax.FoldCase != 0 {
			return strings.ToLower(string(expression.Rune))
		}
		return string(expression.Rune)
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return "a"
	case syntax.OpCharClass:
		// Rune holds the first and the last of each range.
		for _, wanted := range "a0A" {
			for bounds := range slices.Chunk(expression.Rune, 2) {
				if bounds[0] <= wanted && wanted <= bounds[1] {
					return string(wanted)
				}
			}
		}
		return string(expression.Rune[max(len(expression.Rune)-1, 0):])
	case syntax.OpCapture, syntax.OpPlus, syntax.OpAlternate:
		return shortest(expression.Sub[0])
	case syntax.OpConcat:
		var text strings.Builder
		for _, part := range expression.Sub {
			text.WriteString(shortest(part))
		}
		return text.String()
	default:
		return ""
	}
}
