package changes

import "meshpatch.dev/meshpatch/internal/facts/istio"

// Unannounced holds what no upgrade note announces. Those without a minor are found in the tables of package settings, or in those below.
var Unannounced = []*Change{
	{
		ID: "request-principal-split", Minor: 21, Lasts: istio.From(21),
		Harm:   "a request principal is split at its last slash and the issuer must be equal, so a prefix of an issuer matches nobody",
		Remedy: "write the whole issuer before /*",
		Source: inIstio("1.22.0", "pilot/pkg/security/authz/model/generator.go"),
	},
	{
		ID: "header-match-names", Minor: 23, Lasts: istio.Range{First: 23, Last: 24}.Set(),
		Harm: "Istio 1.23.0 to 1.24.3 rejects a VirtualService that matches on a header with other characters than letters, " +
			"digits, - and _",
		Remedy: "use the fields method, authority, uri and scheme, or go straight to 1.24.4",
		Source: inIstio("1.23.0", "pkg/config/validation/validation.go"),
	},
	{
		ID: "defaults-prefix", Minor: 24,
		Harm:   "the charts fail to render with values under defaults",
		Remedy: "move them to the top",
		Source: inIstio("1.24.0", "manifests/zzz_profile.yaml"),
	},
	{
		ID: "istio-cni-value", Minor: 24,
		Harm:   "istiod's chart ignores istio_cni, so sidecars get a privileged init container in place of the CNI plugin",
		Remedy: "set pilot.cni.enabled, which works from 1.22",
		Source: inIstio("1.24.0", "manifests/charts/istio-control/istio-discovery/files/injection-template.yaml"),
	},
	{
		ID: "in-cluster-operator", Minor: 24, Lasts: istio.From(24),
		Harm:   "there is no in-cluster operator, so applying an IstioOperator does nothing",
		Remedy: "give it to istioctl, or install with Helm",
		Source: inIstio("1.23.0", "manifests/charts/istio-operator/Chart.yaml"),
	},
	{
		ID: "native-sidecar-template", Minor: 27, Lasts: istio.From(27),
		Harm: "an injection template that patches istio-proxy under containers makes a second container of that name, and the " +
			"pod is refused",
		Remedy:  "patch it under initContainers",
		OptOuts: []OptOut{IstiodFlag("ENABLE_NATIVE_SIDECARS", "false")},
		Source:  "https://github.com/istio/istio/issues/56455",
	},
	{
		ID: "strict-gateway-merging", Minor: 31, Lasts: istio.From(31),
		Harm:    "a gateway that istiod deploys ignores the Istio Gateways of other namespaces",
		Remedy:  "move the Gateway to the gateway's namespace",
		OptOuts: []OptOut{IstiodFlag("PILOT_ENABLE_STRICT_GATEWAY_MERGING", "false")},
		Source:  inIstio("1.31.0-rc.0", "pilot/pkg/model/push_context.go"),
	},
	{
		ID:     "setting-removed",
		Harm:   "Istio stops reading a flag, a value, a field of the mesh config, an annotation or a label",
		Remedy: "delete it, once nothing relies on what it did",
		Source: inIstio("1.31.0-rc.0", "pilot/pkg/features"),
	},
	{
		ID:     "profile-removed",
		Harm:   "the install fails, because a profile, a platform or a chart is gone",
		Remedy: "choose another",
		Source: inIstio("1.31.0-rc.0", "manifests/zzz_profile.yaml"),
	},
	{
		ID:     "compatibility-expired",
		Harm:   "the install fails, because the profile that compatibilityVersion names is gone",
		Remedy: "take the changes that it held back, and delete it",
		Source: inIstio("1.31.0-rc.0", "manifests/helm-profiles"),
	},
	{
		ID: "default-changed", Scope: Everyone,
		Harm:   "the default of a flag or a value changes",
		Source: inIstio("1.31.0-rc.0", "manifests/helm-profiles"),
	},
	{
		ID: "kubernetes-version", Scope: Cluster,
		Harm:   "Istio needs a newer Kubernetes",
		Remedy: "upgrade the cluster first if it is older",
		Source: inIstio("1.31.0-rc.0", "istioctl/pkg/install/k8sversion/version.go"),
	},
	{
		ID:     "gateway-api-version",
		Harm:   "istiod reads each kind of the Gateway API in one version, and some only with PILOT_ENABLE_ALPHA_GATEWAY_API",
		Source: inIstio("1.31.0-rc.0", "pkg/config/schema/metadata.yaml"),
	},
	{
		ID: "retired-locations",
		Harm: "Istio's charts and images are deleted from Google Cloud and registry.istio.io in December 2026, and 1.31 was " +
			"never there",
		Remedy: "use blob.istio.io/istio-release/charts, ghcr.io/istio/release/charts and docker.io/istio",
		Source: "https://istio.io/latest/blog/2026/retirement-of-gcp/",
	},
}

// HeaderNamesRelaxed is the first release that takes any header name in a match again.
var HeaderNamesRelaxed = istio.Release{Minor: 24, Patch: 4}

// SharesManagedGateways holds the first release of each minor that leaves a newer istiod's gateways alone.
var SharesManagedGateways = []istio.Release{{Minor: 16, Patch: 5}, {Minor: 17, Patch: 3}}

// OldestKubernetes gives MinK8SVersion of istioctl for each minor that raised it: 32 is Kubernetes 1.32.
var OldestKubernetes = map[istio.Minor]int{17: 23, 19: 25, 21: 26, 24: 28, 26: 29, 29: 30, 30: 32}

// GatewayAPIKind says when istiod began to read a kind as v1.
type GatewayAPIKind struct {
	Kind string
	// V1 holds the minors that read it as v1, which the Gateway API has from Release on: 4 is v1.4.
	V1      istio.Set
	Release int
	// NeedsFlag holds the minors that read it only with AlphaGatewayAPI, and Unread those that do not know it.
	NeedsFlag, Unread istio.Set
}

// AlphaGatewayAPI is the flag that makes istiod read the Gateway API's experimental kinds.
const AlphaGatewayAPI = "PILOT_ENABLE_ALPHA_GATEWAY_API"

// GatewayAPIKinds follows pkg/config/schema/metadata.yaml, and pilotStableGatewayAPI in pkg/config/schema/collections.
var GatewayAPIKinds = []GatewayAPIKind{
	{Kind: "Gateway", V1: istio.From(29), Release: 0},
	{Kind: "GRPCRoute", V1: istio.From(22), Release: 1, NeedsFlag: istio.Range{First: 18, Last: 21}.Set()},
	{Kind: "BackendTLSPolicy", V1: istio.From(28), Release: 4, NeedsFlag: istio.Range{First: 26, Last: 27}.Set(), Unread: istio.UpTo(25)},
	{Kind: "TLSRoute", V1: istio.From(30), Release: 5, NeedsFlag: istio.Range{First: 18, Last: 29}.Set()},
	{Kind: "ListenerSet", V1: istio.From(30), Release: 5, Unread: istio.UpTo(29)},
	{Kind: "TCPRoute", V1: istio.From(31), Release: 6, NeedsFlag: istio.Range{First: 18, Last: 30}.Set()},
}

// ListenersNeedFlag gives, by protocol, the minors that take a Gateway's listener only with AlphaGatewayAPI:
// listenerProtocolToIstio in pilot/pkg/config/kube/gateway/conversion.go.
var ListenersNeedFlag = map[string]istio.Set{"TLS": istio.Range{First: 25, Last: 29}.Set(), "TCP": istio.Range{First: 25, Last: 30}.Set()}

// Location is where Istio has published charts or images.
type Location struct{ Old, New string }

// RetiredLocations has no schemes. Where one starts with another, the longer comes first.
var RetiredLocations = []Location{
	{"istio-release.storage.googleapis.com", "blob.istio.io/istio-release"},
	{"storage.googleapis.com/istio-release", "blob.istio.io/istio-release"},
	{"gcr.io/istio-release/charts", ChartRegistry + "/charts"},
	{"registry.istio.io/release/charts", ChartRegistry + "/charts"},
	{"gcr.io/istio-release", Hub},
	{DefaultRetiredHub, Hub},
}

// FirstMoved is the oldest minor that is in none of the RetiredLocations.
const FirstMoved istio.Minor = 31

const (
	// Hub is where Istio publishes the images of every version.
	Hub = "docker.io/istio"
	// ChartRegistry has the charts of every version below charts/.
	ChartRegistry = "ghcr.io/istio/release"
	// DefaultRetiredHub is the default of the charts and of istioctl on the minors of HubRetiredByDefault.
	DefaultRetiredHub = "registry.istio.io/release"
)

// HubRetiredByDefault follows the charts' README in Istio 1.30.
var HubRetiredByDefault = istio.Only(30).Set()
