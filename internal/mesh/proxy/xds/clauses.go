package xds

import (
	"strconv"
	"strings"

	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// family is one of the three kinds of xDS resource that patches match.
type family int

const (
	listeners family = iota
	routes
	clusters
	familyCount
)

var families = map[string]family{
	"LISTENER": listeners, "LISTENER_FILTER": listeners, "FILTER_CHAIN": listeners, "NETWORK_FILTER": listeners, "HTTP_FILTER": listeners,
	"ROUTE_CONFIGURATION": routes, "VIRTUAL_HOST": routes, "HTTP_ROUTE": routes, "CLUSTER": clusters,
}

// clause is one condition of a match.
type clause struct {
	field field
	value string
	// node is nil for a condition that the applyTo implies.
	node *node.Node
	// noun is what the clause picks, and trait what it picks that by.
	noun, trait string
}

// matchFields goes from the outermost object inwards, which is the order in which a miss is explained.
var matchFields = []struct {
	path        string
	field       field
	noun, trait string
}{
	{"listener.name", listenerName, "listener", "name"},
	{"listener.portNumber", chainPort, "listener", "port"},
	{"listener.listenerFilter", listenerFilter, "listener", "listener filter"},
	{"listener.filterChain.destinationPort", destinationPort, "filter chain", "destination port"},
	{"listener.filterChain.name", chainName, "filter chain", "name"},
	{"listener.filterChain.sni", sni, "filter chain", "SNI"},
	{"listener.filterChain.transportProtocol", transportProtocol, "filter chain", "transport protocol"},
	{"listener.filterChain.applicationProtocols", applicationProtocol, "filter chain", "application protocol"},
	{"listener.filterChain.filter.name", networkFilter, "filter chain", "filter"},
	{"routeConfiguration.name", tableName, "route configuration", "name"},
	{"routeConfiguration.portNumber", tablePort, "route configuration", "port"},
	{"routeConfiguration.portName", tablePortName, "route configuration", "port name"},
	{"routeConfiguration.gateway", tableGateway, "route configuration", "gateway"},
	{"routeConfiguration.vhost.name", hostName, "virtual host", "name"},
	{"routeConfiguration.vhost.domainName", hostDomain, "virtual host", "domain"},
	{"routeConfiguration.vhost.route.name", routeName, "route", "name"},
	{"routeConfiguration.vhost.route.action", routeAction, "route", "action"},
	{"cluster.name", clusterName, "cluster", "name"},
	{"cluster.service", clusterService, "cluster", "service"},
	{"cluster.portNumber", clusterPort, "cluster", "port"},
	{"cluster.subset", clusterSubset, "cluster", "subset"},
}

// clausesOf returns the conditions that istiod tests on all of the patch's minors, less those on filters that the model does not hold.
func clausesOf(p *envoyfilter.Patch) []clause {
	var clauses []clause
	applyTo, operation, hasFilter := p.ApplyTo(), p.Operation(), false
	for _, f := range matchFields {
		at := p.MatchAt(f.path)
		c := clause{f.field, node.Text(at), at, f.noun, f.trait}
		if c.value == "" || !p.Minors.Within(istio.ReadsMatch(f.path, applyTo, operation)) {
			continue
		}
		if number, isNumber := node.Number(at); isNumber && strings.HasSuffix(f.trait, "port") {
			if c.value = strconv.Itoa(number); number == 0 {
				continue
			}
		}
		switch f.field {
		case chainPort:
			c.field = portField(applyTo, istio.OperationAs(applyTo, operation))
		case routeAction:
			if c.value == "ANY" {
				continue
			}
		case listenerFilter:
			if c.value = envoy.Canonical(envoy.ListenerFilter, c.value); !strings.HasPrefix(c.value, "envoy.filters.listener.") {
				continue
			}
		case networkFilter:
			if c.value = envoy.Canonical(envoy.NetworkFilter, c.value); c.value != envoy.ConnectionManager && c.value != envoy.TCPProxy {
				continue
			}
			hasFilter = true
		case applicationProtocol:
			for protocol := range strings.SplitSeq(c.value, ",") {
				clauses = append(clauses, clause{f.field, protocol, at, f.noun, f.trait})
			}
			continue
		case clusterName:
			return []clause{c}
		}
		clauses = append(clauses, c)
	}
	if applyTo == "HTTP_FILTER" && !hasFilter {
		clauses = append(clauses, clause{networkFilter, envoy.ConnectionManager, nil, "filter chain", "filter"})
	}
	return clauses
}

func portField(applyTo, operation string) field {
	switch {
	case applyTo == "LISTENER":
		return listenerPort
	case applyTo == "LISTENER_FILTER" || applyTo == "FILTER_CHAIN" && operation == "ADD":
		return anyPort
	default:
		return chainPort
	}
}
