package mesh

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/internal/yaml/values"
)

var (
	fluxKustomization = Kind{"kustomize.toolkit.fluxcd.io", "Kustomization"}
	fluxGitRepository = Kind{"source.toolkit.fluxcd.io", "GitRepository"}
	argoApplication   = Kind{"argoproj.io", "Application"}

	gatewayAPIRepository = lazy.NewRegexp(`github\.com[/:]kubernetes-sigs/gateway-api(\.git)?/?$`)
	bundleVersion        = lazy.NewRegexp(`^v([01])\.(\d{1,3})\.`)
)

// GatewayAPI returns the release and channel of the Gateway API's CRDs: those in the input or the cluster,
// or else those that Flux or Argo CD takes from the project's repository.
func (m *Mesh) GatewayAPI() istio.GatewayAPI {
	for _, plural := range []string{"gateways", "httproutes"} {
		for _, crd := range m.Named(CRD, "", plural+"."+gateway.APIGroup) {
			if api := gatewayAPIAt(crd.Annotation(gateway.APIGroup+"/bundle-version"), crd.Annotation(gateway.APIGroup+"/channel")); api.Known {
				return api
			}
		}
	}
	for _, r := range m.List(fluxKustomization) {
		spec := r.Peek("spec")
		namespace := cmp.Or(node.Text(spec, "sourceRef", "namespace"), r.Namespace())
		for _, source := range m.Named(fluxGitRepository, namespace, node.Text(spec, "sourceRef", "name")) {
			if own := source.Peek("spec"); gatewayAPIRepository().MatchString(node.Text(own, "url")) {
				return gatewayAPIAt(node.Text(own, "ref", "tag"), node.Text(spec, "path"))
			}
		}
	}
	for _, r := range m.List(argoApplication) {
		for _, source := range values.ArgoSources(r.Peek("spec")) {
			if gatewayAPIRepository().MatchString(node.Text(source, "repoURL")) {
				return gatewayAPIAt(node.Text(source, "targetRevision"), node.Text(source, "path"))
			}
		}
	}
	return istio.GatewayAPI{}
}

// gatewayAPIAt takes a release's tag, and the name or the directory of a channel.
func gatewayAPIAt(tag, channel string) istio.GatewayAPI {
	parts := bundleVersion().FindStringSubmatch(tag)
	if parts == nil {
		return istio.GatewayAPI{}
	}
	api := istio.GatewayAPI{Known: true, Release: -1, Experimental: strings.Contains(channel, "experimental")}
	if parts[1] == "1" {
		api.Release, _ = strconv.Atoi(parts[2]) // The pattern admits only digits.
	}
	return api
}

// minorsOfRevision returns the Istios that may deploy the gateways of a revision, or none if that is unknown.
// A revision that no istiod has may be a tag for any of them.
func (m *Mesh) minorsOfRevision(revision string) istio.Set {
	for _, in := range m.installs() {
		if minor := istio.MinorIn(in.Version); in.Revision == revision && minor != 0 && m.sources.Version == "" {
			return istio.Only(minor).Set()
		}
	}
	if minors, known := m.Minors(); known {
		return minors
	}
	return 0
}

func (m *Mesh) gatewayVersions() gateway.Versions {
	return gateway.Versions{Istio: m.minorsOfRevision, API: m.GatewayAPI}
}

// IsIstios reports whether istiod is the controller of a Gateway API Gateway, which may be a waypoint.
func (m *Mesh) IsIstios(g *manifest.Resource) bool {
	class := gateway.ClassOf(g)
	return class == gateway.WaypointClass || slices.Contains(gateway.IstioClasses(m.Select(GatewayClass)), class)
}
