package mesh

import (
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

// routeWriters are the API groups whose controllers write Services, routes and Gateways that no manifest holds.
var routeWriters = []string{
	"serving.knative.dev", "operator.knative.dev", "networking.internal.knative.dev", "serving.kserve.io", "serving.kubeflow.org",
	"kubeflow.org", "flagger.app", "gateway.kyma-project.io", "machinelearning.seldon.io",
}

// controllers is the resources for which some controller may create others.
type controllers struct {
	routes      bool
	byNamespace map[string]bool
}

// RoutesAreGenerated reports whether the mesh has a controller, such as Knative's or KServe's, that writes routes and Services of its own.
func (m *Mesh) RoutesAreGenerated() bool { return m.controllers().routes }

// PodsAreGenerated reports whether a namespace holds a custom resource, for which an operator may run pods that no manifest shows.
func (m *Mesh) PodsAreGenerated(namespace string) bool {
	return m.controllers().byNamespace[namespace] || m.controllers().byNamespace[""]
}

func (m *Mesh) readControllers() controllers {
	c := controllers{byNamespace: map[string]bool{}}
	for _, l := range m.layers {
		for _, r := range l.set.All() {
			kind := KindOf(r)
			if kind.Name == "CustomResourceDefinition" {
				_, kind.Group, _ = strings.Cut(r.Name(), ".")
			} else if isCustom(r) {
				c.byNamespace[r.Namespace()] = true
			}
			c.routes = c.routes || slices.Contains(routeWriters, kind.Group)
		}
	}
	return c
}

// runNoPods are common API groups whose resources stand for no pods that a selector would be written for.
var runNoPods = []string{
	"k8s.io", "istio.io", "meshpatch.dev", "cert-manager.io", "monitoring.coreos.com", "external-secrets.io", "keda.sh",
	"cloud.google.com", "gke.io", "argoproj.io", "fluxcd.io",
}

// runPods are the kinds of those groups that do.
var runPods = []string{
	"Prometheus", "PrometheusAgent", "Alertmanager", "ThanosRuler", "ScaledJob", "ArgoCD",
	"Workflow", "WorkflowTemplate", "CronWorkflow", "EventBus", "EventSource", "Sensor",
}

func isCustom(r *manifest.Resource) bool {
	group := KindOf(r).Group
	if slices.Contains(runPods, r.Kind()) {
		return true
	}
	return strings.Contains(group, ".") && !slices.ContainsFunc(runNoPods, func(known string) bool { return group == known || strings.HasSuffix(group, "."+known) })
}
