package mesh

import (
	"regexp"
	"strconv"

	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
)

var (
	crdKind       = Kind{"apiextensions.k8s.io", "CustomResourceDefinition"}
	bundleVersion = regexp.MustCompile(`^v([01])\.(\d{1,3})\.`)
)

// GatewayAPI returns the release and channel that the Gateway API's CRDs state, in the input or else in the cluster.
func (m *Mesh) GatewayAPI() istio.GatewayAPI {
	for _, plural := range []string{"gateways", "httproutes"} {
		for _, crd := range m.Named(crdKind, "", plural+"."+gateway.APIGroup) {
			parts := bundleVersion.FindStringSubmatch(crd.Annotation(gateway.APIGroup + "/bundle-version"))
			if parts == nil {
				continue
			}
			api := istio.GatewayAPI{Known: true, Release: -1, Experimental: crd.Annotation(gateway.APIGroup+"/channel") == "experimental"}
			if parts[1] == "1" {
				api.Release, _ = strconv.Atoi(parts[2]) // The pattern admits only digits.
			}
			return api
		}
	}
	return istio.GatewayAPI{}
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
