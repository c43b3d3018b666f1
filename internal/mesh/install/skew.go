package install

import (
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/facts/istio/settings"
)

// Skew is by how many minors a chart may differ from istiod.
type Skew struct {
	Behind, Ahead istio.Minor
	// Shared is true of a chart that serves every revision.
	Shared bool
	Harm   string
}

// Admits reports whether a chart of one minor may run with an istiod of another.
func (s Skew) Admits(own, istiod istio.Minor) bool {
	return own+s.Behind >= istiod && own <= istiod+s.Ahead
}

const untested = "Istio does not support this pair"

// Skews follows istio.io/latest/docs/releases/supported-releases, by which a proxy may be one minor behind istiod and never ahead,
// and istio.io/latest/docs/setup/additional-setup/cni, by which the node agent may be one minor off.
// The gateway chart holds no proxy, since its image is injected.
var Skews = map[settings.Chart]Skew{
	settings.Base:    {Ahead: istio.Newest, Shared: true, Harm: "the API server drops the fields and refuses the kinds that the older CRDs lack"},
	settings.CNI:     {Behind: 1, Ahead: 1, Harm: untested},
	settings.Ztunnel: {Behind: 1, Harm: untested},
	settings.Ingress: {Behind: 1, Harm: untested},
	settings.Egress:  {Behind: 1, Harm: untested},
	settings.Gateway: {Behind: 1, Ahead: 1, Harm: "the gateway's manifests are not those that this istiod's injector was tested with"},
}
