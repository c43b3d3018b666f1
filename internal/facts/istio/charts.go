package istio

const (
	istiodTemplates  = "manifests/charts/istio-control/istio-discovery/templates/"
	gatewayTemplates = "manifests/charts/gateway/templates/"
)

// What Istio's charts render, beyond their default values, which package settings has.
var (
	// ChartsShareLabels is where every resource and pod has Helm's standard labels.
	ChartsShareLabels = Fact{From(24), istioSource("1.24.0", istiodTemplates+"zzz_profile.yaml")}
	// GlobalPicksProfile is where global.profile and platform count as profile and global.platform do.
	GlobalPicksProfile = Fact{From(25), istioSource("1.25.0", istiodTemplates+"zzz_profile.yaml")}
	// GatewayFlattensGlobal is where the gateway chart takes what is under global as defaults of its own values.
	GatewayFlattensGlobal = Fact{From(25), istioSource("1.25.0", gatewayTemplates+"zzz_profile.yaml")}
	// GatewayPodsHaveLabels is where the gateway chart's labels reach the pods, besides app and istio.
	GatewayPodsHaveLabels = Fact{From(18), istioSource("1.18.0", gatewayTemplates+"deployment.yaml")}
	// GatewayPodsHaveName is where those pods have app.kubernetes.io/name and app.kubernetes.io/version.
	GatewayPodsHaveName = Fact{From(23), istioSource("1.23.0", gatewayTemplates+"deployment.yaml")}
	// GatewayPodsHaveNetwork is where networkGateway labels the pods, and not only the Service.
	GatewayPodsHaveNetwork = Fact{From(26), istioSource("1.26.0", gatewayTemplates+"deployment.yaml")}
	// RootFollowsIstioNamespace is where global.istioNamespace is the default root namespace.
	// Before, an empty rootNamespace among the default values overwrites it, and istiod takes istio-system.
	RootFollowsIstioNamespace = Fact{From(18), istioSource("1.18.0", "manifests/charts/istio-control/istio-discovery/values.yaml")}
	// ChartSetsDefaultProviders is where telemetry.v2 in the values turns into defaultProviders.
	ChartSetsDefaultProviders = Fact{From(18), istioSource("1.18.0", istiodTemplates+"configmap.yaml")}
	// IstiodLeavesAmbient is where istiod's pods have istio.io/dataplane-mode: none.
	IstiodLeavesAmbient = Fact{From(22), istioSource("1.22.0", istiodTemplates+"deployment.yaml")}
	// OldGatewayLeavesAmbient is the same for the pods of the old gateway charts that are not injected.
	OldGatewayLeavesAmbient = Fact{From(25), istioSource("1.25.0", "manifests/charts/gateways/istio-ingress/templates/deployment.yaml")}
	// TagsHaveServices is where each revision tag has a Service.
	TagsHaveServices = Fact{From(28), istioSource("1.28.0", istiodTemplates+"revision-tags-svc.yaml")}
	// UpgradeKeepsFailurePolicy is where helm upgrade leaves the validators' failurePolicy out. helm template does not.
	UpgradeKeepsFailurePolicy = Fact{From(30), istioSource("1.30.0", istiodTemplates+"validatingwebhookconfiguration.yaml")}
)

// Which revision serves what.
var (
	// GatewayNeedsRevision is where istiod deploys a Gateway API Gateway only for its own revision and tags.
	GatewayNeedsRevision = Fact{From(18), istioSource("1.18.0", "pilot/pkg/config/kube/gateway/deploymentcontroller.go")}
	// DefaultValidatorPicksRevision is where, without a default tag, the revision of istiod-default-validator deploys those that name none.
	DefaultValidatorPicksRevision = Fact{From(28), istioSource("1.28.0", "pkg/revisions/tag_watcher.go")}
)
