package policy

import (
	"maps"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/mesh/policy"
	"meshpatch.dev/meshpatch/internal/mesh/workload"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// checkPeers finds the PeerAuthentications that istiod passes over, in whole or for a port, and those that no caller meets.
func (c *checker) checkPeers() {
	type reach struct{ namespace, selector, revision string }
	first, plainText := map[reach]*manifest.Resource{}, c.callsInPlainText()
	for _, r := range c.Mesh.Select(mesh.PeerAuthentication) {
		a, peer := policy.AttachmentOf(c.Mesh, r), policy.ReadPeer(r)
		key := reach{a.Namespace, a.Selector.String(), r.Labels()["istio.io/rev"]}
		if other := first[key]; other == nil {
			first[key] = r
		} else if a.Namespace != "" && other.Name() != r.Name() && !policy.SaySame(r, other) {
			c.report(mayBeUnattached, r, peer.Mode, "%s is for the same pods, and istiod applies only the older of the two; keep one", other)
		}
		if plainText && node.Text(peer.Mode) == policy.Strict {
			c.report(mtlsMayBeOneSided, r, peer.Mode, "callers get 503: the mesh config turns enableAutoMtls off, "+
				"and no DestinationRule in the input has them use mTLS; delete that setting")
		}
		c.checkPeerPorts(a, peer)
	}
}

func (c *checker) callsInPlainText() bool {
	mayBeOn := func(config *install.Config) bool { return config.Text("enableAutoMtls") != "false" }
	isMutual := func(r *manifest.Resource) bool {
		return strings.Contains(node.JSON(node.Get(r.Root(), "spec")), "MUTUAL")
	}
	return len(c.Mesh.Configs()) > 0 && !slices.ContainsFunc(c.Mesh.Configs(), mayBeOn) && !c.Mesh.IsPartial() &&
		!slices.ContainsFunc(c.Mesh.Select(mesh.DestinationRule), isMutual)
}

// checkPeerPorts finds a Service's port in portLevelMtls, which goes by the pods' ports.
func (c *checker) checkPeerPorts(a *policy.Attachment, peer policy.Peer) {
	if len(peer.Ports) == 0 || len(a.Selector) == 0 || a.InRoot.Possible() {
		return
	}
	pods := c.Mesh.WorkloadsSelectedBy(a.Namespace, a.Selector)
	for _, number := range slices.Sorted(maps.Keys(peer.Ports)) {
		mayHave := func(w *mesh.Workload) bool {
			_, own := c.targetOf(w, number)
			return own || w.Proxy == workload.Gateway
		}
		if len(pods) == 0 || slices.ContainsFunc(pods, mayHave) {
			continue
		}
		if target, _ := c.targetOf(pods[0], number); target != 0 && peer.Ports[target] == nil {
			c.report(unmatchable, a.Resource, peer.Ports[number], "this mode holds for no connection: port %d is the Service's, "+
				"and %s gets those connections on its targetPort; write %d", number, pods[0], target)
		}
	}
}
