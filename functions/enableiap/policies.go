package enableiap

import (
	"slices"
	"strconv"

	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// securityPolicies returns the policies of a kind that will apply to the gateway's pods.
// It leaves out one that selects a label which the pods are not known to have.
func (j *job) securityPolicies(kind mesh.Kind) []*manifest.Resource {
	var found []*manifest.Resource
	for _, policy := range j.Mesh.Policies(kind, j.pods()) {
		if policy.Reaches == match.Yes || j.gateway.SelectedBy(j.Mesh.AttachmentOf(policy.Resource).Selector) {
			found = append(found, policy.Resource)
		}
	}
	return j.surviving(found, true)
}

// denials returns the rules of a DENY policy that cover all requests to the port, as far as their "to" goes.
func denials(policy *manifest.Resource, port gateway.Port) []*node.Node {
	if node.Text(policy.Root(), "spec", "action") != "DENY" {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(node.Items(policy.Root(), "spec", "rules")), func(rule *node.Node) bool { return !coversPort(rule, port) })
}

// demandsToken reports whether a policy denies every request to the port that lacks IAP's token.
func (j *job) demandsToken(port gateway.Port) bool {
	return slices.ContainsFunc(j.surviving(j.securityPolicies(mesh.AuthorizationPolicy), len(j.config.Audience) > 0), func(r *manifest.Resource) bool {
		return slices.ContainsFunc(denials(r, port), lacksToken)
	})
}

func lacksToken(rule *node.Node) bool {
	return node.Get(rule, "when") == nil && slices.ContainsFunc(node.Items(rule, "from"), func(from *node.Node) bool {
		return len(node.TextMap(from, "source")) == 1 &&
			slices.Equal(node.Texts(from, "source", "notRequestPrincipals"), []string{iapPrincipal})
	})
}

func coversPort(rule *node.Node, port gateway.Port) bool {
	return node.Get(rule, "to") == nil || slices.ContainsFunc(node.Items(rule, "to"), func(to *node.Node) bool {
		return len(node.TextMap(to, "operation")) == 1 && slices.Contains(node.Texts(to, "operation", "ports"), strconv.Itoa(port.PodPort))
	})
}
