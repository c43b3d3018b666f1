package policy

import (
	"strconv"

	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// JWTRule is an item of a RequestAuthentication's jwtRules.
type JWTRule struct {
	Resource *manifest.Resource
	Node     *node.Node
	Issuer   string
	// WritesClaims is true if the proxy puts the payload, or some claims, in headers.
	WritesClaims bool
}

// JWTRules reads a RequestAuthentication. istiod adds no filter for one without rules.
func JWTRules(r *manifest.Resource) []JWTRule {
	var rules []JWTRule
	for _, item := range node.Items(r.Root(), "spec", "jwtRules") {
		writes := node.Get(item, "outputClaimToHeaders") != nil || node.Get(item, "outputPayloadToHeader") != nil
		rules = append(rules, JWTRule{Resource: r, Node: item, Issuer: node.Text(item, "issuer"), WritesClaims: writes})
	}
	return rules
}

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
