package enableiap

import (
	"slices"
	"strconv"

	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/policy"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

// securityPolicies returns the policies of a kind that will apply to the gateway's pods.
// It leaves out one that selects a label which the pods are not known to have.
func (j *job) securityPolicies(kind mesh.Kind) []*manifest.Resource {
	var found []*manifest.Resource
	for _, p := range policy.Reaching(j.Mesh, kind, j.pods()) {
		if p.Reaches == match.Yes || j.gateway.SelectedBy(policy.AttachmentOf(j.Mesh, p.Resource).Selector) {
			found = append(found, p.Resource)
		}
	}
	return j.surviving(found, true)
}

// denials returns the rules of a DENY policy that cover all requests to the port, as far as their "to" goes.
func denials(r *manifest.Resource, port gateway.Port) []policy.Rule {
	covers := func(to policy.Clause) bool {
		ports, _ := to.Find(policy.Port, false)
		return len(to) == 1 && slices.Contains(ports.Values, strconv.Itoa(port.PodPort))
	}
	p := policy.ReadAuthorization(r)
	return slices.DeleteFunc(p.Rules, func(rule policy.Rule) bool {
		return p.Action != policy.Deny || len(rule.To) > 0 && !slices.ContainsFunc(rule.To, covers)
	})
}

// demandsToken reports whether a policy denies every request to the port that lacks IAP's token.
func (j *job) demandsToken(port gateway.Port) bool {
	return slices.ContainsFunc(j.surviving(j.securityPolicies(mesh.AuthorizationPolicy), len(j.config.Audience) > 0), func(r *manifest.Resource) bool {
		return slices.ContainsFunc(denials(r, port), lacksToken)
	})
}

func lacksToken(rule policy.Rule) bool {
	return len(rule.When) == 0 && slices.ContainsFunc(rule.From, func(from policy.Clause) bool {
		lacked, _ := from.Find(policy.RequestPrincipal, true)
		return len(from) == 1 && slices.Equal(lacked.Values, []string{iapPrincipal})
	})
}
