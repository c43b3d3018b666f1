package xds

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/route"
)

// buildOutbound gives the outbound side that all sidecars share. Gateways and waypoints have its clusters.
func (x *Model) buildOutbound() *config {
	c, r, base := &config{}, x.registry(), newObject(nil)
	chain := base.unknown(listenerFilter, chainName, applicationProtocol, transportProtocol)
	c.add(listeners, chain.with(listenerName, "virtualOutbound").also(listenerPort, virtualOutboundPort).also(chainPort, virtualOutboundPort).
		also(destinationPort, virtualOutboundPort).unknown(anyPort).with(networkFilter, envoy.TCPProxy))
	c.add(clusters, base.also(clusterName, "BlackHoleCluster", "PassthroughCluster"))
	table := base.unknown(tablePortName, tableGateway)
	// Each route table ends in one of these, by the outboundTrafficPolicy.
	last := func(table object) object {
		return table.also(hostName, "allow_any", "block_all").also(hostDomain, "*").also(routeName, "allow_any", "block_all").also(routeAction, "ROUTE", "DIRECT_RESPONSE")
	}
	ports := map[int]bool{}
	for _, s := range r.services {
		for _, p := range s.Ports {
			o := base
			o.service, ports[p.Number] = s, true
			c.add(listeners, outboundChain(chain, s, p))
			c.add(clusters, r.clustersOf(o, s, p)...)
			if p.HTTP {
				own := outboundTable(table, s, p)
				c.add(routes, append(x.meshRoutes(outboundHost(own, s, p), s.Host), last(own))...)
			}
		}
	}
	// What follows stands for the services that the input lacks, and for a Sidecar's own listeners.
	open := !r.allServices || slices.ContainsFunc(x.mesh.Select(mesh.Sidecar), hasEgressPort)
	otherPort := func(text string) bool {
		number, err := strconv.Atoi(text)
		return open && err == nil && !ports[number]
	}
	otherListener := func(name string) bool {
		return strings.HasPrefix(name, "unix:") || otherPort(name[strings.LastIndex(name, "_")+1:]) && strings.Contains(name, "_")
	}
	otherHost := func(name string) bool { host, port := splitPort(name); return port != 0 && r.mayLack(host) }
	c.add(listeners, chain.admitting(listenerName, otherListener).admitting(listenerPort, otherPort).admitting(chainPort, otherPort).
		unknown(anyPort, sni).with(networkFilter, envoy.ConnectionManager, envoy.TCPProxy))
	unseen := table.unknown(tablePort).admitting(tableName, func(name string) bool {
		_, err := strconv.Atoi(name)
		return err == nil || otherHost(name) || name == "http_proxy" || strings.HasPrefix(name, "unix:")
	})
	c.add(routes, last(unseen))
	c.add(routes, x.meshRoutes(unseen.admitting(hostName, otherHost).admitting(hostDomain, r.mayLack), "")...)
	for _, host := range slices.Sorted(maps.Keys(x.Routes.InMesh())) {
		if r.byHost[host] == nil {
			takes := func(name string) bool { name, _ = splitPort(name); return route.HostWithin(name, host) }
			for _, b := range x.Routes.InMesh()[host] {
				c.add(routes, routesOf(b, unseen.admitting(hostName, takes).admitting(hostDomain, takes))...)
			}
		}
	}
	c.add(clusters, base.unknown(clusterPort, clusterSubset).admitting(clusterService, r.mayLack).admitting(clusterName, func(name string) bool {
		parts := strings.Split(name, "|")
		return len(parts) == 4 && parts[0] == "outbound" && r.mayLack(parts[3]) || strings.HasPrefix(name, "outbound_.")
	}))
	return c
}

func outboundChain(o object, s *Service, p Port) object {
	o.service = s
	// The listener binds the Service's own address unless the port is HTTP. Its last chain passes other traffic through.
	number := strconv.Itoa(p.Number)
	o = onPort(o, p.Number, "").with(networkFilter, envoy.TCPProxy)
	if p.TCP {
		o = o.admitting(listenerName, func(name string) bool { return strings.HasSuffix(name, "_"+number) }).unknown(sni)
	}
	if p.HTTP {
		o = o.with(networkFilter, envoy.ConnectionManager)
	}
	for _, f := range []field{listenerPort, chainPort} {
		o = p.mistakenTarget(o, f, s)
	}
	return o.mistakenFor(destinationPort, "outbound filter chains have no destination port; use listener.portNumber", number)
}

func (p Port) mistakenTarget(o object, f field, s *Service) object {
	if p.Target == p.Number || p.Target == 0 {
		return o
	}
	return o.mistakenFor(f, p.targetMistake(s), strconv.Itoa(p.Target))
}

func (p Port) targetMistake(s *Service) string {
	return fmt.Sprintf("port %d is the targetPort of %s, and clients use its port, %d", p.Target, s.Resource, p.Number)
}

func outboundTable(o object, s *Service, p Port) object {
	o.service = s
	number := strconv.Itoa(p.Number)
	if p.TCP {
		o = o.with(tableName, withPort(s.Host, p.Number))
	}
	return p.mistakenTarget(p.mistakenTarget(o.with(tableName, number).with(tablePort, number), tablePort, s), tableName, s)
}

func outboundHost(o object, s *Service, p Port) object {
	name := withPort(s.Host, p.Number)
	wrong := []string{s.Host, "*", withPort("*", p.Number), withPort(s.Host, p.Target)}
	for _, short := range s.shortNames() {
		wrong = append(wrong, short, withPort(short, p.Number))
	}
	return o.with(hostName, name).with(hostDomain, s.Host).also(hostDomain, append(s.shortNames(), s.Host+".")...).
		mistakenFor(hostName, fmt.Sprintf("a virtual host has the service's full name and its port, and is compared literally; write %q", name), wrong...)
}

// meshRoutes gives the routes of an outbound virtual host. They are known only if the input has routes for sidecars at all.
func (x *Model) meshRoutes(o object, host string) []object {
	objects := []object{o.with(routeName, "default").with(routeAction, "ROUTE")}
	for _, b := range x.Routes.InMesh()[host] {
		objects = append(objects, routesOf(b, o)...)
	}
	if len(x.Routes.InMesh()) == 0 || x.mesh.RoutesAreGenerated() {
		objects = append(objects, o.unknown(routeName, routeAction))
	}
	return objects
}

func (r *registry) clustersOf(o object, s *Service, p Port) []object {
	name := func(port int, subset, host string) string {
		return fmt.Sprintf("outbound|%d|%s|%s", port, subset, host)
	}
	own := name(p.Number, "", s.Host)
	o = p.mistakenTarget(o.with(clusterService, s.Host).with(clusterPort, strconv.Itoa(p.Number)), clusterPort, s).
		mistakenFor(clusterService, fmt.Sprintf("istiod compares the full name; write %q", s.Host), s.shortNames()...)
	wrong := []string{s.Host, withPort(s.Host, p.Number), withPort(own, p.Number), fmt.Sprintf("outbound|%d|%s", p.Number, s.Host)}
	for _, short := range s.shortNames() {
		wrong = append(wrong, name(p.Number, "", short))
	}
	plain := o.with(clusterName, own).mistakenFor(clusterName, fmt.Sprintf("Istio names it %q", own), wrong...)
	if p.Target != p.Number {
		plain = plain.mistakenFor(clusterName, fmt.Sprintf("%s; write %q", p.targetMistake(s), own), name(p.Target, "", s.Host))
	}
	objects := []object{plain}
	subsets, hasRule := r.subsets[s.Host]
	for _, subset := range subsets {
		objects = append(objects, o.with(clusterName, name(p.Number, subset, s.Host)).with(clusterSubset, subset))
	}
	if !hasRule || r.wildcardSubsets {
		objects = append(objects, o.unknown(clusterSubset).admitting(clusterName, func(text string) bool {
			parts := strings.Split(text, "|")
			return len(parts) == 4 && text == name(p.Number, parts[2], s.Host)
		}))
	}
	return objects
}

// bootstrapClusters are in the bootstrap config of Istio's proxy, where no patch reaches them.
var bootstrapClusters = []string{"prometheus_stats", "agent", "sds-grpc", "xds-grpc", "zipkin", "sds-external", "envoy_accesslog_service", "envoy_metrics_service"}

// MissingCluster returns nil if Istio gives one of the proxies a cluster of the name, or may. It does not look at what patches add.
func (r *Reach) MissingCluster(name string) *Miss {
	if slices.Contains(bootstrapClusters, name) || slices.Contains(passthroughClusters, name) || isInbound(name) || strings.HasPrefix(name, "inbound-vip|") {
		return nil
	}
	s, c := search{r, []*table{&r.model.outbound()[clusters]}}, clause{field: clusterName, value: name}
	if s.minorsMeeting([]clause{c}, match.Yes, r.Minors) != 0 {
		if why := r.filteredCluster(name); why != "" {
			return &Miss{Mistake: why}
		}
		return nil
	}
	miss := &Miss{}
	if miss.Mistake, _ = s.mistake(nil, c, r.Minors); miss.Mistake == "" && s.minorsMeeting([]clause{c}, match.Unknown, r.Minors) != 0 {
		return nil
	}
	if host := name[strings.LastIndex(name, "|")+1:]; r.model.registry().byHost[host] != nil {
		miss.Real = s.realValues([]clause{{field: clusterService, value: host}}, c, r.Minors)
	} else if strings.Contains(name, "|") {
		miss.Real = s.realValues(nil, c, r.Minors)
	}
	return miss
}
