package enableiap

import (
	"errors"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

const (
	readyPath = "/healthz/ready"
	// firstNodePort starts the range from which GKE takes node ports.
	firstNodePort = 30000
)

var healthUnknown = rules.Add(fn.Rule{
	Code: "iap-health-port-unknown", Severity: fn.Error,
	Summary: "The health check cannot be written, because its port is unknown.",
	Effect:  "With a wrong port the backend stays unhealthy, and every request gets a 502.",
	Advice:  "Set `neg: true` to probe the pods, or pin the `nodePort` of `status-port` to probe the nodes.",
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
	stated := negOf(j.gateway)
	if !stated.validate(j) {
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
