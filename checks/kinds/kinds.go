// Package kinds finds resources that were meant to be Istio's, and that no other rule sees because their kind or group is misspelled.
package kinds

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"meshpatch.dev/meshpatch/internal/base/spell"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var rules fn.Rules

// Check is the entry in checks.All.
var Check = &fn.Check{
	Title:   "Kinds",
	Summary: "Find Istio's kinds and API groups that are misspelled",
	Page:    "check.md",
	Topic:   fn.Install,
	Rules:   &rules,
	Run:     check,
}

var misspelled = rules.Add(fn.Rule{
	Code: "kind-misspelled", Severity: fn.Error,
	Summary:  "The API server has no such kind, so the resource is neither applied nor checked.",
	Effect:   "kubectl and GitOps tools fail on it. If it is a policy or a filter, traffic flows without it.",
	Advice:   "Correct its `kind` or `apiVersion`.",
	Symptoms: []string{`no matches for kind \\?"\w+\\?" in version \\?"[\w.]*istio`},
})

// known holds the kinds of each API group.
var known = sync.OnceValue(func() map[string][]string {
	byGroup := map[string][]string{
		"install.istio.io": {"IstioOperator"},
		mesh.KubernetesGateway.Group: {
			"GatewayClass", "Gateway", "ListenerSet", "HTTPRoute", "GRPCRoute", "TCPRoute", "TLSRoute", "UDPRoute",
			"ReferenceGrant", "ReferencePolicy", "BackendTLSPolicy", "BackendLBPolicy",
		},
	}
	for _, name := range slices.Sorted(maps.Keys(istio.ServedVersions)) {
		group, kind, _ := strings.Cut(name, "/")
		byGroup[group] = append(byGroup[group], kind)
	}
	return byGroup
})

func check(pass *fn.Pass, _ fn.CheckOptions) {
	for _, r := range pass.All() {
		key, meant := meantFor(r.Identity().Group(), r.Kind())
		if meant == "" || r.LocalConfig() || isDefined(pass.Mesh, r) {
			continue
		}
		pass.Report(misspelled, fn.At(r, node.Get(r.Root(), key)), "%s has no kind %s; did you mean %s?", r.Identity().APIVersion, r.Kind(), meant)
	}
}

// meantFor returns the key that is wrong and what it was meant to say, or "".
// A kind that is near none of Istio's may be that of a newer release, or of a project that shares the domain.
func meantFor(group, kind string) (key, meant string) {
	kinds, isKnown := known()[group]
	if slices.Contains(kinds, kind) || !isKnown && !strings.Contains(group, "ist") && !strings.Contains(group, "isit") {
		return "", ""
	}
	groups := slices.Sorted(maps.Keys(known()))
	for _, other := range groups {
		if !slices.Contains(known()[other], kind) {
			continue
		}
		nearby := group == "istio.io" || spell.Nearest(group, groups) == other && len(group) <= len(other)+2
		if isKnown || nearby && strings.HasSuffix(other, ".istio.io") {
			return "apiVersion", "the group " + other
		}
	}
	return "kind", spell.Nearest(kind, kinds)
}

// isDefined reports whether the input brings a CRD for the resource.
func isDefined(m *mesh.Mesh, r *manifest.Resource) bool {
	group := r.Identity().Group()
	return slices.ContainsFunc(m.List(mesh.CRD), func(crd *manifest.Resource) bool {
		return strings.HasSuffix(crd.Name(), "."+group) && node.Text(crd.Peek("spec", "names", "kind")) == r.Kind()
	})
}
