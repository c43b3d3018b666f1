package enableiap

import (
	"cmp"
	"errors"
	"slices"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/manifest"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/node"
)

const (
	readyPath = "/healthz/ready"
	// firstNodePort starts the range from which GKE takes node ports.
	firstNodePort = 30000
)

var healthUnknown = rules.Add(fn.Rule{
	Code: "iap-health-port-unknown", Severity: fn.Error,
	Summary: "The manifests do not tell on which port the load balancer can probe the gateway.",
	Effect:  "With a wrong port the backend stays unhealthy, and every request gets a 502.",
	Advice:  "Set `neg: true` to probe the pods, or pin the `nodePort` of `status-port` to probe the nodes.",
})

var healthDoubtful = rules.Add(fn.Rule{
	Code: "iap-health-check-fails", Severity: fn.Warning,
	Summary:  "The load balancer's health check is not sure to reach the gateway's status port.",
	Effect:   "The backend stays unhealthy, and every request gets a 502.",
	Advice:   "Probe `/healthz/ready` on `status-port`: its pod port with NEGs, its node port without. State which with `neg`.",
	Symptoms: []string{`Some backend services are in UNHEALTHY state`, `failed_to_pick_backend`},
})

// probePort returns the port on which a load balancer reaches the gateway's status port.
func probePort(g *gateway.Gateway, throughNEG bool) (int, error) {
	status, ok := g.StatusPort()
	switch {
	case !ok:
		return 0, errors.New("the Service has no status-port; add it")
	case throughNEG && status.PodPort == 0:
		return 0, errors.New("the targetPort of status-port is a name that no pod in the input defines; use the number")
	case throughNEG:
		return status.PodPort, nil
	case status.NodePort == 0:
		return 0, errors.New("the Service neither asks for NEGs nor pins the nodePort of status-port; set neg: true, or pin it")
	default:
		return status.NodePort, nil
	}
}

// healthCheck derives the healthCheck of a BackendConfig, or reports why it cannot and returns nil.
func (j *job) healthCheck() *node.Node {
	stated, valid := j.readNEG()
	if !valid {
		return nil
	}
	// A ClusterIP Service has no node ports, so only NEGs can work.
	port, err := probePort(j.gateway, stated.value.Ingress || !stated.exists() && j.gateway.Type == gateway.ClusterIP)
	if err != nil {
		j.Report(healthUnknown, j.atGateway(), "cannot derive the health check: %v", err)
		return nil
	}
	if !stated.exists() && j.gateway.Type != gateway.ClusterIP {
		j.Report(healthDoubtful, j.atGateway(),
			"the health check uses node port %d, which fails on clusters where GKE turns NEGs on by default; set neg to true or false", port)
	}
	return node.Map(
		node.Entry("type", node.String("HTTP")), node.Entry("port", node.Int(port)), node.Entry("requestPath", node.String(readyPath)),
	)
}

// auditHealthCheck looks at the health check of a BackendConfig that the ports resolve to.
func (j *job) auditHealthCheck(r *manifest.Resource, ports []gateway.Port, stated jsonAnnotation[neg]) {
	check := node.Get(r.Root(), "spec", "healthCheck")
	probed, isFixed := node.Number(check, "port")
	at := fn.At(r, cmp.Or(node.Get(check, "port"), check))
	isRefused := func(p gateway.Port) bool {
		return (!isFixed || probed == p.PodPort || probed == p.NodePort) && j.demandsToken(p)
	}
	status, _ := j.gateway.StatusPort()
	switch {
	case slices.ContainsFunc(ports, isRefused):
		j.Report(healthDoubtful, at, "the health check probes a port that demands IAP's token, and carries none; probe %s on status-port", readyPath)
	case !isFixed || !stated.exists():
	case stated.value.Ingress && probed >= firstNodePort:
		j.Report(healthDoubtful, at, "the health check probes node port %d, but with NEGs it goes to the pods; use the targetPort of status-port", probed)
	case !stated.value.Ingress && probed < firstNodePort:
		j.Report(healthDoubtful, at, "the health check probes pod port %d, but without NEGs it goes to the nodes; use the nodePort of status-port", probed)
	case !stated.value.Ingress && status.NodePort != 0 && probed != status.NodePort && node.Text(check, "requestPath") == readyPath:
		j.Report(healthDoubtful, at, "the health check probes node port %d, but that of status-port is %d; use that", probed, status.NodePort)
	}
}
