package workload

import (
	"cmp"

	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/mesh/match"
)

// The labels that hold, on the pods that istiod deploys for a Gateway API Gateway, that Gateway's name.
const (
	GatewayNameLabel    = "gateway.networking.k8s.io/gateway-name"
	OldGatewayNameLabel = "istio.io/gateway-name"
)

// GatewayName returns the name of the Gateway API Gateway that the pods belong to, or "".
func (w *Workload) GatewayName() string {
	return cmp.Or(w.Labels[GatewayNameLabel], w.Labels[OldGatewayNameLabel])
}

// SelectedOn is SelectedBy on one minor, which decides how istiod labels the pods that it deploys.
func (w *Workload) SelectedOn(selector match.Labels, minor istio.Minor) match.Answer {
	if !w.ByIstiod {
		return w.SelectedBy(selector)
	}
	rest, answer := match.Labels{}, match.Yes
	for key, value := range selector {
		switch named := match.Is(value == w.GatewayName()); {
		case key == GatewayNameLabel:
			answer = min(answer, named, match.Is(istio.StandardGatewayNameLabel.Has(minor)))
		case key == OldGatewayNameLabel && istio.IstioGatewayNameLabel.Has(minor):
			answer = min(answer, named)
		case key == OldGatewayNameLabel:
			answer = min(answer, named, match.Unknown)
		default:
			rest[key] = value
		}
	}
	return min(answer, w.SelectedBy(rest))
}
