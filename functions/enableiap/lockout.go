package enableiap

import (
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/gateway"
	"meshpatch.dev/meshpatch/internal/node"
)

var tokenLocksOut = rules.Add(fn.Rule{
	Code: "iap-token-locks-out", Severity: fn.Error,
	Summary: "The policy for `audience` would also hit another gateway, or a port on which Istio cannot read tokens.",
	Effect:  "All of that traffic would be denied. A policy in `istio-system` reaches every namespace.",
	Advice:  "Give the gateway a label of its own in its Service's selector, and protect only ports that serve HTTP or terminate TLS.",
})

var tokenShared = rules.Add(fn.Rule{
	Code: "iap-token-shared-port", Severity: fn.Warning,
	Summary:  "Another Service port leads to a pod port that demands IAP's token.",
	Effect:   "Requests through it get a 403 unless they come through IAP.",
	Advice:   "If it is meant to work without IAP, give it a `targetPort` of its own.",
	Symptoms: []string{`matched_policy\[ns\[[^\]]*\]-policy\[iap-token-`},
})

// guardOtherTraffic reports traffic that would be denied although it does not come through IAP.
func (j *job) guardOtherTraffic(ports []gateway.Port, gateways []*gateway.Gateway) {
	j.guardOtherGateways(ports, gateways)
	j.guardOtherServices(ports)
	j.guardOpaquePorts(ports)
}

// guardOtherGateways looks for other pods that the policy's selector would pick.
func (j *job) guardOtherGateways(ports []gateway.Port, gateways []*gateway.Gateway) {
	g := j.gateway
	if g.Shape == gateway.GatewayAPI {
		return
	}
	for _, other := range gateways {
		isNear := gateway.SameNamespace(other.Namespace, g.Namespace)
		isSame := isNear && (other.Name == g.Name || g.SelectedBy(other.Selector))
		isReached := (isNear || g.Namespace == gateway.RootNamespace) && other.SelectedBy(g.Selector)
		mayShare := len(other.Ports) == 0 || slices.ContainsFunc(other.Ports, func(p gateway.Port) bool { return sharesPodPort(ports, p) })
		if !isSame && isReached && mayShare {
			j.Report(tokenLocksOut, fn.At(other.Resource, other.Node),
				"the policy for %s would pick these pods too, by their labels; add a label to its selector that they lack", g)
		}
	}
}

func sharesPodPort(ports []gateway.Port, port gateway.Port) bool {
	return slices.ContainsFunc(ports, func(p gateway.Port) bool { return p.PodPort == port.PodPort })
}

func (j *job) guardOtherServices(ports []gateway.Port) {
	g := j.gateway
	services := []*gateway.Gateway{g}
	for _, r := range j.stock.in(g.Namespace, serviceKind, "selector") {
		if other := gateway.FromService(r); other.Name != g.Name && len(other.Selector) > 0 && g.SelectedBy(other.Selector) {
			services = append(services, other)
		}
	}
	for _, service := range services {
		for _, port := range service.Ports {
			if sharesPodPort(ports, port) && (service != g || !slices.Contains(ports, port)) {
				j.Report(tokenShared, fn.At(service.Resource, service.Node),
					"port %s leads to pod port %d, which now demands IAP's token; if it must work without, give it another targetPort", port, port.PodPort)
			}
		}
	}
}

// guardOpaquePorts looks for servers that pass bytes through. There a DENY policy on tokens matches everything.
func (j *job) guardOpaquePorts(ports []gateway.Port) {
	g := j.gateway
	guard := func(at fn.Place, number, protocol, tls *node.Node) {
		value, _ := node.Number(number)
		isProtected := slices.ContainsFunc(ports, func(p gateway.Port) bool { return p.Number == value || p.PodPort == value })
		if isProtected && isOpaque(node.Text(protocol), node.Text(tls, "mode")) {
			j.Report(tokenLocksOut, at, "Istio cannot read tokens in this server's traffic, so it would deny all of it; leave port %d out of ports", value)
		}
	}
	for _, r := range j.stock.in("", istioGatewayKind, "servers") {
		if !g.SelectedBy(node.TextMap(r.Root(), "spec", "selector")) {
			continue
		}
		for _, server := range node.Items(r.Root(), "spec", "servers") {
			guard(fn.At(r, server), node.Get(server, "port", "number"), node.Get(server, "port", "protocol"), node.Get(server, "tls"))
		}
	}
	if g.Shape == gateway.GatewayAPI {
		for _, listener := range node.Items(g.Resource.Root(), "spec", "listeners") {
			guard(fn.At(g.Resource, listener), node.Get(listener, "port"), node.Get(listener, "protocol"), node.Get(listener, "tls"))
		}
	}
}

func isOpaque(protocol, tlsMode string) bool {
	protocol = strings.ToUpper(protocol)
	isHTTP := strings.HasPrefix(protocol, "HTTP") || strings.HasPrefix(protocol, "GRPC")
	return !isHTTP || protocol == "HTTPS" && strings.Contains(strings.ToUpper(tlsMode), "PASSTHROUGH")
}
