package enableiap

import (
	"slices"
	"strconv"

	"meshpatch.dev/meshpatch/internal/manifest"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/node"
)

var (
	authentications = securityFiling(authenticationKind, "issuer")
	authorizations  = securityFiling(authorizationKind, "rules")
	// tokenDemands spares a run without audience from parsing the other policies.
	tokenDemands = securityFiling(authorizationKind, iapIssuer)
)

// securityFiling files a policy under a label that it selects, the names of its targets, or "" if it covers its namespace.
func securityFiling(k kind, word string) *filing {
	return &filing{kinds: []kind{k}, word: word, oneKey: true, keys: func(_ *inventory, r *manifest.Resource) []string {
		if refs := targetsOf(r); len(refs) == 1 {
			return []string{node.Text(refs[0], "name")}
		} else if keys := labelKeys(selectorOf(r)); len(refs) == 0 && len(keys) > 0 {
			return keys
		}
		return []string{""}
	}}
}

func selectorOf(policy *manifest.Resource) map[string]string {
	return node.TextMap(policy.Root(), "spec", "selector", "matchLabels")
}

func targetsOf(policy *manifest.Resource) []*node.Node {
	if ref := node.Get(policy.Root(), "spec", "targetRef"); !node.IsNull(ref) {
		return []*node.Node{ref}
	}
	return node.Items(policy.Root(), "spec", "targetRefs")
}

// securityPolicies returns the policies that will apply to the gateway's pods: those of the input,
// and those of the cluster that the input does not replace.
func (j *job) securityPolicies(f *filing) []*manifest.Resource {
	live := slices.DeleteFunc(j.applyingIn(j.stock.live, f), func(r *manifest.Resource) bool {
		return len(j.stock.named(r.Namespace(), f.kinds[0], r.Name())) > 0
	})
	return append(j.applyingIn(j.stock, f), j.surviving(live, false)...)
}

func (j *job) applyingIn(stock *inventory, f *filing) []*manifest.Resource {
	if len(stock.drawer(f)) == 0 {
		return nil
	}
	g := j.gateway
	keys := append(labelKeys(g.PodLabels), "")
	if g.Shape == gateway.GatewayAPI {
		keys = append(keys, g.Resource.Name())
	}
	found := stock.find(f, g.Namespace, keys...)
	for _, root := range j.stock.rootNamespaces() {
		if g.Namespace != "" && g.Namespace != root {
			found = append(found, slices.DeleteFunc(stock.find(f, root, keys...), func(r *manifest.Resource) bool { return r.Namespace() == "" })...)
		}
	}
	return slices.DeleteFunc(found, func(r *manifest.Resource) bool { return !appliesTo(r, g) })
}

func appliesTo(policy *manifest.Resource, g *gateway.Gateway) bool {
	if isDryRun, _ := strconv.ParseBool(policy.Annotation("istio.io/dry-run")); isDryRun && policy.Kind() == authorizationKind.name {
		return false
	}
	refs := targetsOf(policy)
	if len(refs) == 0 {
		return g.SelectedBy(selectorOf(policy))
	}
	return g.Shape == gateway.GatewayAPI && slices.ContainsFunc(refs, func(ref *node.Node) bool {
		return refersTo(ref, policy, gatewayKind, g.Resource.Name(), g.Namespace)
	})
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
	return slices.ContainsFunc(j.surviving(j.securityPolicies(tokenDemands), len(j.config.Audience) > 0), func(r *manifest.Resource) bool {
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
