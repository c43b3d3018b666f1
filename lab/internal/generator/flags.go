package generator

import (
	"flag"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"go.uber.org/atomic"
	"google.golang.org/protobuf/types/known/wrapperspb"
	"istio.io/istio/pilot/pkg/config/kube/gatewaycommon"
	"istio.io/istio/pilot/pkg/features"
	sharedfeatures "istio.io/istio/pkg/features"
)

const (
	ambientFlag        = "PILOT_ENABLE_AMBIENT"
	nativeSidecarsFlag = "ENABLE_NATIVE_SIDECARS"
)

// Istio reads its flags from the environment once, into the variables of pilot/pkg/features. These tables lead to them by name.
// They leave out those that only tune istiod itself. A test holds them to Istio's registry.
var (
	boolFlags = map[string]*bool{
		"AMBIENT_ENABLE_BAGGAGE":                                     &features.EnableAmbientBaggage,
		"AMBIENT_ENABLE_DRY_RUN_AUTHORIZATION_POLICY":                &features.EnableWdsDryRunAuthzPol,
		"AMBIENT_ENABLE_MULTI_NETWORK":                               &features.EnableAmbientMultiNetwork,
		"AMBIENT_ENABLE_MULTI_NETWORK_INGRESS":                       &features.EnableAmbientIngressMultiNetwork,
		"AMBIENT_ENABLE_MULTI_NETWORK_WAYPOINT":                      &features.EnableAmbientWaypointMultiNetwork,
		"AMBIENT_ENABLE_STATUS":                                      &features.EnableAmbientStatus,
		"AMBIENT_SCOPED_ADDRESS_PUSHES":                              &features.ScopedAddressPushes,
		"DISABLE_SHADOW_HOST_SUFFIX":                                 &features.DisableShadowHostSuffix,
		"DISABLE_TRACK_REMAINING_CB_METRICS":                         &features.DisableTrackRemainingMetrics,
		"ENABLE_100_CONTINUE_HEADERS":                                &features.Enable100ContinueHeaders,
		"ENABLE_CA_SERVER":                                           &features.EnableCAServer,
		"ENABLE_CLUSTER_TRUST_BUNDLE_API":                            &features.EnableClusterTrustBundles,
		"ENABLE_DEBUG_ENDPOINT_AUTH":                                 &features.EnableDebugEndpointAuth,
		"ENABLE_DEBUG_ON_HTTP":                                       &features.EnableDebugOnHTTP,
		"ENABLE_ENHANCED_DESTINATIONRULE_MERGE":                      &features.EnableEnhancedDestinationRuleMerge,
		"ENABLE_GATEWAY_API_INFERENCE_EXTENSION":                     &features.EnableGatewayAPIInferenceExtension,
		"ENABLE_GATEWAY_API_MANUAL_DEPLOYMENT":                       &features.EnableGatewayAPIManualDeployment,
		"ENABLE_HCM_INTERNAL_NETWORKS":                               &features.EnableHCMInternalNetworks,
		"ENABLE_INGRESS_WAYPOINT_ROUTING":                            &features.EnableIngressWaypointRouting,
		"ENABLE_LAYERED_WAYPOINT_AUTHORIZATION_POLICIES":             &features.WaypointLayeredAuthorizationPolicies,
		"ENABLE_LAZY_SIDECAR_EVALUATION":                             &features.EnableLazySidecarEvaluation,
		"ENABLE_LEADER_ELECTION":                                     &features.EnableLeaderElection,
		"ENABLE_LOCALITY_WEIGHTED_LB_CONFIG":                         &features.EnableLocalityWeightedLbConfig,
		"ENABLE_MCS_AUTO_EXPORT":                                     &features.EnableMCSAutoExport,
		"ENABLE_MCS_CLUSTER_LOCAL":                                   &features.EnableMCSClusterLocal,
		"ENABLE_MCS_HOST":                                            &features.EnableMCSHost,
		"ENABLE_MCS_SERVICE_DISCOVERY":                               &features.EnableMCSServiceDiscovery,
		"ENABLE_MULTICLUSTER_HEADLESS":                               &features.MulticlusterHeadlessEnabled,
		"ENABLE_PROXY_FIND_POD_BY_IP":                                &features.EnableProxyFindPodByIP,
		"ENABLE_SELECTOR_BASED_K8S_GATEWAY_POLICY":                   &features.EnableSelectorBasedK8sGatewayPolicy,
		"ENABLE_TLS_ON_SIDECAR_INGRESS":                              &features.EnableTLSOnSidecarIngress,
		"ENABLE_VTPROTOBUF":                                          &features.EnableVtprotobuf,
		"ENABLE_WILDCARD_HOST_SERVICE_ENTRIES_FOR_TLS":               &features.EnableWildcardHostServiceEntriesForTLS,
		"ENABLE_XDS_API_GENERATOR_AUTH":                              &features.EnableXDSAPIGeneratorAuth,
		"ENVOY_STATUS_PORT_ENABLE_PROXY_PROTOCOL":                    &features.EnvoyStatusPortEnableProxyProtocol,
		"EXTERNAL_ISTIOD":                                            &features.ExternalIstiod,
		"ISTIO_AGENT_ENABLE_WASM_REMOTE_LOAD_CONVERSION":             &features.WasmRemoteLoadConversion,
		"ISTIO_DELTA_XDS":                                            &features.DeltaXds,
		"ISTIO_DUAL_STACK":                                           &features.EnableDualStack,
		"ISTIO_ENABLE_IPV4_OUTBOUND_LISTENER_FOR_IPV6_CLUSTERS":      &features.EnableAdditionalIpv4OutboundListenerForIpv6Only,
		"ISTIO_ENABLE_CONTROLLER_QUEUE_METRICS":                      &features.EnableControllerQueueMetrics,
		"ISTIO_MULTIROOT_MESH":                                       &features.MultiRootMesh,
		"ISTIO_WORKLOAD_ENTRY_VALIDATE_IDENTITY":                     &features.ValidateWorkloadEntryIdentity,
		"JWKS_RESOLVER_INSECURE_SKIP_VERIFY":                         &features.JwksResolverInsecureSkipVerify,
		"LABEL_CANONICAL_SERVICES_FOR_MESH_EXTERNAL_SERVICE_ENTRIES": &features.CanonicalServiceForMeshExternalServiceEntry,
		"LOCAL_CLUSTER_SECRET_WATCHER":                               &features.LocalClusterSecretWatcher,
		"PILOT_AGENT_MERGE_ENVOY_STATS":                              &features.AgentMergeEnvoyStats,
		"PILOT_ALLOW_SIDECAR_SERVICE_INBOUND_LISTENER_MERGE":         &features.EnableSidecarServiceInboundListenerMerge,
		"PILOT_AUTO_ALLOW_WAYPOINT_POLICY":                           &features.DefaultAllowFromWaypoint,
		"PILOT_DISABLE_MX_ALPN":                                      &features.DisableMxALPN,
		"PILOT_ENABLE_AGENTGATEWAY":                                  &features.EnableAgentgateway,
		"PILOT_ENABLE_ALPN_FILTER":                                   &features.ALPNFilter,
		"PILOT_ENABLE_ABSOLUTE_FQDN_VHOST_DOMAIN":                    &features.EnableAbsoluteFqdnVhostDomain,
		"PILOT_ENABLE_ALPHA_GATEWAY_API":                             &features.EnableAlphaGatewayAPI,
		"PILOT_ENABLE_AMBIENT":                                       &features.EnableAmbient,
		"PILOT_ENABLE_AMBIENT_WAYPOINTS":                             &features.EnableAmbientWaypoints,
		"PILOT_ENABLE_ANALYSIS":                                      &features.EnableAnalysis,
		"PILOT_ENABLE_CA_CRL":                                        &features.EnableCACRL,
		"PILOT_ENABLE_CDS_CACHE":                                     &features.EnableCDSCaching,
		"PILOT_ENABLE_CROSS_CLUSTER_WORKLOAD_ENTRY":                  &features.WorkloadEntryCrossCluster,
		"PILOT_ENABLE_EDS_DEBOUNCE":                                  &features.EnableEDSDebounce,
		"PILOT_ENABLE_EDS_FOR_HEADLESS_SERVICES":                     &features.EnableEDSForHeadless,
		"PILOT_ENABLE_GATEWAY_API":                                   &features.EnableGatewayAPI,
		"PILOT_ENABLE_GATEWAY_API_COPY_LABELS_ANNOTATIONS":           &features.EnableGatewayAPICopyLabelsAnnotations,
		"PILOT_ENABLE_GATEWAY_API_DEPLOYMENT_CONTROLLER":             &features.EnableGatewayAPIDeploymentController,
		"PILOT_ENABLE_GATEWAY_API_GATEWAYCLASS_CONTROLLER":           &features.EnableGatewayAPIGatewayClassController,
		"PILOT_ENABLE_GATEWAY_API_STATUS":                            &features.EnableGatewayAPIStatus,
		"PILOT_ENABLE_IP_AUTOALLOCATE":                               &features.EnableIPAutoallocate,
		"PILOT_ENABLE_K8S_SELECT_WORKLOAD_ENTRIES":                   &features.EnableK8SServiceSelectWorkloadEntries,
		"PILOT_ENABLE_METADATA_EXCHANGE":                             &features.MetadataExchange,
		"PILOT_ENABLE_MONGO_FILTER":                                  &features.EnableMongoFilter,
		"PILOT_ENABLE_MULTIPLE_CUSTOM_AUTHZ_PROVIDERS":               &features.EnableMultipleCustomAuthzProviders,
		"PILOT_ENABLE_MYSQL_FILTER":                                  &features.EnableMysqlFilter,
		"PILOT_ENABLE_NODE_UNTAINT_CONTROLLERS":                      &features.EnableNodeUntaintControllers,
		"PILOT_ENABLE_QUIC_LISTENERS":                                &features.EnableQUICListeners,
		"PILOT_ENABLE_RDS_CACHE":                                     &features.EnableRDSCaching,
		"PILOT_ENABLE_REDIS_FILTER":                                  &features.EnableRedisFilter,
		"PILOT_ENABLE_ROUTE_COLLAPSE_OPTIMIZATION":                   &features.EnableRouteCollapse,
		"PILOT_ENABLE_SENDING_HBONE":                                 &features.EnableHBONESend,
		"PILOT_ENABLE_SERVICEENTRY_SELECT_PODS":                      &features.EnableServiceEntrySelectPods,
		"PILOT_ENABLE_SIDECAR_LISTENING_HBONE":                       &features.EnableSidecarHBONEListening,
		"PILOT_ENABLE_STRICT_GATEWAY_MERGING":                        &features.EnableStrictGatewayMerging,
		"PILOT_ENABLE_TELEMETRY_LABEL":                               &features.EnableTelemetryLabel,
		"PILOT_ENABLE_WORKLOAD_ENTRY_AUTOREGISTRATION":               &features.WorkloadEntryAutoRegistration,
		"PILOT_ENABLE_WORKLOAD_ENTRY_HEALTHCHECKS":                   &features.WorkloadEntryHealthChecks,
		"PILOT_ENABLE_XDS_CACHE":                                     &features.EnableXDSCaching,
		"PILOT_ENABLE_XDS_IDENTITY_CHECK":                            &features.EnableXDSIdentityCheck,
		"PILOT_ENDPOINT_TELEMETRY_LABEL":                             &features.EndpointTelemetryLabel,
		"PILOT_ENVOY_FILTER_STATS":                                   &features.EnableEnvoyFilterMetrics,
		"PILOT_FILTER_GATEWAY_CLUSTER_CONFIG":                        &features.FilterGatewayClusterConfig,
		"PILOT_HTTP10":                                               &features.HTTP10,
		"PILOT_MULTI_NETWORK_DISCOVER_GATEWAY_API":                   &features.MultiNetworkGatewayAPI,
		"PILOT_PREFER_SENDING_HBONE":                                 &features.PreferHBONESend,
		"PILOT_SCOPE_GATEWAY_TO_NAMESPACE":                           &features.ScopeGatewayToNamespace,
		"PILOT_SIDECAR_PICK_BEST_SERVICE_NAMESPACE":                  &features.SidecarPickBestServiceNamespace,
		"PILOT_SIDECAR_USE_REMOTE_ADDRESS":                           &features.UseRemoteAddress,
		"PILOT_SKIP_VALIDATE_TRUST_DOMAIN":                           &features.SkipValidateTrustDomain,
		"PILOT_UNIFIED_SIDECAR_SCOPE":                                &features.UnifiedSidecarScoping,
		"PILOT_XDS_CACHE_STATS":                                      &features.EnableXDSCacheMetrics,
		"PREFER_DESTINATIONRULE_TLS_FOR_EXTERNAL_SERVICES":           &features.PreferDestinationRulesTLSForExternalServices,
		"RESOLVE_HOSTNAME_GATEWAYS":                                  &features.ResolveHostnameGateways,
		"UNSAFE_ENABLE_ADMIN_ENDPOINTS":                              &features.EnableUnsafeAdminEndpoints,
		"UNSAFE_PILOT_ENABLE_RUNTIME_ASSERTIONS":                     &features.EnableUnsafeAssertions,
		"USE_CACERTS_FOR_SELF_SIGNED_CA":                             &features.UseCacertsForSelfSignedCA,
		"XDS_AUTH":                                                   &features.XDSAuth,
	}
	stringFlags = map[string]*string{
		"COMPLIANCE_POLICY":                           &sharedfeatures.CompliancePolicy,
		"INJECTION_WEBHOOK_CONFIG_NAME":               &features.InjectionWebhookConfigName,
		"ISTIOD_CUSTOM_HOST":                          &features.IstiodServiceCustomHost,
		"ISTIO_KUBE_CLIENT_CONTENT_TYPE":              &features.KubernetesClientContentType,
		"ISTIO_WATCH_NAMESPACE":                       &features.InformerWatchNamespace,
		"MCS_API_GROUP":                               &features.MCSAPIGroup,
		"MCS_API_VERSION":                             &features.MCSAPIVersion,
		"PILOT_CA_CERT_CONFIGMAP":                     &features.CACertConfigMapName,
		"PILOT_CRL_CONFIGMAP":                         &features.CRLConfigMapName,
		"PILOT_DRAINING_LABEL":                        &features.DrainingLabel,
		"PILOT_GATEWAY_API_CONTROLLER_NAME":           &features.ManagedGatewayController,
		"PILOT_GATEWAY_API_DEFAULT_GATEWAYCLASS_NAME": &features.GatewayAPIDefaultGatewayClass,
		"PILOT_IGNORE_RESOURCES":                      &features.PilotIgnoreResourcesEnv,
		"PILOT_INCLUDE_RESOURCES":                     &features.PilotIncludeResourcesEnv,
		"PILOT_IP_AUTOALLOCATE_IPV4_PREFIX":           &features.IPAutoallocateIPv4Prefix,
		"PILOT_IP_AUTOALLOCATE_IPV6_PREFIX":           &features.IPAutoallocateIPv6Prefix,
		"PILOT_MULTICLUSTER_KUBECONFIG_PATH":          &features.MulticlusterKubeconfigPath,
		"PILOT_NODE_UNTAINT_CONTROLLERS_TAINT_NAME":   &features.NodeUntaintTaintName,
		"PILOT_PERSISTENT_SESSION_HEADER_LABEL":       &features.PersistentSessionHeaderLabel,
		"PILOT_PERSISTENT_SESSION_LABEL":              &features.PersistentSessionLabel,
		"SHARED_MESH_CONFIG":                          &features.SharedMeshConfig,
		"VALIDATION_WEBHOOK_CONFIG_NAME":              &features.ValidationWebhookConfigName,
	}
	// withAmbient are on by default once ambientFlag is.
	withAmbient = []string{
		"PILOT_ENABLE_AMBIENT_WAYPOINTS",
		"PILOT_ENABLE_SENDING_HBONE",
		"PILOT_ENABLE_SIDECAR_LISTENING_HBONE",
		"AMBIENT_ENABLE_STATUS",
		"ENABLE_INGRESS_WAYPOINT_ROUTING",
		"AMBIENT_ENABLE_MULTI_NETWORK_WAYPOINT",
	}
)

var istiodFlags = sync.OnceValue(func() *flag.FlagSet {
	set := flag.NewFlagSet("istiod", flag.ContinueOnError)
	set.SetOutput(io.Discard)
	for name, variable := range boolFlags {
		set.BoolVar(variable, name, *variable, "")
	}
	for name, variable := range stringFlags {
		set.StringVar(variable, name, *variable, "")
	}
	for name, variable := range map[string]*atomic.Bool{
		"PILOT_AUTO_SEND_UNHEALTHY_ENDPOINTS":    features.DefaultSendUnhealthyEndpoints,
		"PILOT_ENABLE_PERSISTENT_SESSION_FILTER": features.EnablePersistentSessionFilter,
		"PILOT_SEND_UNHEALTHY_ENDPOINTS":         features.GlobalSendUnhealthyEndpoints,
	} {
		set.Var(convertedFlag(variable.Load(), strconv.ParseBool, variable.Store), name, "")
	}
	for name, variable := range map[string]*int{
		"MAX_CONNECTIONS_PER_SOCKET_EVENT_LOOP": &features.MaxConnectionsToAcceptPerSocketEvent,
		"PILOT_ALLOW_ANY_DYNAMIC_DNS_MAX_HOSTS": &features.AllowAnyDynamicDNSMaxHosts,
	} {
		set.IntVar(variable, name, *variable, "")
	}
	for name, variable := range map[string]*time.Duration{
		"PILOT_DNS_JITTER_DURATION":                      &features.PilotDNSJitterDurationEnv,
		"PILOT_GATEWAY_TRANSPORT_SOCKET_CONNECT_TIMEOUT": &features.GatewayTransportSocketConnectTimeout,
	} {
		set.DurationVar(variable, name, *variable, "")
	}
	for name, variable := range map[string]**wrapperspb.UInt32Value{
		"PILOT_HBONE_INITIAL_CONNECTION_WINDOW_SIZE": &features.HBONEInitialConnectionWindowSize,
		"PILOT_HBONE_INITIAL_STREAM_WINDOW_SIZE":     &features.HBONEInitialStreamWindowSize,
	} {
		set.Var(convertedFlag(0, parseUint32, func(size uint32) {
			*variable = nil
			if size > 0 {
				*variable = wrapperspb.UInt32(size)
			}
		}), name, "")
	}
	queries := &features.PilotDNSCaresUDPMaxQueries
	set.Var(convertedFlag(*queries, parseUint32, func(count uint32) { *queries = count }), "PILOT_DNS_CARES_UDP_MAX_QUERIES", "")
	sampling := &features.TraceSampling
	set.Var(convertedFlag(*sampling, parsePercent, func(share float64) { *sampling = share }), "PILOT_TRACE_SAMPLING", "")
	set.Var(convertedFlag("", func(text string) (string, error) { return text, nil }, setNativeSidecars), nativeSidecarsFlag, "")
	setNativeSidecars("")
	return set
})

// setNativeSidecars takes "auto" for yes, as on nodes with Kubernetes 1.33 or later.
func setNativeSidecars(mode string) {
	features.EnableNativeSidecars = features.NativeSidecarModeDisabled
	if mode == "" || mode == "auto" || mode == "true" {
		features.EnableNativeSidecars = features.NativeSidecarModeEnabled
	}
}

func parseUint32(text string) (uint32, error) {
	number, err := strconv.ParseUint(text, 10, 32)
	return uint32(number), err
}

func parsePercent(text string) (float64, error) {
	share, err := strconv.ParseFloat(text, 64)
	if share < 0 || share > 100 {
		return 0, strconv.ErrRange
	}
	return share, err
}

// converted is a flag.Value for a variable of a type that the package flag lacks.
type converted struct {
	text string
	set  func(string) error
}

func convertedFlag[T bool | uint32 | float64 | string](initial T, parse func(string) (T, error), store func(T)) flag.Value {
	return &converted{fmt.Sprint(initial), func(text string) error {
		value, err := parse(text)
		if err == nil {
			store(value)
		}
		return err
	}}
}

func (f *converted) String() string { return f.text }

func (f *converted) Set(text string) error {
	f.text = text
	return f.set(text)
}

// currentFlags is the environment that Istio's variables now reflect.
var currentFlags map[string]string

// setFlags does what istiod's environment does when it starts. As there, a value that does not parse leaves the default.
func setFlags(env map[string]string) {
	if currentFlags != nil && maps.Equal(env, currentFlags) {
		return
	}
	currentFlags = merged(map[string]string{}, env)
	ambient, _ := strconv.ParseBool(env[ambientFlag])
	istiodFlags().VisitAll(func(f *flag.Flag) {
		fallback, needsAmbient := f.DefValue, slices.Contains(withAmbient, f.Name)
		if ambient && needsAmbient {
			fallback = "true"
		}
		want, isSet := env[f.Name]
		if !isSet || needsAmbient && !ambient {
			want = fallback
		}
		// Another deployment's controllers may be reading it.
		if f.Value.String() != want && f.Value.Set(want) != nil {
			_ = f.Value.Set(fallback) // it is Istio's own
		}
	})
	// Istio derives these from the flags when it starts.
	gatewaycommon.ClassInfos, gatewaycommon.BuiltinGatewayClasses = gatewaycommon.GetClassInfos(), gatewaycommon.GetBuiltinGatewayClasses()
	gatewaycommon.AgentgatewayClasses, gatewaycommon.AllClasses = gatewaycommon.GetAgentGatewayClasses(), gatewaycommon.GetAllClasses()
}
