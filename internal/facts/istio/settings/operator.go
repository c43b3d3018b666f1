package settings

import "strings"

// The fields that istioctl takes in an IstioOperator, on any minor: operator/pkg/apis/types.go in istio/istio,
// and before 1.24 operator/v1alpha1/operator.proto in istio/api.
var (
	OperatorFields = strings.Fields(`addonComponents compatibilityVersion components defaultRevision hub installPackagePath meshConfig
		namespace profile resourceSuffix revision tag unvalidatedValues values`)
	OperatorComponents = strings.Fields(`base cni egressGateways ingressGateways istiodRemote pilot ztunnel`)
	ComponentFields    = strings.Fields(`enabled hub k8s label name namespace spec tag`)
	KubernetesFields   = strings.Fields(`affinity env hpaSpec imagePullPolicy nodeSelector overlays podAnnotations podDisruptionBudget
		priorityClassName readinessProbe replicaCount resources securityContext service serviceAnnotations strategy tolerations
		volumeMounts volumes`)
)
