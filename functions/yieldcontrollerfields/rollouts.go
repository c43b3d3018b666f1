package yieldcontrollerfields

import (
	"cmp"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

const istioNetworking = "networking.istio.io"

// rolloutEntries returns the fields that Argo Rollouts writes to shift traffic, in the resources that each Rollout names.
func rolloutEntries(pass *fn.Pass) []*entry {
	var entries []*entry
	for _, r := range pass.Mesh.Mentioning("trafficRouting", mesh.Kind{Group: "argoproj.io", Name: "Rollout"}) {
		add := func(group, kind, name, namespace string, fields ...string) {
			namespace = cmp.Or(namespace, r.Namespace())
			entries = append(entries, &entry{
				Rule: Rule{Group: group, Kind: kind, Name: name, Writer: "Rollout " + r.Name(), Action: ignore, Fields: fields},
				when: func(_ *surroundings, r *manifest.Resource) bool {
					return match.SameNamespace(r.Namespace(), namespace).Possible()
				},
				addsField: true, manager: "rollouts-controller", otherwise: "apply this resource only while no canary is running",
			})
		}
		routing := node.Get(r.Root(), "spec", "strategy", "canary", "trafficRouting")
		for _, ref := range append([]*node.Node{node.Get(routing, "istio", "virtualService")}, node.Items(routing, "istio", "virtualServices")...) {
			name, namespace, _ := strings.Cut(node.Text(ref, "name"), ".")
			namespace, _, _ = strings.Cut(namespace, ".")
			add(istioNetworking, "VirtualService", name, namespace, weightFields(ref)...)
		}
		subsets := node.Get(routing, "istio", "destinationRule")
		add(istioNetworking, "DestinationRule", node.Text(subsets, "name"), "",
			"spec.subsets"+named(node.Text(subsets, "canarySubsetName"))+".labels.rollouts-pod-template-hash",
			"spec.subsets"+named(node.Text(subsets, "stableSubsetName"))+".labels.rollouts-pod-template-hash")
		plugin := node.Get(routing, "plugins", "argoproj-labs/gatewayAPI")
		for _, kind := range []string{"HTTPRoute", "GRPCRoute", "TCPRoute", "TLSRoute"} {
			key := strings.ToLower(strings.TrimSuffix(kind, "Route")) + "Route"
			names := []string{node.Text(plugin, key)}
			for _, ref := range node.Items(plugin, key+"s") {
				names = append(names, node.Text(ref, "name"))
			}
			for _, name := range names {
				add(gateway.APIGroup, kind, name, node.Text(plugin, "namespace"), "spec.rules[*].backendRefs[*].weight")
			}
		}
	}
	return entries
}

// weightFields follows Argo Rollouts, which takes the only route of a VirtualService if the Rollout names none.
func weightFields(ref *node.Node) []string {
	fields := lists.Map(node.Texts(ref, "routes"), func(route string) string { return "spec.http" + named(route) + ".route[*].weight" })
	for _, protocol := range []string{"tls", "tcp"} {
		if len(node.Items(ref, protocol+"Routes")) > 0 {
			fields = append(fields, "spec."+protocol+"[*].route[*].weight")
		}
	}
	if fields == nil {
		return []string{"spec.http[*].route[*].weight", "spec.tls[*].route[*].weight", "spec.tcp[*].route[*].weight"}
	}
	return fields
}

var pathSafe = lazy.NewRegexp(`^[-\w.]+$`)

// named picks a list's item by its name, or every item if a path cannot spell that.
func named(name string) string {
	if !pathSafe().MatchString(name) {
		return "[*]"
	}
	return "[name=" + name + "]"
}
