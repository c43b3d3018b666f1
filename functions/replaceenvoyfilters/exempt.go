package replaceenvoyfilters

import (
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/policy"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/mesh/route"
	"meshpatch.dev/meshpatch/internal/mesh/workload"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// everyPath stands for all the paths of a host.
const everyPath = "*"

// exemptions holds, by host and then by the Gateway's port, the paths on which the filter is switched off.
type exemptions map[string]map[int][]string

// rule returns the policy's one rule. It matches each request that the filter checks today, so that what it does not foresee is checked.
func (p *plan) rule() *node.Node {
	exempt := p.readExemptions()
	p.exempts = len(exempt) > 0
	if p.exempts {
		p.refuseEarlierRewrites()
	}
	var onPort []string
	if p.port != 0 {
		onPort = []string{strconv.Itoa(p.port)}
	}
	to := node.List()
	check := func(conditions ...node.Pair) {
		if operation := node.Map(append(conditions, node.Entry("ports", filled(node.Strings(onPort...))))...); filled(operation) != nil {
			node.Append(to, node.Map(node.Entry("operation", operation)))
		}
	}
	hosts := slices.Sorted(maps.Keys(exempt))
	if exempt["*"] == nil {
		check(node.Entry("notHosts", authorities(hosts...)))
	}
	for _, host := range hosts {
		paths, podPorts := p.commonPaths(host, exempt[host])
		if !slices.Contains(paths, everyPath) {
			check(node.Entry("hosts", authorities(host)), node.Entry("notPaths", node.Strings(paths...)))
		}
		if len(podPorts) > 0 {
			check(node.Entry("hosts", authorities(host)), node.Entry("notPorts", node.Strings(podPorts...)))
		}
	}
	if p.exempts && filled(to) == nil {
		p.refuse(nil, "it is switched off for every request")
	}
	return node.Map(node.Entry("to", filled(to)))
}

// authorities gives hosts as a policy has to match them. A gateway's routes ignore the port in a Host header, and a policy does not.
func authorities(hosts ...string) *node.Node {
	list := node.List()
	for _, host := range hosts {
		if host != "*" {
			node.Append(list, node.String(host), node.String(host+":*"))
		}
	}
	return filled(list)
}

// commonPaths returns a host's exempt paths and, if they are not exempt on all its servers, the ports of the pods on which they are.
func (p *plan) commonPaths(host string, byPort map[int][]string) (paths, podPorts []string) {
	w, ports := p.workloads()[0], slices.Sorted(maps.Keys(byPort))
	for i, port := range ports {
		some := lists.Distinct(byPort[port])
		if i > 0 && !slices.Equal(paths, some) {
			p.refuse(nil, "other paths of %s are exempt on port %d than on port %d", host, port, ports[0])
		}
		paths = some
	}
	if slices.Equal(ports, p.portsServing(w, host)) {
		return paths, nil
	}
	p.refuseRewrittenPorts(w)
	for _, port := range ports {
		podPort := p.podPortOf(w, host, port)
		if podPort == 0 {
			p.refuse(nil, "%s is exempt on the Gateway's port %d only, and the input does not show a port of the pods that is that one alone", host, port)
		}
		podPorts = append(podPorts, strconv.Itoa(podPort))
	}
	return paths, podPorts
}

// serversFor lists the gateway's HTTP servers that may take a host.
func (p *plan) serversFor(w *mesh.Workload, host string) []route.Server {
	return slices.DeleteFunc(p.serversOf(w), func(s route.Server) bool { return !s.HTTP || !s.Meets(host) })
}

func (p *plan) portsServing(w *mesh.Workload, host string) []int {
	ports := lists.Map(p.serversFor(w, host), func(s route.Server) int { return s.Port })
	return lists.Distinct(ports)
}

// podPortOf returns the one port of the pods that takes a host for the Gateway's port and for no other, or 0.
func (p *plan) podPortOf(w *mesh.Workload, host string, port int) int {
	servers := p.serversFor(w, host)
	own := servers[slices.IndexFunc(servers, func(s route.Server) bool { return s.Port == port })].PodPorts
	if len(own) != 1 || slices.ContainsFunc(servers, func(s route.Server) bool { return s.Port != port && slices.Contains(s.PodPorts, own[0]) }) {
		return 0
	}
	return own[0]
}

// routingFields decide which route takes a request.
var routingFields = []string{
	"match", "matcher", "domains", "routes", "virtual_hosts", "name", "vhds", "vhost_header", "ignore_path_parameters_in_path_matching",
}

func (p *plan) readExemptions() exemptions {
	exempt := exemptions{}
	var changesRoutes *envoyfilter.Patch
	for _, other := range p.neighbours(p.reached) {
		if other.PatchesRoutes() && (!other.Merges() || slices.ContainsFunc(routingFields, func(field string) bool {
			return envoy.Get(other.Value(), field) != nil
		})) {
			changesRoutes = other
		}
		for _, c := range other.RouteConfigs() {
			switch key := envoy.Canonical(envoy.HTTPFilter, c.Key); {
			case p.readsKey(c.Key):
				p.readExemption(c, exempt)
			case key == envoy.ExtAuthzFilter || key == envoy.RBACFilter:
				p.refuse(nil, "the per-route config %s in %s would also reach the filters of a CUSTOM policy, and could switch the check off", c.Key, other.Resource)
			}
		}
	}
	if len(exempt) > 0 && changesRoutes != nil {
		p.refuse(nil, "%s changes the routes, so the hosts and paths of the exempt ones are unknown", changesRoutes.Resource)
	}
	if p.refusal != "" {
		return nil
	}
	return exempt
}

// readExemption takes a patch that does nothing but switch the filter off, on a virtual host or a named route of one gateway.
func (p *plan) readExemption(c *envoyfilter.PerRouteConfig, exempt exemptions) {
	patch, workloads := c.Patch, p.workloads()
	off := c.SwitchedOff || c.Family == envoy.ExtAuthzFilter && node.IsTrue(c.Config, "disabled")
	switch reading := envoyfilter.KeyReaches(c.Key, p.patch.Inserts(), p.filter.Family); {
	case !p.minors.Within(reading):
		p.refuse(nil, "on Istio %s it does not read the per-route config %s in %s, and a policy would exempt those routes; run TargetIstio first",
			p.minors&^reading, c.Key, patch.Resource)
	case !off:
		p.refuse(nil, "%s gives it other settings on some routes, which a policy cannot do", patch.Resource)
	case c.Origin != envoyfilter.MergedIntoMatch || len(patch.Value().Content) != 2 || len(c.Configs) != 1 || c.Level == envoyfilter.RouteTableLevel:
		p.refuse(nil, "the patch in %s that exempts routes from it also does something else", patch.Resource)
	case !p.patch.Workloads.Covers(patch.Workloads):
		p.refuse(nil, "the patch in %s that exempts routes from it is for other workloads too", patch.Resource)
	case !patch.Workloads.Covers(p.patch.Workloads) && p.differences[inputGatewaysOnly] == nil:
		p.refuse(nil, "the patch in %s that exempts routes from it is for only some of its pods, and a policy would exempt them on all", patch.Resource)
	case len(workloads) != 1 || workloads[0].Proxy != workload.Gateway || workloads[0].Resource == nil || !p.followsEverywhere(patch):
		p.refuse(nil, "%s exempts routes from it, which meshpatch can turn into hosts and paths only for a single gateway that is in the input", patch.Resource)
	}
	if p.refusal != "" {
		return
	}
	p.take(patch)
	virtualHost := patch.Match("route_configuration", "vhost")
	p.only(patch.Match(), "context", "proxy", "route_configuration")
	p.only(patch.Match("route_configuration"), "vhost")
	p.only(virtualHost, "name", "route")
	p.only(envoy.Get(virtualHost, "route"), "name", "action")
	route := node.Text(virtualHost, "route", "name")
	if action := node.Text(virtualHost, "route", "action"); action != "" && action != "ANY" {
		p.refuse(nil, "%s exempts routes by their action, which a policy cannot test", patch.Resource)
	}
	if c.Level == envoyfilter.VirtualHostLevel {
		route = "" // istiod does not read the route's match for a virtual host.
	}
	p.refuseUnseenRoutes(workloads[0])
	if !p.addExemptions(workloads[0], node.Text(virtualHost, "name"), route, exempt) {
		p.refuse(nil, "%s exempts a virtual host or route that no Gateway and VirtualService in the input define, so its hosts and paths are unknown", patch.Resource)
	}
}

// addExemptions reports whether anything has the names. "" stands for every virtual host, or every route.
func (p *plan) addExemptions(w *mesh.Workload, virtualHost, routeName string, exempt exemptions) (found bool) {
	routers := lists.Filter(lists.Map(p.view.Select(mesh.VirtualService), route.Read), func(r *route.Route) bool { return r.Reaches(p.view, w).Possible() })
	for _, r := range routers {
		for _, host := range r.Hosts {
			for _, port := range p.portsServing(w, host) {
				if virtualHost != "" && virtualHost != net.JoinHostPort(host, strconv.Itoa(port)) {
					continue
				}
				p.refuseDelegated(r.Resource, routeName)
				paths := p.pathsOf(r, routeName)
				if len(paths) == 0 {
					continue
				}
				// istiod joins the hosts that have the same routes into one virtual host, under the name of one of them.
				if virtualHost != "" && len(r.Hosts) > 1 {
					p.refuse(nil, "%s has several hosts, so the exempt virtual host %s may stand for all of them or for none", r, virtualHost)
				}
				if virtualHost != "" {
					p.refuseUnseenPorts(r, virtualHost)
				}
				p.refuseOtherRoutes(w, r, host, routeName != "", routers)
				if exempt[host] == nil {
					exempt[host] = map[int][]string{}
				}
				exempt[host][port], found = append(exempt[host][port], paths...), true
			}
		}
	}
	return found
}

// pathsOf gives the paths of the routes of a name, as a policy writes them.
func (p *plan) pathsOf(virtualService *route.Route, name string) []string {
	if name == "" {
		return []string{everyPath}
	}
	var paths, earlier []string
	for _, rule := range route.Rules(virtualService.Resource) {
		for _, condition := range virtualService.Matches(rule) {
			path, exact := pathOf(condition)
			// istiod names a route after its match too.
			if strings.TrimSuffix(node.Text(rule, "name")+"."+node.Text(condition, "name"), ".") != name {
				earlier = append(earlier, path)
				continue
			}
			if !exact || node.Get(rule, "delegate") != nil {
				p.refuse(nil, "the exempt route %s of %s matches by more than an exact path or a prefix", name, virtualService)
			}
			if slices.ContainsFunc(earlier, func(other string) bool { return policy.Fits(path, other) || policy.Fits(other, path) }) {
				p.refuse(nil, "an earlier route of %s takes some of the requests for %s, which a policy would exempt along with the route %s", virtualService, path, name)
			}
			paths = append(paths, path)
		}
	}
	return paths
}

// pathOf gives a path, or a prefix with "*", that holds all that a match takes, and reports whether it holds nothing else.
func pathOf(condition *node.Node) (path string, exact bool) {
	exact = true
	for key := range node.Fields(condition) {
		exact = exact && (key == "uri" || key == "name" || key == "statPrefix")
	}
	whole, prefix := node.Text(condition, "uri", "exact"), node.Text(condition, "uri", "prefix")
	switch {
	case node.Get(condition, "uri") == nil || prefix == "/":
		return everyPath, exact
	case whole+prefix == "" || strings.ContainsAny(whole+prefix, "*{}?#") || node.Get(condition, "ignoreUriCase") != nil:
		return everyPath, false
	case prefix != "":
		return prefix + "*", exact
	}
	return whole, exact
}
