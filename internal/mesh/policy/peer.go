package policy

import (
	"cmp"
	"strconv"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// Peer is a PeerAuthentication. Each mode is the node that holds it, or nil.
type Peer struct {
	Mode *node.Node
	// Ports has the modes of portLevelMtls, by the pods' port.
	Ports map[int]*node.Node
}

// ReadPeer reads a PeerAuthentication.
func ReadPeer(r *manifest.Resource) Peer {
	p := Peer{Mode: node.Get(r.Root(), "spec", "mtls", "mode"), Ports: map[int]*node.Node{}}
	for text, setting := range node.Fields(r.Root(), "spec", "portLevelMtls") {
		if port, err := strconv.Atoi(text); err == nil {
			p.Ports[port] = node.Get(setting, "mode")
		}
	}
	return p
}

// The modes of a PeerAuthentication that turn a kind of caller away.
const (
	Strict   = "STRICT"
	Disabled = "DISABLE"
)

// MTLS is the mode of a workload's port.
type MTLS struct {
	// Mode is "" if no PeerAuthentication sets one, or if that is unknown.
	Mode  string
	SetBy *manifest.Resource
}

// MTLSOf follows ComposePeerAuthentication in istiod. With the port 0 it gives the mode that all ports share, if they do.
func MTLSOf(m *mesh.Mesh, w *mesh.Workload, port int) MTLS {
	const selected, namespaceWide, meshWide = 0, 1, 2
	var levels [3]MTLS
	for _, a := range Candidates(m, mesh.PeerAuthentication, w) {
		level, reaches := selected, w.SelectedBy(a.Selector)
		switch {
		case !reaches.Possible(), len(a.Selector) > 0 && a.InRoot == match.Yes:
			continue
		case len(a.Selector) == 0 && a.InRoot == match.Yes:
			level = meshWide
		case len(a.Selector) == 0:
			level = namespaceWide
		}
		peer := ReadPeer(a.Resource)
		mode := cmp.Or(stated(peer.Ports[port]), stated(peer.Mode))
		rival := levels[level].SetBy != nil && levels[level].Mode != mode
		if reaches != match.Yes || rival || port == 0 && len(peer.Ports) > 0 {
			return MTLS{}
		}
		levels[level] = MTLS{mode, a.Resource}
	}
	return lists.First(levels[:], func(level MTLS) bool { return level.Mode != "" })
}

func stated(mode *node.Node) string {
	if node.Text(mode) == "UNSET" {
		return ""
	}
	return node.Text(mode)
}
