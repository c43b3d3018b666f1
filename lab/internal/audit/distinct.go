package audit

import (
	"bytes"
	"regexp"
	"slices"

	cluster "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	listener "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	route "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	"google.golang.org/protobuf/proto"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/lab/internal/proxyconfig"
)

// outboundName matches the name of one of Istio's clusters for a Service, and perhaps a byte or two of what follows it on the wire.
var outboundName = regexp.MustCompile(`outbound\|\d+\|[^|]*\|[a-z0-9.*-]+`)

// isNew notes a part of a config, and reports whether no earlier sidecar had it.
func (a *audit) isNew(digest proxyconfig.Digest) bool {
	isNew := !a.seen[digest]
	a.seen[digest] = true
	return isNew
}

// newPart returns what Envoy has not yet judged of a sidecar's config, with all that this needs. Each sidecar has a cluster and
// a route for every Service of the mesh, so loading all of each would cost the square of the mesh's size.
func (a *audit) newPart(whole *proxyconfig.Config) *proxyconfig.Config {
	part := &proxyconfig.Config{Extensions: whole.Extensions}
	for _, l := range whole.Listeners {
		isNew := a.isNew(proxyconfig.DigestOf(l))
		tableNames, _ := proxyconfig.Subscriptions([]*listener.Listener{l})
		var tables []*route.RouteConfiguration
		for _, name := range tableNames {
			if table := proxyconfig.Named(whole.Routes, name); table != nil {
				fresh, hasNew := a.newHosts(table, isNew)
				tables, isNew = append(tables, fresh), isNew || hasNew
			}
		}
		if isNew {
			part.Listeners = append(part.Listeners, l)
			for _, table := range tables {
				if proxyconfig.Named(part.Routes, table.GetName()) == nil {
					part.Routes = append(part.Routes, table)
				}
			}
		}
	}
	text := lists.FlatMap(part.Listeners, func(l *listener.Listener) []byte { return proxyconfig.Bytes(l) })
	for _, table := range part.Routes {
		text = append(text, proxyconfig.Bytes(table)...)
	}
	for _, extension := range part.Extensions {
		text = append(text, proxyconfig.Bytes(extension)...)
	}
	// A script may build a cluster's name.
	needsAll, named := bytes.Contains(text, []byte("httpCall")), map[string]bool{}
	for _, found := range outboundName.FindAll(text, -1) {
		for end := len(found); end > len(found)-4; end-- {
			named[string(found[:end])] = true
		}
	}
	anyNew := len(part.Listeners) > 0
	part.Clusters = slices.DeleteFunc(slices.Clone(whole.Clusters), func(c *cluster.Cluster) bool {
		isNew := a.isNew(proxyconfig.DigestOf(c))
		anyNew = anyNew || isNew
		return !isNew && !needsAll && !named[c.GetName()] && outboundName.MatchString(c.GetName())
	})
	if !anyNew {
		return nil
	}
	return part
}

// newHosts leaves out the virtual hosts that were judged before, unless all are wanted. Their short names differ by namespace, and do not count.
func (a *audit) newHosts(table *route.RouteConfiguration, all bool) (fresh *route.RouteConfiguration, hasNew bool) {
	hosts := slices.DeleteFunc(slices.Clone(table.GetVirtualHosts()), func(host *route.VirtualHost) bool {
		domains := host.GetDomains()
		host.Domains = nil
		isNew := a.isNew(proxyconfig.DigestOf(host))
		host.Domains, hasNew = domains, hasNew || isNew
		return !isNew && !all
	})
	whole := table.GetVirtualHosts()
	table.VirtualHosts = nil
	fresh = proto.CloneOf(table)
	table.VirtualHosts, fresh.VirtualHosts = whole, hosts
	return fresh, hasNew
}
