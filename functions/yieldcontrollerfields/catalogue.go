package yieldcontrollerfields

import "meshpatch.dev/meshpatch/internal/yaml/node"

// entry is a Rule with what only the catalogue can say.
type entry struct {
	Rule
	// kinds takes the place of Kind where there are several.
	kinds []string
	// when narrows the resources further.
	when condition
	// settled is the value that the controller writes, if it is fixed. A manifest with that value is in no conflict.
	settled *node.Node
	// cost says what dropping the field costs, and what to do about it.
	cost string
	// healsAtOnce means that the controller restores the field as soon as it is wiped.
	healsAtOnce bool
	// addsField means that the controller writes the field, inside a list, even where the manifest leaves it out.
	addsField bool
	// manager is the controller's name in managedFields, if it is known.
	manager string
	// configured means that it is a rule of the config, whose controller may write a field only once.
	configured bool
	// otherwise is a further way out for a field that has to stay.
	otherwise string
}

const (
	admission  = "admissionregistration.k8s.io"
	mutating   = "MutatingWebhookConfiguration"
	validating = "ValidatingWebhookConfiguration"
	crd        = "CustomResourceDefinition"

	knativeWebhook = "Knative's webhook"
	caInjector     = "cert-manager's CA injector"
	// ownHook is the one entry of a webhook configuration that Knative reconciles.
	ownHook = "webhooks[name=" + ownName + "]"
)

var (
	webhookKinds     = []string{mutating, validating}
	conversionBundle = []string{"spec.conversion.webhook.clientConfig.caBundle", "spec.conversion.webhookClientConfig.caBundle"}
)

// istioFailurePolicy stands apart, since the config can change it.
var istioFailurePolicy = &entry{
	Rule: Rule{
		Group: admission, Kind: validating, Writer: "istiod", Action: ignore,
		Fields: []string{"webhooks[name=*validation.istio.io].failurePolicy"},
	},
	when: patchedByIstiod, settled: node.String("Fail"), healsAtOnce: true, manager: "pilot-discovery",
	otherwise: "once the mesh is installed, set istioFailurePolicy: fail",
}

// catalogue lists the fields that well-known controllers write into objects that their projects ship.
var catalogue = []*entry{
	{Rule: Rule{
		Group: admission, Kind: mutating, Writer: "istiod", Action: dropEmpty,
		Fields: []string{"webhooks[name=*sidecar-injector.istio.io].clientConfig.caBundle"},
	}},
	{when: patchedByIstiod, Rule: Rule{
		Group: admission, Kind: validating, Writer: "istiod", Action: dropEmpty,
		Fields: []string{"webhooks[name=*validation.istio.io].clientConfig.caBundle"},
	}},
	istioFailurePolicy,

	{kinds: webhookKinds, Rule: Rule{
		Group: admission, Name: "*.knative.dev", Writer: knativeWebhook, Action: ignoreOrDrop,
		Fields: []string{ownHook + ".rules"},
	}, cost: "on a first install, Knative objects escape this webhook until it has started, so apply them after it is ready"},
	{kinds: webhookKinds, Rule: Rule{
		Group: admission, Name: "*.knative.dev", Writer: knativeWebhook, Action: dropEmpty,
		Fields: []string{ownHook + ".clientConfig.caBundle", ownHook + ".clientConfig.service.path"},
	}},
	{kinds: webhookKinds, when: admitsResources, Rule: Rule{
		Group: admission, Name: "*.knative.dev", Writer: knativeWebhook, Action: ignore,
		Fields: []string{ownHook + ".namespaceSelector"},
	}},
	{settled: node.String("IfNeeded"), Rule: Rule{
		Group: admission, Kind: mutating, Name: "*.knative.dev", Writer: knativeWebhook, Action: drop,
		Fields: []string{ownHook + ".reinvocationPolicy"},
	}},
	{when: belongsToKnative, Rule: Rule{
		Kind: "Secret", Name: "*webhook-certs", Writer: knativeWebhook, Action: dropEmpty,
		Fields: []string{"data[server-key.pem]", "data[server-cert.pem]", "data[ca-cert.pem]"},
	}},
	{when: convertsByWebhook, Rule: Rule{
		Group: "apiextensions.k8s.io", Kind: crd, Name: "*.knative.dev", Writer: knativeWebhook, Action: dropEmpty,
		Fields: append([]string{"spec.conversion.webhook.clientConfig.service.path"}, conversionBundle...),
	}},
	{when: sharesGatewayForTLS, Rule: Rule{
		Group: "networking.istio.io", Kind: "Gateway", Name: "knative-ingress-gateway", Writer: "Knative's auto-TLS", Action: ignore,
		Fields: []string{"spec.servers"},
	}},

	{kinds: webhookKinds, when: injectsCA, Rule: Rule{
		Group: admission, Writer: caInjector, Action: dropEmpty, Fields: []string{"webhooks[*].clientConfig.caBundle"},
	}},
	{when: injectsConversionCA, Rule: Rule{
		Group: "apiextensions.k8s.io", Kind: crd, Writer: caInjector, Action: dropEmpty, Fields: conversionBundle,
	}},
	{when: injectsCA, Rule: Rule{
		Group: "apiregistration.k8s.io", Kind: "APIService", Writer: caInjector, Action: dropEmpty, Fields: []string{"spec.caBundle"},
	}},

	{when: aggregates, healsAtOnce: true, manager: "clusterrole-aggregation-controller", Rule: Rule{
		Group: "rbac.authorization.k8s.io", Kind: "ClusterRole", Writer: "the role aggregation controller", Action: drop,
		Fields: []string{"rules"},
	}},
	{kinds: []string{"Deployment", "StatefulSet", "ReplicaSet", "ReplicationController", "Rollout"}, when: autoscaled, manager: "kube-controller-manager", Rule: Rule{
		Writer: "the autoscaler", Action: drop, Fields: []string{"spec.replicas"},
	}, cost: "the next apply may scale it to 1 until the autoscaler reacts, so after client-side applies first remove replicas with `kubectl apply edit-last-applied`"},
	{when: asksForNEGs, Rule: Rule{
		Kind: "Service", Writer: "GKE's NEG controller", Action: drop,
		Fields: []string{"metadata.annotations[cloud.google.com/neg-status]"},
	}},
	{Rule: Rule{
		Group: "cloud.google.com", Kind: "BackendConfig", Name: "iap-backendconfig", Labels: map[string]string{"kustomize.component": "iap-ingress"},
		Writer: "Kubeflow's backend updater", Action: ignore, Fields: []string{"spec.healthCheck.port", "spec.healthCheck.requestPath"},
	}},
}
