package enableiap

import (
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/node"
)

var tokenLocksOut = rules.Add(fn.Rule{
	Code: "iap-token-locks-out", Severity: fn.Error,
	Summary: "The policy for `audience` would also hit another gateway, or a port on which Istio cannot read tokens.",
	Effect:  "All of that traffic would be denied. A policy in the mesh's root namespace reaches every namespace.",
	Advice:  "Give the gateway a label of its own in its Service's selector, and protect only ports that serve HTTP or terminate TLS.",
})

var tokenShared = rules.Add(fn.Rule{
	Code: "iap-token-shared-port", Severity: fn.Error,
	Summary:  "Another Service port, which has no IAP, leads to a pod port that is to demand IAP's token.",
	Effect:   "Every request through it would get a 403.",
	Advice:   "Give it a `targetPort` of its own, or put it behind IAP too.",
	Symptoms: []string{`matched_policy\[ns\[[^\]]*\]-policy\[iap-token-`},
})

// guardOtherTraffic reports traffic that would be denied although it does not come through IAP.
func (j *job) guardOtherTraffic(ports []gateway.Port) {
	j.guardOtherGateways(ports)
	services := j.servicesOfPods()
	j.guardOtherServices(ports, services)
	j.guardOtherBackends(ports, services)
	j.guardOtherAudiences(ports)
	j.guardOpaquePorts(ports)
}

// guardOtherGateways looks for other pods that the policy's selector would pick.
func (j *job) guardOtherGateways(ports []gateway.Port) {
	g := j.gateway
	if g.Shape == gateway.GatewayAPI {
		return
	}
	for _, other := range j.Mesh.Gateways() {
		isNear := match.SameNamespace(other.Namespace, g.Namespace).Possible()
		// Each gateway that an IstioOperator lists has pods of its own, whatever their labels.
		isSame := isNear && (other.Name == g.Name || other.Shape != gateway.Operator && g.SelectedBy(other.Selector))
		isReached := (isNear || j.Mesh.IsRoot(g.Namespace).Possible()) && other.SelectedBy(g.Selector)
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

// servicesOfPods returns a job for each Service that leads to the gateway's pods, this one first.
func (j *job) servicesOfPods() []*job {
	jobs := []*job{j}
	for _, other := range j.otherServices() {
		config := *j.config
		config.LoadBalancer = ""
		jobs = append(jobs, newJob(j.Pass, &config, other))
	}
	return jobs
}

func (j *job) guardOtherServices(ports []gateway.Port, services []*job) {
	for _, service := range services {
		bound := bindingOf(service.gateway)
		for _, port := range service.gateway.Ports {
			hasIAP := service.isMeantForIAP(bound.Resolve(port)) || service.hasIAPPolicy()
			if sharesPodPort(ports, port) && !hasIAP && (service != j || !slices.Contains(ports, port)) {
				j.Report(tokenShared, service.atGateway(),
					"port %s has no IAP, and leads to pod port %d, which would demand IAP's token; give it another targetPort, or IAP", port, port.PodPort)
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
	for _, r := range j.Mesh.Mentioning("servers", mesh.IstioGateway) {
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
