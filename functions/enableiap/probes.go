package enableiap

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/route"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var healthDoubtful = rules.Add(fn.Rule{
	Code: "iap-health-check-fails", Severity: fn.Warning,
	Summary: "GKE's health check misses the gateway's status port, so every request gets a 502.",
	Effect:  "The load balancer marks the backend UNHEALTHY, with or without IAP.",
	Advice:  "Set the health check to `{type: HTTP, requestPath: /healthz/ready, port: 15021}`. Without NEGs, give the `nodePort` of `status-port` instead.",
	Symptoms: []string{
		`Some backend services are in UNHEALTHY state`, `failed_to_pick_backend`, `no healthy upstream.*(GKE|GCLB|ingress)`,
		`backends?.*\bunhealthy\b|\bunhealthy\b.*backends?`, `health ?checks?.*(/healthz/ready|status.port|15021)|/healthz/ready.*\b404\b`,
	},
})

// probe is a load balancer's health check of one Service port.
type probe struct {
	at      fn.Place
	serving gateway.Port
	// port is 0 if the check goes to the serving port.
	port           int
	path, protocol string
	// toPods tells whether it goes to the pods, through NEGs, or else to the nodes.
	toPods match.Answer
}

// auditProbes looks at each health check that Google's load balancers send to the gateway, whether or not it has IAP.
func (j *job) auditProbes(bound gateway.Backends) {
	type report struct {
		at    fn.Place
		fault string
	}
	reported := map[report]bool{}
	for _, p := range append(j.ingressProbes(bound), j.gatewayProbes()...) {
		if r := (report{p.at, j.probeFault(p)}); r.fault != "" && !reported[r] {
			reported[r] = true
			j.Report(healthDoubtful, p.at, "%s; %s", r.fault, j.probeAdvice(p))
		}
	}
}

func (j *job) ingressProbes(bound gateway.Backends) []probe {
	if !j.front.viaIngress {
		return nil
	}
	toPods := match.Unknown
	if stated := negOf(j.gateway); stated.exists() && stated.err == nil {
		toPods = match.Is(stated.value.Ingress)
	}
	ports := portsOf(j.gateway, j.front.ingresses)
	if len(ports) == 0 {
		ports = slices.DeleteFunc(slices.Clone(j.gateway.Ports), gateway.Port.IsStatus)
	}
	var probes []probe
	for _, port := range ports {
		for _, r := range j.backendConfigs(bound.Resolve(port)) {
			check := node.Get(r.Root(), "spec", "healthCheck")
			if len(j.front.ingresses) == 0 && !aimsProbe(check) && !j.demandsToken(port) {
				continue // a default entry also covers ports that no load balancer uses
			}
			fixed, _ := node.Number(check, "port")
			probes = append(probes, probe{
				fn.At(r, cmp.Or(node.Get(check, "port"), check)), port, fixed, node.Text(check, "requestPath"), node.Text(check, "type"), toPods,
			})
		}
	}
	for _, b := range j.front.ingresses {
		if port, ok := j.gateway.Port(node.Text(b.port)); ok && bound.Resolve(port) == "" && j.showsGKE(b.resource) {
			probes = append(probes, probe{at: b.place(), serving: port, toPods: toPods})
		}
	}
	return probes
}

// showsGKE is false for an Ingress that only lacks a class, which on another cloud is another controller's.
func (j *job) showsGKE(ingress *manifest.Resource) bool {
	_, asksForNEGs := j.gateway.Annotation(gateway.NEGKey)
	annotations := node.JSON(node.Get(ingress.Root(), "metadata", "annotations"))
	return asksForNEGs || ingress.Annotation(ingressClassKey) != "" || strings.Contains(annotations, "networking.gke.io/") || strings.Contains(annotations, "static-ip-name")
}

func (j *job) gatewayProbes() []probe {
	if !j.front.viaGateway {
		return nil
	}
	ports := portsOf(j.gateway, j.front.routes)
	if len(ports) == 0 {
		ports = j.ports
	}
	var probes []probe
	for _, port := range ports {
		policies := j.attached(healthCheckPolicyKind)
		if len(policies) == 0 {
			probes = append(probes, probe{at: j.atGateway(), serving: port, toPods: match.Yes})
		}
		for _, r := range policies {
			config := node.Get(r.Root(), "spec", "default", "config")
			protocol := cmp.Or(node.Text(config, "type"), "HTTP")
			check := node.Get(config, strings.ToLower(protocol)+"HealthCheck")
			fixed, _ := node.Number(check, "port")
			switch specification := node.Text(check, "portSpecification"); {
			case !strings.HasPrefix(protocol, "HTTP") || specification == "USE_NAMED_PORT":
				continue
			case specification == "USE_SERVING_PORT":
				fixed = 0
			}
			probes = append(probes, probe{fn.At(r, cmp.Or(node.Get(check, "port"), config)), port, fixed, node.Text(check, "requestPath"), protocol, match.Yes})
		}
	}
	return probes
}

// probeFault says why a health check fails, or is "" if it may pass.
func (j *job) probeFault(p probe) string {
	status, _ := j.gateway.StatusPort()
	target, isKnown := j.probedPort(p)
	path := cmp.Or(p.path, "/")
	switch {
	case isKnown && !target.IsStatus() && j.demandsToken(target):
		return "the health check goes to a port that demands IAP's token, and carries none"
	case p.port >= firstNodePort && p.toPods == match.Yes && !isKnown:
		return "this is a node port, but with NEGs the health check goes to the pods"
	case p.port != 0 && p.port < firstNodePort && p.toPods == match.No:
		return "this is a pod port, but without NEGs the health check goes to the nodes"
	case target.IsStatus() && cmp.Or(p.protocol, "HTTP") != "HTTP":
		return "the health check uses " + p.protocol + ", but the status port speaks plain HTTP"
	case target.IsStatus() && !strings.HasPrefix(path, readyPath):
		return fmt.Sprintf("the health check asks the status port for %s, which is a 404 there", path)
	case target.IsStatus():
	case !isKnown && p.port >= firstNodePort && status.NodePort == 0:
		// Kubernetes chose the node ports, and the user may have looked this one up.
	case !isKnown && path == readyPath:
		return fmt.Sprintf("the health check goes to port %d, which is not the gateway's status port", p.port)
	case !isKnown || j.mayRoute(path):
	case path == readyPath:
		return fmt.Sprintf("the health check asks the traffic port %s for %s, which only the status port serves", target, path)
	case j.servesOnlyNamedHosts(target):
		return fmt.Sprintf("the health check asks the traffic port %s for %s without a host name, and the gateway serves only named hosts there", target, path)
	}
	return ""
}

// probedPort returns the Service port whose pod port or node port the check goes to.
func (j *job) probedPort(p probe) (gateway.Port, bool) {
	if p.port == 0 {
		return p.serving, true
	}
	for _, port := range j.gateway.Ports {
		if p.port == port.PodPort || p.port == port.NodePort && p.toPods != match.Yes {
			return port, true
		}
	}
	// The pods answer on their status ports even if the Service leaves them out, or names them in a way that the input does not resolve.
	direct := gateway.Port{PodPort: p.port}
	return direct, direct.IsStatus()
}

// mayRoute reports whether something may answer a path on the traffic ports, as a route from there to the status port does.
func (j *job) mayRoute(path string) bool {
	holds := func(text string, kinds ...mesh.Kind) bool {
		return slices.ContainsFunc(j.Mesh.Mentioning(text, kinds...), func(r *manifest.Resource) bool {
			return strings.Contains(node.JSON(node.Get(r.Root(), "spec")), text)
		})
	}
	return path != "/" && holds(path, mesh.VirtualService, mesh.HTTPRoute, mesh.EnvoyFilter) ||
		holds("filters.http.health_check", mesh.EnvoyFilter)
}

// servesOnlyNamedHosts reports whether the port has servers in sight, and none takes the address that a health check gives as its host.
func (j *job) servesOnlyNamedHosts(port gateway.Port) bool {
	var hosts []string
	for _, s := range route.NewTable(j.Mesh).SureServers(j.pods()) {
		if leadsTo(s.Port, port) {
			hosts = append(hosts, s.Hosts...)
		}
	}
	return len(hosts) > 0 && !slices.Contains(hosts, route.AnyHost)
}

func (j *job) probeAdvice(p probe) string {
	port, err := probePort(j.gateway, p.toPods != match.No && (p.toPods == match.Yes || p.port < firstNodePort))
	if err != nil {
		return "probe " + readyPath + " on status-port: its targetPort with NEGs, or else its nodePort"
	}
	where := ""
	if kind := mesh.KindOf(p.at.Resource); kind != backendConfigKind && kind != healthCheckPolicyKind {
		where = map[bool]string{true: " in a BackendConfig", false: " in a HealthCheckPolicy"}[kind.Name == ingressKind.Name]
	}
	return fmt.Sprintf("probe %s on port %d over HTTP%s", readyPath, port, where)
}
