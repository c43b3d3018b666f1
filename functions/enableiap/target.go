package enableiap

import (
	"cmp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/base/spell"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/mesh/match"
)

var gatewayAmbiguous = rules.Add(fn.Rule{
	Code: "iap-gateway-ambiguous", Severity: fn.Error,
	Summary: "It is not clear which gateway to put behind IAP.",
	Effect:  "The input has several, copies that disagree, or one with no certain namespace. A guess could leave the one that takes the traffic without IAP.",
	Advice:  "Name one with `service.name` and `service.namespace`. Fold copies with MergeDuplicates first.",
})

var portMissing = rules.Add(fn.Rule{
	Code: "iap-port-missing", Severity: fn.Error,
	Summary:  "The gateway's Service has no such port.",
	Effect:   "GKE ignores an annotation entry for such a port, so the backend has no IAP. An Ingress that names it does not sync.",
	Advice:   "Use the name or the `port` of a Service port, not its `targetPort` or `nodePort`.",
	Symptoms: []string{`could not find port .* in service`},
})

var portsUnknown = rules.Add(fn.Rule{
	Code: "iap-ports-unknown", Severity: fn.Error,
	Summary: "A patch hides which ports the gateway's Service has.",
	Effect:  "An annotation entry or a policy could miss its port, and leave it without IAP.",
	Advice:  "List an IstioOperator's ports under `k8s.service.ports`, and a Gateway's without `$patch`. Or run EnableIAP on the rendered Service.",
})

// target returns the copies of the one gateway that the config aims at, or reports why there is none.
func (c *Config) target(pass *fn.Pass) []*gateway.Gateway {
	gateways := pass.Mesh.InputGateways()
	ref := c.service()
	copies := ref.matching(gateways)
	if len(copies) == 0 && ref.Name != "" {
		copies = lists.Map(pass.Mesh.Editable(pass.Mesh.Named(mesh.ServiceKind, ref.Namespace, ref.Name)), gateway.FromService)
	}
	// What is generated for a copy without a namespace has to land beside the copy that has one.
	namespace := ref.Namespace
	for _, g := range copies {
		namespace = cmp.Or(namespace, g.Namespace)
	}
	for _, g := range copies {
		g.Namespace = cmp.Or(g.Namespace, namespace)
	}
	generates := c.Generate || len(c.Audience) > 0
	switch {
	case len(copies) == 0 && !c.Optional:
		pass.Report(fn.TargetMissing, fn.Place{}, "%s", ref.explainMiss(gateways))
	case !lists.All(copies, func(g *gateway.Gateway) bool { return g.String() == copies[0].String() }):
		pass.Report(gatewayAmbiguous, fn.Place{},
			"the input has several ingress gateways (%s); choose one with service.name and service.namespace", gateway.Names(copies))
	case generates && slices.ContainsFunc(copies, func(g *gateway.Gateway) bool { return g.Shape == gateway.Operator && g.Namespace == "" }):
		pass.Report(gatewayAmbiguous, fn.At(copies[0].Resource, copies[0].Node),
			"older releases of istioctl install the gateway in spec.namespace, and newer ones do not; say where it runs with service.namespace")
	case generates && !lists.All(copies, func(g *gateway.Gateway) bool { return slices.Equal(g.Ports, copies[0].Ports) }):
		pass.Report(gatewayAmbiguous, fn.At(copies[0].Resource, copies[0].Node),
			"%s is defined %d times with different ports, so nothing can be derived from them; keep one, or run MergeDuplicates first",
			copies[0], len(copies))
	default:
		return copies
	}
	return nil
}

func (ref ServiceRef) matching(gateways []*gateway.Gateway) []*gateway.Gateway {
	return slices.DeleteFunc(slices.Clone(gateways), func(g *gateway.Gateway) bool {
		switch {
		case g.Shape == gateway.Workload || !match.SameNamespace(ref.Namespace, g.Namespace).Possible():
			return true
		case ref.Name == "":
			return g.Role != gateway.RoleIngress
		default:
			return g.Name != ref.Name && (g.Shape != gateway.GatewayAPI || g.Resource.Name() != ref.Name)
		}
	})
}

func (ref ServiceRef) explainMiss(gateways []*gateway.Gateway) string {
	message := "the input has no Service, IstioOperator or Gateway for an Istio ingress gateway"
	if ref.Name != "" {
		message = "the input has no gateway Service named " + ref.Name
	}
	if ref.Namespace != "" {
		message += " in namespace " + ref.Namespace
	}
	others := lists.Map(gateways, func(g *gateway.Gateway) string {
		if g.Shape == gateway.Workload {
			return g.String() + " (pods only)"
		}
		return g.String() + " (" + string(g.Role) + ")"
	})
	if len(others) > 0 {
		message += ", only " + strings.Join(slices.Compact(others), ", ")
	}
	return message + "; add the gateway's manifests, or name its Service with service.name"
}

// findPorts looks up the ports of the config, and reports whether the Service has them all.
func (j *job) findPorts() bool {
	if patch, found := j.gateway.PortPatch(); found && (len(j.config.Ports) > 0 || j.config.Generate || len(j.config.Audience) > 0) {
		j.Report(portsUnknown, j.atGateway(), "%s may change the ports in a way that meshpatch cannot follow; list them plainly instead", patch)
		return false
	}
	complete := true
	for _, key := range j.config.Ports {
		port, found := j.gateway.Port(key)
		if !found {
			j.Report(portMissing, atSpec(j.gateway, "ports"), "%s", j.describeMissingPort("the gateway", key))
			complete = false
		} else if !slices.Contains(j.ports, port) {
			j.ports = append(j.ports, port)
		}
	}
	return complete
}

func (j *job) describeMissingPort(subject, key string) string {
	keys := lists.Map(j.gateway.Ports, gateway.Port.Key)
	if len(keys) == 0 {
		return subject + " has no TCP ports"
	}
	return subject + " has no port " + key + ", only " + listPorts(j.gateway.Ports) + spell.Hint(key, keys)
}

func listPorts(ports []gateway.Port) string {
	return strings.Join(lists.Map(ports, gateway.Port.String), ", ")
}
