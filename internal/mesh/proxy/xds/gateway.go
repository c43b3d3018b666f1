package xds

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/route"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// buildGateway follows buildGatewayListeners and buildGatewayHTTPRouteConfig in istiod.
func (x *Model) buildGateway(w *mesh.Workload) *config {
	c, base := &config{}, newObject(w)
	servers, incomplete := x.Routes.Servers(w)
	if setting, _ := x.mesh.ProxySetting(w, "gatewayTopology", "proxyProtocol"); !node.IsNull(setting) {
		base = base.with(listenerFilter, envoy.ProxyProtocol)
	} else if x.mesh.ConfigOf(w) == nil {
		base = base.admitting(listenerFilter, func(name string) bool { return name == envoy.ProxyProtocol })
	}
	// The plain HTTP servers of a port share a route table, and each HTTPS server has its own.
	var tables [][]route.Server
	plain := map[string]int{}
	for _, s := range servers {
		c.add(listeners, serverChain(s, base))
		key := fmt.Sprint(s.PodPorts, s.Bind, s.Port)
		switch i, shared := plain[key]; {
		case !s.HTTP:
		case s.TLS:
			tables = append(tables, []route.Server{s})
		case shared:
			tables[i] = append(tables[i], s)
		default:
			plain[key], tables = len(tables), append(tables, []route.Server{s})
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
	chain := newObject(w).unknown(listenerFilter, sni, applicationProtocol, networkFilter)
	for _, p := range x.Routes.ServicePorts(w) {
		if p.PodPort != 0 {
			c.add(listeners, onPodPort(chain, p.Number, p.PodPort, ""))
		}
	}
	c.add(listeners, chain.unknown(listenerName, listenerPort, chainPort, anyPort))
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

func serverChain(s route.Server, o object) object {
	if len(s.PodPorts) == 0 {
		o = o.unknown(listenerName, listenerPort, chainPort, anyPort)
	}
	for _, podPort := range s.PodPorts {
		o = onPodPort(o, s.Port, podPort, s.Bind)
		o = o.mistakenFor(destinationPort, "a gateway's filter chains have no destination port; use listener.portNumber", strconv.Itoa(podPort), strconv.Itoa(s.Port))
	}
	if s.HTTP {
		o = o.with(networkFilter, envoy.ConnectionManager)
	} else {
		o = o.with(networkFilter, envoy.TCPProxy)
	}
	if !s.TLS {
		return o.mistakenFor(sni, fmt.Sprintf("the server for that host on port %d has no TLS, and so no SNI", s.Port), s.Hosts...)
	}
	o = o.with(listenerFilter, envoy.TLSInspector).
		mistakenFor(transportProtocol, "a gateway's filter chains have no transport protocol; match by sni or portNumber", "tls")
	switch {
	case s.Passthrough:
		return o.unknown(sni, applicationProtocol)
	case slices.Contains(s.Hosts, "*"):
		return o.mistakenFor(sni, `a server for the host "*" has no SNI; match by portNumber`, "*")
	}
	return o.with(sni, s.Hosts...)
}

// serverTables returns the server's route table, once for each way in which some minors name it.
func serverTables(s route.Server, o object) []object {
	o = o.with(tablePort, strconv.Itoa(s.Port))
	bind := strings.TrimSuffix("."+s.Bind, ".")
	for _, podPort := range s.PodPorts {
		if podPort != s.Port {
			why := fmt.Sprintf("port %d is the pod's, and a route configuration goes by the server's, %d", podPort, s.Port)
			o = o.mistakenFor(tablePort, why, strconv.Itoa(podPort))
		}
	}
	namespace := s.Gateway.Namespace()
	portName, gatewayNames := istioNames(s)
	if !s.TLS {
		const why = "istiod knows a route configuration's gateway and portName only for an HTTPS server; match by portNumber"
		o = o.mistakenFor(tablePortName, why, portName).mistakenFor(tableGateway, why, namespace+"/"+s.Gateway.Name())
		byServer, byPod := fmt.Sprintf("http.%d%s", s.Port, bind), o
		if len(s.PodPorts) == 0 {
			byPod = o.admitting(tableName, func(name string) bool { return strings.HasPrefix(name, "http.") })
		}
		for _, podPort := range s.PodPorts {
			name := fmt.Sprintf("http.%d%s", podPort, bind)
			byPod = byPod.with(tableName, name).mistakenFor(tableName, fmt.Sprintf("it is named for the pod's port; write %q", name), byServer)
		}
		return []object{byPod.on(istio.GatewayRoutesNamedByTargetPort.Set), o.with(tableName, byServer).on(^istio.GatewayRoutesNamedByTargetPort.Set)}
	}
	var tables []object
	for _, minors := range slices.Sorted(maps.Keys(gatewayNames)) {
		name := gatewayNames[minors]
		table := o.on(minors).with(tablePortName, portName)
		if namespace == "" {
			tables = append(tables, table.unknown(tableName, tableGateway))
			continue
		}
		tables = append(tables, table.with(tableName, fmt.Sprintf("https.%d.%s.%s.%s%s", s.Port, portName, name, namespace, bind)).
			with(tableGateway, namespace+"/"+name).
			mistakenFor(tableGateway, fmt.Sprintf("write %q", namespace+"/"+name), s.Gateway.Name(), namespace+"/"+s.Gateway.Name()))
	}
	return tables
}

// istioNames gives the name of the server's port and, for some minors each, that of the Istio Gateway that holds the server.
// istiod makes one for each listener of the Gateway API.
func istioNames(s route.Server) (port string, gateways map[istio.Set]string) {
	if mesh.KindOf(s.Gateway) == mesh.IstioGateway {
		return s.Name, map[istio.Set]string{istio.Always: s.Gateway.Name()}
	}
	parts, tilde := []string{s.Gateway.Name(), "istio-autogenerated-k8s-gateway", s.Name}, istio.TildeInGatewayNames.Set
	return "default", map[istio.Set]string{^tilde: strings.Join(parts, "-"), tilde: strings.Join(parts, "~")}
}

// virtualHost is a host of a gateway's route table.
type virtualHost struct {
	host     string
	bindings []route.Binding
	// sources names the routes and the redirect. Hosts that have the same ones are collapsed.
	sources string
}

func (x *Model) virtualHosts(servers []route.Server) (hosts []*virtualHost, unrouted []route.Server) {
	byHost := map[string]*virtualHost{}
	get := func(host string) *virtualHost {
		return lazy.Entry(byHost, host, func() *virtualHost { return &virtualHost{host: host} })
	}
	for _, s := range servers {
		routed := false
		for _, b := range x.Routes.On(s) {
			for _, host := range b.Hosts {
				h := get(host)
				routed, h.bindings = true, append(h.bindings, b)
				h.sources += fmt.Sprintln(s.Gateway, b.Resource)
				if b.Parent.Kind == mesh.KubernetesGateway {
					h.sources += host // istiod builds the routes anew for each hostname.
				}
			}
		}
		if s.Redirects {
			for _, host := range s.Hosts {
				get(host).sources += "redirect"
			}
		}
		if !routed || x.mesh.RoutesAreGenerated() {
			unrouted = append(unrouted, s)
		}
	}
	return slices.SortedFunc(maps.Values(byHost), func(a, b *virtualHost) int { return bySpecificity(a.host, b.host) }), unrouted
}

func (x *Model) gatewayRoutes(w *mesh.Workload, servers []route.Server) []object {
	var objects []object
	port := servers[0].Port
	hosts, unrouted := x.virtualHosts(servers)
	collapses := istio.VirtualHostsCollapse.Set
	if x.mesh.RoutesAreGenerated() || x.mesh.IstiodFlag("PILOT_ENABLE_ROUTE_COLLAPSE_OPTIMIZATION") == "false" {
		collapses = 0
	}
	for _, table := range serverTables(servers[0], newObject(w)) {
		first := map[string]string{}
		for _, h := range hosts {
			name := withPort(h.host, port)
			base := table.with(hostDomain, h.host).mistakenFor(hostName, fmt.Sprintf("a virtual host is named HOST:PORT; write %q", name), h.host)
			for _, podPort := range servers[0].PodPorts {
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
					objects = append(objects, routesOf(b, o)...)
				}
			}
		}
		for _, s := range unrouted {
			o := table.unknown(routeName, routeAction).admitting(hostDomain, s.Serves).admitting(hostName, func(name string) bool {
				host, own := splitPort(name)
				return own == port && s.Serves(host)
			})
			if len(hosts) == 0 {
				o = o.also(hostName, withPort("blackhole", port)).also(hostDomain, "*")
			}
			objects = append(objects, o)
		}
	}
	return objects
}
