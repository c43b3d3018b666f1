package gateway

import (
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

const defaultName = "istio-ingressgateway"

// layer is what one IstioOperator or IstioControlPlane says about one gateway.
type layer struct {
	resource *manifest.Resource
	// entry is the gateway's component. It is nil if only the profile brings the gateway.
	entry *node.Node
	name  string
}

// fromOperators returns the gateways that istioctl would install. istioctl takes several files as
// overlays of one another, so what one leaves out is read from the others.
func fromOperators(resources []*manifest.Resource) []*Gateway {
	var layers []layer
	for _, r := range resources {
		layers = append(layers, listedLayers(r)...)
	}
	if !slices.ContainsFunc(layers, func(l layer) bool { return l.name == defaultName }) {
		layers = append(layers, impliedLayers(resources)...)
	}
	byName := map[string][]layer{}
	for _, l := range layers {
		byName[l.name] = append(byName[l.name], l)
	}
	var gateways []*Gateway
	for _, l := range layers {
		if s := stackOf(l, byName[l.name], resources); s.enabled() {
			gateways = append(gateways, s.gateway())
		}
	}
	return gateways
}

func entriesOf(r *manifest.Resource) []*node.Node {
	return node.Items(r.Root(), "spec", "components", "ingressGateways")
}

func listedLayers(r *manifest.Resource) []layer {
	if entry := node.Get(r.Root(), "spec", "gateways", "components", "ingressGateway"); entry != nil {
		return []layer{{r, entry, defaultName}}
	}
	var layers []layer
	for _, entry := range entriesOf(r) {
		if name := node.Text(entry, "name"); name != "" {
			layers = append(layers, layer{r, entry, name})
		}
	}
	return layers
}

// impliedLayers stands for the gateway that a profile installs although no file lists it.
// It belongs to the files that set its Helm values, or else to the one that picks the profile.
func impliedLayers(resources []*manifest.Resource) []layer {
	var withValues, withProfile, others []layer
	// The Helm values would reach the gateways that an installation lists, whatever their role.
	listing := map[string]bool{}
	for _, r := range resources {
		listing[r.Name()] = listing[r.Name()] || len(entriesOf(r)) > 0
	}
	for _, r := range resources {
		if listing[r.Name()] {
			continue
		}
		l, profile := layer{resource: r, name: defaultName}, node.Text(r.Root(), "spec", "profile")
		switch {
		case !installsGateway(profile):
			return nil
		case node.Get(r.Root(), valuesPath()...) != nil:
			withValues = append(withValues, l)
		case profile != "":
			withProfile = append(withProfile, l)
		default:
			others = append(others, l)
		}
	}
	if fallback := slices.Concat(withProfile, others); len(withValues) == 0 && len(fallback) > 0 {
		return fallback[:1]
	}
	return withValues
}

func installsGateway(profile string) bool {
	return strings.HasPrefix(profile, "asm") ||
		slices.Contains([]string{"", "default", "demo", "preview", "stable", "openshift", "sds"}, profile)
}

// valuesPath leads to the Helm values that all ingress gateways of an installation share.
func valuesPath(keys ...string) []string {
	return append([]string{"spec", "values", "gateways", defaultName}, keys...)
}

// stackOf puts l on top of the other layers for the same gateway, later files first.
func stackOf(l layer, sameName []layer, resources []*manifest.Resource) stack {
	s := stack{layers: []layer{l}, files: []*manifest.Resource{l.resource}}
	for _, other := range slices.Backward(sameName) {
		if other != l && match.SameNamespace(node.Text(l.entry, "namespace"), node.Text(other.entry, "namespace")).Possible() &&
			areOverlays(l.resource, other.resource) {
			s.layers = append(s.layers, other)
		}
	}
	for _, r := range slices.Backward(resources) {
		if r != l.resource && areOverlays(l.resource, r) {
			s.files = append(s.files, r)
		}
	}
	return s
}

// areOverlays is false for resources with different names, which are separate installations.
func areOverlays(a, b *manifest.Resource) bool {
	return a.Kind() == b.Kind() && (a.Name() == "" || b.Name() == "" || a.Name() == b.Name())
}
