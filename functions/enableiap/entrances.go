package enableiap

import (
	"slices"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var portUnprotected = rules.Add(fn.Rule{
	Code: "iap-port-unprotected", Severity: fn.Warning,
	Summary: "A load balancer reaches a port of the gateway without IAP.",
	Effect:  "GKE builds that backend without IAP and reports no error.",
	Advice:  "Add the port to `ports` in EnableIAP, unless it is meant to be public.",
})

var portLeftOpen = portUnprotected.As(fn.Error, "if EnableIAP was asked to protect that port, or protects none that is in use")

var ingressUnsupported = rules.Add(fn.Rule{
	Code: "iap-ingress-unsupported", Severity: fn.Error,
	Summary:  "GKE refuses IAP on a regional external Ingress.",
	Effect:   "The Ingress does not sync.",
	Advice:   "Use the class `gce` or `gce-internal`, or a GKE Gateway.",
	Symptoms: []string{`IAP configuration is not supported`},
})

var bypassed = rules.Add(fn.Rule{
	Code: "iap-bypassed", Severity: fn.Warning,
	Summary: "Requests can reach the gateway without passing IAP.",
	Effect:  "A LoadBalancer Service, or another controller's Ingress or route, gives it a second address. Requests there can forge the headers that IAP sets.",
	Advice:  "Make the Service ClusterIP with `neg: true`, or NodePort. Or set `audience`, so that the gateway demands IAP's token.",
})

// auditPorts looks for the ports that Google's load balancers reach without IAP.
func (j *job) auditPorts(bound jsonAnnotation[gateway.Backends]) {
	isProtected := func(p gateway.Port) bool { return j.isMeantForIAP(bound.value.Resolve(p)) }
	protectsNothing := j.wanted != "" && !j.front.viaGateway && !slices.ContainsFunc(portsOf(j.gateway, j.front.ingresses), isProtected)
	unprotected := portUnprotected
	if protectsNothing {
		unprotected = portLeftOpen
	}
	for _, b := range j.front.ingresses {
		port, ok := j.gateway.Port(node.Text(b.port))
		switch name := bound.value.Resolve(port); {
		case !ok:
			j.Report(portMissing, b.place(), "%s", j.describeMissingPort("Service "+j.gateway.String(), node.Text(b.port)))
		case isProtected(port) && b.resource.Annotation(ingressClassKey) == regionalClass:
			j.Report(ingressUnsupported, b.place(), "GKE refuses IAP on an Ingress of class %s; use gce or gce-internal", regionalClass)
		case isProtected(port):
		case !j.front.viaIngress:
			j.reportOtherFront(b, port, "an Ingress ignores GCPBackendPolicies")
		case name == "":
			j.Report(unprotected, b.place(), "this Ingress uses port %s, which has no BackendConfig and so no IAP; add it to ports in EnableIAP", port)
		case len(j.backendConfigs(name)) > 0:
			j.Report(unprotected, b.place(), "this Ingress uses port %s, whose BackendConfig %s has no IAP; add it to ports in EnableIAP", port, name)
		case protectsNothing:
			j.Report(unprotected, b.place(), "this Ingress uses port %s, which keeps its BackendConfig %s; add it to ports in EnableIAP", port, name)
		}
	}
	if !j.front.viaGateway && !j.hasIAPPolicy() {
		for _, b := range j.front.routes {
			port, _ := j.gateway.Port(node.Text(b.port))
			j.reportOtherFront(b, port, "a GKE Gateway ignores BackendConfigs")
		}
	}
	if j.wanted == "" || !j.front.viaIngress || len(j.ports) > 0 || len(j.front.ingresses) > 0 {
		return
	}
	for _, port := range slices.DeleteFunc(slices.Clone(j.gateway.Ports), isProtected) {
		j.Report(portUnprotected, bound.place(),
			"port %s has an entry of its own, %q, which wins over the default; add it to ports to protect it", port, bound.value.Resolve(port))
	}
}

// reportOtherFront is for the kind of load balancer that the field loadBalancer left out.
func (j *job) reportOtherFront(b backend, port gateway.Port, cause string) {
	rule := portUnprotected
	if len(j.ports) == 0 || slices.Contains(j.ports, port) {
		rule = portLeftOpen
	}
	j.Report(rule, b.place(), "this reaches port %s without IAP, since %s; leave out loadBalancer to cover both", port, cause)
}

// auditBypasses looks for the ways to the gateway's pods that pass no Google load balancer.
func (j *job) auditBypasses() {
	for _, service := range j.services() {
		j.auditAddress(service)
	}
	for _, b := range j.front.foreign {
		if port, ok := j.gateway.Port(node.Text(b.port)); ok && !j.demandsToken(port) {
			j.Report(bypassed, b.place(), "this is not for GKE's controller, so it reaches port %s without IAP; remove it, or set audience", port)
		}
	}
}

func (j *job) auditAddress(service *gateway.Gateway) {
	if service.Type != gateway.LoadBalancer {
		return
	}
	open := slices.DeleteFunc(slices.Clone(service.Ports), func(p gateway.Port) bool { return p.IsStatus() || j.demandsToken(p) })
	if len(open) == 0 {
		return
	}
	j.Report(bypassed, atSpec(service, "type"), "a LoadBalancer Service gives the gateway a second address, where %s can be reached without IAP; use ClusterIP or NodePort",
		listPorts(open))
}
