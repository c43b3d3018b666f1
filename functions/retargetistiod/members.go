package retargetistiod

import (
	"cmp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/mesh/workload"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// member is a resource that the charts render for a control plane. In its name, {-rev} stands for the
// revision unless it is the default, {-ns} for the namespace unless it is istio-system, and * for any text.
type member struct {
	name  string
	kinds []string
	// shared members serve every revision in the namespace.
	shared bool
	// labelled members count only with the revision's label, because the name alone proves little.
	labelled bool
}

var (
	clusterRBAC = []string{"ClusterRole", "ClusterRoleBinding"}
	localRBAC   = []string{serviceAccount, "Role", "RoleBinding"}
	endpoints   = []string{"Service", "Endpoints", "EndpointSlice"}
	configMap   = []string{"ConfigMap"}
	policy      = []string{"ValidatingAdmissionPolicy"}
	policyBind  = []string{"ValidatingAdmissionPolicyBinding"}

	clusterScoped = slices.Concat(clusterRBAC, policy, policyBind, []string{validating, mutating})
)

var members = []member{
	{name: "istiod{-rev}", kinds: slices.Concat(localRBAC, endpoints, []string{"Deployment", "HorizontalPodAutoscaler", "PodDisruptionBudget", "NetworkPolicy"})},
	{name: "istiod{-rev}-remote", kinds: endpoints},
	{name: "istiod-revision-tag-*", kinds: endpoints, labelled: true},
	{name: "istio{-rev}", kinds: configMap},
	{name: "istio-sidecar-injector{-rev}", kinds: configMap},
	{name: "pilot-jwks-extra-cacerts{-rev}", kinds: configMap},
	{name: "values{-rev}", kinds: configMap, labelled: true},
	{name: "istio-{rev}-gatewayclass-*", kinds: configMap},
	{name: "istiod-clusterrole{-rev}-{ns}", kinds: clusterRBAC},
	{name: "istiod-gateway-controller{-rev}-{ns}", kinds: clusterRBAC},
	{name: "istio-reader-clusterrole{-rev}-{ns}", kinds: clusterRBAC},
	{name: "istio-validator{-rev}-{ns}", kinds: []string{validating}},
	{name: "istio-sidecar-injector{-rev}{-ns}", kinds: []string{mutating}},
	{name: "istio-revision-tag-*{-ns}", kinds: []string{mutating}, labelled: true},
	{name: "stable-channel-policy{-rev}-{ns}.istio.io", kinds: policy},
	{name: "stable-channel-policy-binding{-rev}-{ns}.istio.io", kinds: policyBind},
	{name: "istiod-{ns}", kinds: slices.Concat(clusterRBAC, localRBAC, []string{validating}), shared: true},
	{name: "istiod-pilot-{ns}", kinds: clusterRBAC, shared: true},
	{name: "istio-reader-{ns}", kinds: clusterRBAC, shared: true},
	{name: sharedAccounts[0], kinds: localRBAC, shared: true},
	{name: sharedAccounts[1], kinds: localRBAC, shared: true},
}

func (m member) nameFor(p plane) string {
	namespace := "-" + p.namespace
	if p.namespace == install.DefaultNamespace {
		namespace = ""
	}
	return strings.NewReplacer("{-rev}", revisioned("", p), "{rev}", p.revision, "{-ns}", namespace, "{ns}", p.namespace).Replace(m.name)
}

// rename returns the name that r has in the control plane to, if r is this member of from.
func (m member) rename(r *manifest.Resource, from, to plane) (string, bool) {
	if !slices.Contains(m.kinds, r.Kind()) || !strings.HasPrefix(r.Name(), m.name[:strings.IndexAny(m.name+"*", "{*")]) {
		return "", false
	}
	prefix, suffix, wild := strings.Cut(m.nameFor(from), "*")
	rest, hasPrefix := strings.CutPrefix(r.Name(), prefix)
	middle, hasSuffix := strings.CutSuffix(rest, suffix)
	if !hasPrefix || !hasSuffix || wild == (middle == "") || m.labelled && r.Labels()[install.RevisionLabel] != from.revision {
		return "", false
	}
	return strings.Replace(m.nameFor(to), "*", middle, 1), true
}

// memberName returns the name that r gets when it leaves from, if it is a member of that control plane.
func (t *repair) memberName(r *manifest.Resource, from plane) (string, bool) {
	for _, m := range members {
		if name, ok := m.rename(r, from, t.to); ok {
			return name, (!m.shared || !t.keepsAnotherPlane(from.namespace)) && !r.LocalConfig()
		}
	}
	return "", false
}

// istiodPod returns the pod of the control plane, which is empty if the input lacks its Deployment.
func (t *repair) istiodPod() pods {
	r := t.source.resource
	if r == nil || r.Kind() != "Deployment" {
		return pods{&mesh.Workload{}}
	}
	return pods{cmp.Or(workload.Read(r), &mesh.Workload{Resource: r})}
}

// isReadByIstiod reports whether istiod looks for r in its own namespace: above all its CA.
func (t *repair) isReadByIstiod(r *manifest.Resource) bool {
	named := func(n *node.Node) bool { return n.Value == r.Name() }
	switch pod := t.istiodPod(); {
	case r.Is("", "Secret"):
		return r.Name() == "istio-ca-secret" || slices.ContainsFunc(pod.volumes("secret", "secretName"), named) ||
			r.Mentions("istio/multiCluster") && r.Labels()["istio/multiCluster"] == "true"
	case r.Is("", "ConfigMap"):
		// istiod writes the root certificate into every namespace itself.
		return r.Name() != "istio-ca-root-cert" && slices.ContainsFunc(slices.Concat(pod.configMaps(), pod.env("SHARED_MESH_CONFIG")), named)
	default:
		return false
	}
}
