package mergeduplicates

import (
	"cmp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/openapi"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// groupKind is "Kind.group", or the kind alone in the core group.
type groupKind string

const (
	service    groupKind = "Service"
	secret     groupKind = "Secret"
	configMap  groupKind = "ConfigMap"
	crd        groupKind = "CustomResourceDefinition.apiextensions.k8s.io"
	apiGateway groupKind = "Gateway.gateway.networking.k8s.io"
)

func kindOf(id manifest.Identity) groupKind {
	if group := id.Group(); group != "" {
		return groupKind(id.Kind + "." + group)
	}
	return groupKind(id.Kind)
}

// clusterScoped adds to kyaml's list the newer built-in kinds, and common ones whose CRD is often installed apart.
var clusterScoped = []groupKind{
	"MutatingAdmissionPolicy.admissionregistration.k8s.io", "MutatingAdmissionPolicyBinding.admissionregistration.k8s.io",
	"ClusterTrustBundle.certificates.k8s.io", "DeviceClass.resource.k8s.io", "ResourceSlice.resource.k8s.io",
	"IPAddress.networking.k8s.io", "ServiceCIDR.networking.k8s.io", "VolumeAttributesClass.storage.k8s.io",
	"GatewayClass.gateway.networking.k8s.io", "ClusterIssuer.cert-manager.io", "ClusterRbacConfig.rbac.istio.io",
	"MeshPolicy.authentication.istio.io",
}

// versionedFieldKinds are the built-in kinds whose versions spell the same thing with different fields.
var versionedFieldKinds = []groupKind{"HorizontalPodAutoscaler.autoscaling", "Ingress.networking.k8s.io", crd}

// stableFieldGroups give a field the same name and place in each of their versions.
var stableFieldGroups = []string{
	"networking.istio.io", "security.istio.io", "telemetry.istio.io", "gateway.networking.k8s.io",
	"rbac.authorization.k8s.io", "cloud.google.com",
}

// kinds answers questions about a kind, from Kubernetes' own schema and from the CRDs at hand.
type kinds struct {
	// unread holds the CRDs by API group, until a kind of that group is asked for.
	unread map[string][]*manifest.Resource
	crds   map[groupKind]*manifest.Resource
	scopes map[groupKind]bool
}

func newKinds(pass *fn.Pass) *kinds {
	k := &kinds{
		unread: map[string][]*manifest.Resource{}, crds: map[groupKind]*manifest.Resource{}, scopes: map[groupKind]bool{},
	}
	// A kpt package may hold a CRD as local config, only to describe a kind that is installed separately.
	local := slices.DeleteFunc(pass.All(), func(r *manifest.Resource) bool { return mesh.KindOf(r) != mesh.CRD || !r.LocalConfig() })
	for _, r := range append(pass.Mesh.List(mesh.CRD), local...) {
		_, group, _ := strings.Cut(r.Name(), ".")
		k.unread[group] = append(k.unread[group], r)
	}
	return k
}

// definition returns the CRD of a kind, or nil.
func (k *kinds) definition(id manifest.Identity) *manifest.Resource {
	for _, r := range k.unread[id.Group()] {
		kind := groupKind(node.Text(r.Peek("spec", "names"), "kind") + "." + id.Group())
		k.crds[kind] = cmp.Or(k.crds[kind], r)
	}
	delete(k.unread, id.Group())
	return k.crds[kindOf(id)]
}

func (k *kinds) isClusterScoped(id manifest.Identity) bool {
	return lazy.Entry(k.scopes, kindOf(id), func() bool {
		if definition := k.definition(id); definition != nil {
			return node.Text(definition.Peek("spec", "scope")) == "Cluster"
		}
		return slices.Contains(clusterScoped, kindOf(id)) || slices.ContainsFunc(builtinTypes(id), openapi.IsCertainlyClusterScoped)
	})
}

// builtinTypes lists the names under which kyaml may know a kind, since it holds the versions of one Kubernetes release.
func builtinTypes(id manifest.Identity) []yaml.TypeMeta {
	versions := []string{id.APIVersion, id.Group() + "/v1", id.Group() + "/v1beta1"}
	if id.Group() == "extensions" {
		versions = append(versions, "apps/v1")
	}
	return lists.Map(versions, func(version string) yaml.TypeMeta { return yaml.TypeMeta{APIVersion: version, Kind: id.Kind} })
}

// shareFields tells whether a field of one API version can move into another.
func (k *kinds) shareFields(a, b manifest.Identity) match.Answer {
	if a.APIVersion == b.APIVersion || slices.Contains(stableFieldGroups, a.Group()) {
		return match.Yes
	}
	definition := k.definition(a)
	switch {
	case slices.Contains(versionedFieldKinds, kindOf(a)):
		return match.No
	case definition == nil:
		return match.Unknown
	}
	return match.Is(node.Text(definition.Peek("spec", "conversion"), "strategy") != "Webhook")
}
