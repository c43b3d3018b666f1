package xds

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/mesh"
)

// buildGateway follows buildGatewayListeners and buildGatewayHTTPRouteConfig in istiod.
func (x *Model) buildGateway(w *mesh.Workload) *config {
	c, base := &config{}, newObject(w)
	servers, incomplete := x.serversOf(w)
	if setting, _ := x.mesh.ProxySetting(w, "gatewayTopology", "proxyProtocol"); setting != nil {
		base = base.with(listenerFilter, envoy.ProxyProtocol)
	} else if x.mesh.ConfigOf(w) == nil {
		base = base.admitting(listenerFilter, func(name string) bool { return name == envoy.ProxyProtocol })
	}
	// The plain HTTP servers of a port share a route table, and each HTTPS server has its own.
	var tables [][]server
	plain := map[string]int{}
	for _, s := range servers {
		c.add(listeners, s.chain(base))
		key := fmt.Sprint(s.podPorts, s.bind, s.port)
		switch i, shared := plain[key]; {
		case !s.http:
		case s.tls:
			tables = append(tables, []server{s})
		case shared:
			tables[i] = append(tables[i], s)
		default:
			plain[key], tables = len(tables), append(tables, []server{s})
		}
	}
	for _, table := range tables {
		c.add(routes, x.gatewayRoutes(w, table)...)
	}
	if incomplete {
		x.addUnseenServer(c, w)
	}
	return c
}

// addUnseenServer stands for a server of a Gateway that is not in the input. The Service still shows which ports it cannot have.
func (x *Model) addUnseenServer(c *config, w *mesh.Workload) {
	chain := newObject(w).unknown(listenerName, listenerPort, chainPort, anyPort, listenerFilter, sni, applicationProtocol, networkFilter)
	ports := x.servicePorts(w)
	for _, p := range ports {
		if p.PodPort != 0 {
			c.add(listeners, onPodPort(newObject(w), p.Number, p.PodPort, "").unknown(listenerFilter, sni, applicationProtocol, networkFilter))
		}
	}
	c.add(listeners, chain)
	c.add(routes, newObject(w).unknown(tableName, tablePort, tablePortName, tableGateway, hostDomain, routeName, routeAction).
		admitting(hostName, func(name string) bool { _, port := splitPort(name); return port != 0 }))
}

// onPort gives a listener that binds a port.
func onPort(o object, number int, bind string) object {
	text := strconv.Itoa(number)
	if bind == "" {
		bind = "0.0.0.0"
		o = o.also(listenerName, "::_"+text, "[::]_"+text)
	}
	return o.with(listenerName, bind+"_"+text).also(listenerName, "udp_"+bind+"_"+text).with(listenerPort, text).with(chainPort, text).with(anyPort, text)
}

func onPodPort(o object, servicePort, podPort int, bind string) object {
	o = onPort(o, podPort, bind)
	if servicePort == podPort {
		return o
	}
	why := fmt.Sprintf("port %d is the Service's, and the gateway listens on its targetPort, %d", servicePort, podPort)
	for _, f := range []field{listenerPort, chainPort, anyPort} {
		o = o.mistakenFor(f, why, strconv.Itoa(servicePort))
	}
	return o.mistakenFor(listenerName, why, "0.0.0.0_"+strconv.Itoa(servicePort))
}

func (s server) chain(o object) object {
	if len(s.podPorts) == 0 {
		o = o.unknown(listenerName, listenerPort, chainPort, anyPort)
	}
	for _, podPort := range s.podPorts {
		o = onPodPort(o, s.port, podPort, s.bind)
		o = o.mistakenFor(destinationPort, "a gateway's filter chains have no destination port; use listener.portNumber", strconv.Itoa(podPort), strconv.Itoa(s.port))
	}
	if s.http {
		o = o.with(networkFilter, envoy.ConnectionManager)
	} else {
		o = o.with(networkFilter, envoy.TCPProxy)
	}
	hosts := s.hostsFor("")
	if !s.tls {
		return o.mistakenFor(sni, fmt.Sprintf("the server for that host on port %d has no TLS, and so no SNI", s.port), hosts...)
	}
	o = o.with(listenerFilter, envoy.TLSInspector).
		mistakenFor(transportProtocol, "a gateway's filter chains have no transport protocol; match by sni or portNumber", "tls")
	switch {
	case s.passthrough:
		return o.unknown(sni, applicationProtocol)
	case slices.Contains(hosts, "*"):
		return o.mistakenFor(sni, `a server for the host "*" has no SNI; match by portNumber`, "*")
	}
	return o.with(sni, hosts...)
}

// tables returns the server's route table, once for each way in which some minors name it.
func (s server) tables(o object) []object {
	o = o.with(tablePort, strconv.Itoa(s.port))
	bind := strings.TrimSuffix("."+s.bind, ".")
	for _, podPort := range s.podPorts {
		if podPort != s.port {
			why := fmt.Sprintf("port %d is the pod's, and a route configuration goes by the server's, %d", podPort, s.port)
			o = o.mistakenFor(tablePort, why, strconv.Itoa(podPort))
		}
	}
	namespace := s.gateway.Namespace()
	if !s.tls {
		const why = "istiod knows a route configuration's gateway and portName only for an HTTPS server; match by portNumber"
		o = o.mistakenFor(tablePortName, why, s.portName).mistakenFor(tableGateway, why, namespace+"/"+s.gateway.Name())
		byServer, byPod := fmt.Sprintf("http.%d%s", s.port, bind), o
		if len(s.podPorts) == 0 {
			byPod = o.admitting(tableName, func(name string) bool { return strings.HasPrefix(name, "http.") })
		}
		for _, podPort := range s.podPorts {
			name := fmt.Sprintf("http.%d%s", podPort, bind)
			byPod = byPod.with(tableName, name).mistakenFor(tableName, fmt.Sprintf("it is named for the pod's port; write %q", name), byServer)
		}
		return []object{byPod.on(istio.GatewayRoutesNamedByTargetPort.Set), o.with(tableName, byServer).on(^istio.GatewayRoutesNamedByTargetPort.Set)}
	}
	var tables []object
	for _, minors := range slices.Sorted(maps.Keys(s.gatewayNames)) {
		name := s.gatewayNames[minors]
		table := o.on(minors).with(tablePortName, s.portName)
		if namespace == "" {
			tables = append(tables, table.unknown(tableName, tableGateway))
			continue
		}
		tables = append(tables, table.with(tableName, fmt.Sprintf("https.%d.%s.%s.%s%s", s.port, s.portName, name, namespace, bind)).
			with(tableGateway, namespace+"/"+name).
			mistakenFor(tableGateway, fmt.Sprintf("write %q", namespace+"/"+name), s.gateway.Name(), namespace+"/"+s.gateway.Name()))
	}
	return tables
}

// virtualHost is a host of a gateway's route table.
type virtualHost struct {
	host     string
	bindings []binding
	// sources names the routes and the redirect. Hosts that have the same ones are collapsed.
	sources string
}

func (x *Model) virtualHosts(servers []server) (hosts []*virtualHost, unrouted []server) {
	byHost := map[string]*virtualHost{}
	get := func(host string) *virtualHost {
		if byHost[host] == nil {
			byHost[host] = &virtualHost{host: host}
			hosts = append(hosts, byHost[host])
		}
		return byHost[host]
	}
	for _, s := range servers {
		routed := false
		for _, b := range x.routing().boundTo(s.gateway) {
			for _, host := range s.hostsOf(b) {
				h := get(host)
				routed, h.bindings = true, append(h.bindings, b)
				h.sources += fmt.Sprintln(s.gateway, b.resource)
				if b.parent != nil {
					h.sources += host // istiod builds the routes anew for each hostname.
				}
			}
		}
		if s.redirects {
			for _, host := range s.hostsFor("") {
				get(host).sources += "redirect"
			}
		}
		if !routed || x.mesh.RoutesAreGenerated() {
			unrouted = append(unrouted, s)
		}
	}
	slices.SortFunc(hosts, func(a, b *virtualHost) int { return bySpecificity(a.host, b.host) })
	return hosts, unrouted
}

func (x *Model) gatewayRoutes(w *mesh.Workload, servers []server) []object {
	var objects []object
	port := servers[0].port
	hosts, unrouted := x.virtualHosts(servers)
	collapses := istio.VirtualHostsCollapse.Set
	if x.mesh.RoutesAreGenerated() || x.env("PILOT_ENABLE_ROUTE_COLLAPSE_OPTIMIZATION") == "false" {
		collapses = 0
	}
	for _, table := range servers[0].tables(newObject(w)) {
		first := map[string]string{}
		for _, h := range hosts {
			name := withPort(h.host, port)
			base := table.with(hostDomain, h.host).mistakenFor(hostName, fmt.Sprintf("a virtual host is named HOST:PORT; write %q", name), h.host)
			for _, podPort := range servers[0].podPorts {
				base = base.mistakenFor(hostName, fmt.Sprintf("a virtual host has the server's port, not the pod's; write %q", name), withPort(h.host, podPort))
			}
			if len(unrouted) == 0 {
				base = base.mistakenFor(hostName, fmt.Sprintf(`the name is compared literally, so "*" is no wildcard; write %q, or leave vhost.name out to match every host`, name), "*", withPort("*", port))
			}
			named := []object{base.with(hostName, name)}
			if kept, collapsed := first[h.sources]; collapsed {
				why := fmt.Sprintf("istiod merges hosts that have the same routes into one virtual host; write %q", kept)
				named = []object{named[0].on(^collapses), base.with(hostName, kept).mistakenFor(hostName, why, name).on(collapses)}
			} else {
				first[h.sources] = name
			}
			for _, o := range named {
				if len(h.bindings) == 0 {
					objects = append(objects, o)
				}
				for _, b := range h.bindings {
					objects = append(objects, b.routes(o)...)
				}
			}
		}
		for _, s := range unrouted {
			o := table.unknown(routeName, routeAction).admitting(hostDomain, s.serves).admitting(hostName, func(name string) bool {
				host, own := splitPort(name)
				return own == port && s.serves(host)
			})
			if len(hosts) == 0 {
				o = o.also(hostName, withPort("blackhole", port)).also(hostDomain, "*")
			}
			objects = append(objects, o)
		}
	}
	return objects
}
