package yieldcontrollerfields

import (
	"cmp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// condition reports whether a controller is known to write into r.
type condition func(in *surroundings, r *manifest.Resource) bool

// surroundings is what the rest of the input says about its controllers.
type surroundings struct {
	// scaled holds the targets of autoscalers, without their API version.
	scaled  map[manifest.Identity]bool
	autoTLS bool
}

func survey(pass *fn.Pass) *surroundings {
	in := &surroundings{scaled: map[manifest.Identity]bool{}}
	for _, r := range slices.Concat(pass.Select("autoscaling", "HorizontalPodAutoscaler"), pass.Select("keda.sh", "ScaledObject")) {
		target := node.Get(r.Root(), "spec", "scaleTargetRef")
		kind := cmp.Or(node.Text(target, "kind"), "Deployment")
		in.scaled[manifest.Identity{Kind: kind, Namespace: r.Namespace(), Name: node.Text(target, "name")}] = true
	}
	in.autoTLS = slices.ContainsFunc(pass.All(), func(r *manifest.Resource) bool {
		return r.Name() == "config-network" && r.Is("", "ConfigMap") && strings.EqualFold(node.Text(r.Peek("data"), "autoTLS"), "enabled")
	})
	return in
}

func asksForNEGs(_ *surroundings, r *manifest.Resource) bool { return r.Mentions(gateway.NEGKey) }

// patchedByIstiod follows istiod, which finds its validators by label, and up to 1.10 by name.
func patchedByIstiod(_ *surroundings, r *manifest.Resource) bool {
	return r.Labels()[install.RevisionLabel] != "" || strings.HasPrefix(r.Name(), "istiod-")
}

// admitsResources leaves out Knative's ConfigMap validators, whose selector is the manifest's own.
func admitsResources(_ *surroundings, r *manifest.Resource) bool {
	return !strings.HasPrefix(r.Name(), "config.")
}

func belongsToKnative(_ *surroundings, r *manifest.Resource) bool {
	return r.Is("", "Secret") && strings.Contains(r.Namespace()+node.JSON(node.Get(r.Peek("metadata"), "labels")), "knative")
}

func convertsByWebhook(_ *surroundings, r *manifest.Resource) bool {
	return r.Mentions("Webhook") && node.Text(r.Peek("spec", "conversion"), "strategy") == "Webhook"
}

var before017 = lazy.NewRegexp(`^v?0\.(\d|1[0-6])\.`)

// sharesGatewayForTLS is true before Knative 0.17, which gave TLS servers Gateways of their own.
func sharesGatewayForTLS(in *surroundings, r *manifest.Resource) bool {
	return in.autoTLS && before017().MatchString(r.Labels()["serving.knative.dev/release"])
}

func injectsCA(_ *surroundings, r *manifest.Resource) bool {
	const prefix = "cert-manager.io/inject-"
	return r.Annotation(prefix+"ca-from") != "" || r.Annotation(prefix+"ca-from-secret") != "" || r.Annotation(prefix+"apiserver-ca") == "true"
}

func injectsConversionCA(in *surroundings, r *manifest.Resource) bool {
	return injectsCA(in, r) && convertsByWebhook(in, r)
}

func aggregates(_ *surroundings, r *manifest.Resource) bool {
	return r.Mentions("aggregationRule") && len(node.Items(r.Peek("aggregationRule"), "clusterRoleSelectors")) > 0
}

// autoscaled is false at zero replicas, which is how a workload and its autoscaler are switched off.
func autoscaled(in *surroundings, r *manifest.Resource) bool {
	if !in.scaled[manifest.Identity{Kind: r.Kind(), Namespace: r.Namespace(), Name: r.Name()}] {
		return false
	}
	replicas, stated := node.Number(r.Peek("spec", "replicas"))
	return !stated || replicas > 0
}
