package enableiap

import (
	"slices"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/route"
)

var tokenLocksOut = rules.Add(fn.Rule{
	Code: "iap-token-locks-out", Severity: fn.Error,
	Summary: "The policy for `audience` would deny all traffic of another gateway, or of a TCP port.",
	Effect:  "Istio cannot read tokens in TCP or TLS passthrough traffic, and a policy in the root namespace selects pods in every namespace.",
	Advice:  "Give the gateway a label of its own in its Service's selector, and protect only ports that serve HTTP or terminate TLS.",
})

var tokenShared = rules.Add(fn.Rule{
	Code: "iap-token-shared-port", Severity: fn.Error,
	Summary:  "A Service port without IAP would answer every request with a 403.",
	Effect:   "It leads to the same pod port as one that is to demand IAP's token.",
	Advice:   "Give it a `targetPort` of its own, or put it behind IAP too.",
	Symptoms: []string{`matched_policy\[ns\[[^\]]*\]-policy\[iap-token-`},
})

var tokenMayBeShared = tokenShared.As(fn.Warning, "if no pod in the input defines the name in its `targetPort`")

// guardOtherTraffic reports traffic that would be denied although it does not come through IAP.
func (j *job) guardOtherTraffic(ports []gateway.Port) {
	j.guardOtherGateways()
	config := *j.config
	config.LoadBalancer = ""
	// services holds a job for each Service that leads to the gateway's pods.
	services := []*job{j}
	for _, other := range j.services()[1:] {
		services = append(services, newJob(j.Pass, &config, other))
	}
	j.guardOtherServices(ports, services)
	j.guardOtherBackends(ports, services)
	j.guardOtherAudiences(ports)
	j.guardOpaquePorts(ports)
}

// guardOtherGateways looks for other pods that the policy's selector would pick. Their ports do not matter:
// a RequestAuthentication names none, and would let IAP's token stand in for theirs.
func (j *job) guardOtherGateways() {
	g := j.gateway
	if g.Shape == gateway.GatewayAPI {
		return
	}
	for _, other := range j.Mesh.Gateways() {
		isNear := match.SameNamespace(other.Namespace, g.Namespace).Possible()
		// Each gateway that an IstioOperator lists has pods of its own, whatever their labels.
		isSame := isNear && (other.Name == g.Name || other.Shape != gateway.Operator && g.SelectedBy(other.Selector))
		isReached := (isNear || j.Mesh.IsRoot(g.Namespace).Possible()) && other.SelectedBy(g.Selector)
		if !isSame && isReached {
			j.Report(tokenLocksOut, fn.At(other.Resource, other.Node),
				"the policy for %s would pick these pods too, by their labels; add a label to its selector that they lack", g)
		}
	}
}

func sharesPodPort(ports []gateway.Port, port gateway.Port) bool {
	return slices.ContainsFunc(ports, func(p gateway.Port) bool { return p.PodPort == port.PodPort })
}

func (j *job) guardOtherServices(ports []gateway.Port, services []*job) {
	for _, service := range services {
		bound := bindingOf(service.gateway).value
		for _, port := range service.gateway.Ports {
			hasIAP := service.isMeantForIAP(bound.Resolve(port)) || service.hasIAPPolicy()
			switch {
			case hasIAP || service == j && slices.Contains(ports, port):
			case port.PodPort == 0:
				j.Report(tokenMayBeShared, service.atGateway(), "port %s has no IAP, and is locked out if it leads to a pod port that demands IAP's token; "+
					"its targetPort is a name that no pod in the input defines, so use the number", port)
			case sharesPodPort(ports, port):
				j.Report(tokenShared, service.atGateway(),
					"port %s has no IAP, and leads to pod port %d, which would demand IAP's token; give it another targetPort, or IAP", port, port.PodPort)
			}
		}
	}
}

// leadsTo reports whether one of the ports reaches a server, which may name the Service's port or the pods'.
func leadsTo(serverPort int, ports ...gateway.Port) bool {
	return slices.ContainsFunc(ports, func(p gateway.Port) bool { return p.Number == serverPort || p.PodPort == serverPort })
}

// guardOpaquePorts looks for servers that pass bytes through. There a DENY policy on tokens matches everything.
func (j *job) guardOpaquePorts(ports []gateway.Port) {
	for _, s := range route.NewTable(j.Mesh).SureServers(j.pods()) {
		if leadsTo(s.Port, ports...) && !s.HTTP {
			j.Report(tokenLocksOut, fn.At(s.Gateway, s.Node), "Istio cannot read tokens in this server's traffic, so it would deny all of it; leave port %d out of ports", s.Port)
		}
	}
}
