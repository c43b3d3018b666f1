package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/workload"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// whyNoTarget gives a cause only if each of the targetRefs has one.
func (a *Attachment) whyNoTarget() Miss {
	misses := lists.Map(a.Targets, a.WhyNot)
	if slices.Contains(misses, Miss{}) {
		return Miss{}
	}
	return misses[0]
}

// WhyNot tells why one of the targetRefs attaches to nothing. It follows ShouldAttachPolicy in istiod.
func (a *Attachment) WhyNot(ref TargetRef) Miss {
	never := func(format string, args ...any) Miss {
		return Miss{Cause: NoWorkload, Why: fmt.Sprintf(format, args...), Proven: true, Never: true}
	}
	kind, field := wordsFor(a)
	switch {
	case ref.Kind == mesh.KubernetesGateway && !match.SameNamespace(cmp.Or(ref.Namespace, a.Namespace), a.Namespace).Possible():
		return never("istiod never attaches %s to a Gateway in another namespace; move the %s to %s", kind, a.Resource.Kind(), ref.Namespace)
	case ref.Kind == mesh.KubernetesGateway:
		return a.whyNoGateway(ref.Name)
	case ref.Kind == mesh.GatewayClass && ref.Name != gateway.WaypointClass:
		return never("istiod never attaches %s to a GatewayClass other than %s; name each Gateway", kind, gateway.WaypointClass)
	case ref.Kind == mesh.GatewayClass && a.InRoot == match.No:
		return never("istiod never attaches %s to a GatewayClass from outside the root namespace; move the %s to %s",
			kind, a.Resource.Kind(), a.mesh.RootNamespaces()[0])
	case ref.Kind == mesh.GatewayClass:
		return Miss{}
	case ref.Kind.Name == mesh.KubernetesGateway.Name:
		return never("istiod never attaches %s to a Gateway of the group %q; write the group %s, or select the pods with %s",
			kind, ref.Kind.Group, gateway.APIGroup, field)
	case !ref.IsService() || mesh.KindOf(a.Resource) == mesh.EnvoyFilter:
		return never("istiod never attaches %s to a %s; select the pods with %s, or name the waypoint's Gateway",
			kind, strings.TrimSuffix(ref.Kind.Name+"."+ref.Kind.Group, "."), field)
	}
	return cmp.Or(a.whyNoWaypoint(ref), a.whyNoResource(ref.Kind, ref.Name, "the input has no "+ref.Kind.Name+" "+ref.Name+" in this namespace"))
}

// whyNoWaypoint is for a Service whose pods are not in ambient mode. The ambient check speaks for the others.
func (a *Attachment) whyNoWaypoint(ref TargetRef) Miss {
	found := a.mesh.Named(mesh.ServiceKind, a.Namespace, ref.Name)
	if ref.Kind != mesh.ServiceKind || len(found) == 0 {
		return Miss{}
	}
	use, selector := a.mesh.WaypointUseOf(a.Namespace, found[0].Labels()), node.TextMap(found[0].Root(), "spec", "selector")
	if !use.Known || use.Name != "" || len(selector) == 0 {
		return Miss{}
	}
	pods := a.mesh.WorkloadsSelectedBy(a.Namespace, selector)
	if len(pods) == 0 || pods[0].Ambient.Possible() {
		return Miss{}
	}
	// A copy by selector may be doing the job until the pods leave their sidecars.
	isCopy := func(other Attached) bool { return SaySame(a.Resource, other.Resource) }
	if slices.ContainsFunc(Reaching(a.mesh, mesh.KindOf(a.Resource), pods[0]), isCopy) {
		return Miss{}
	}
	why := fmt.Sprintf("only a waypoint acts on what names a Service, and %s has none; select %s with selector", found[0], pods[0].Title())
	return Miss{Cause: NoProxy, Why: why, Proven: pods[0].Proxy != workload.NoProxy}
}

func (a *Attachment) whyNoGateway(name string) Miss {
	_, field := wordsFor(a)
	if found := a.mesh.Named(mesh.KubernetesGateway, a.Namespace, name); len(found) > 0 {
		r := found[0]
		// istiod labels only the pods that it deploys.
		for _, g := range a.mesh.GatewaysOf(r) {
			if pods := g.Pods(); g.Resource != r && pods.AllLabels && pods.GatewayName() != name {
				return Miss{Cause: NoWorkload, Proven: true, Why: fmt.Sprintf(
					"istiod attaches it to the pods that have the label %s=%s, and those of %s lack it; add that label, or select them with %s",
					workload.GatewayNameLabel, name, pods.Title(), field)}
			}
		}
		return Miss{}
	}
	missing := fmt.Sprintf("the input has no Gateway API Gateway %s in this namespace", name)
	if found := a.mesh.Named(mesh.IstioGateway, a.Namespace, name); len(found) > 0 {
		why := fmt.Sprintf("%s; %s is one of Istio's own, so select its pods with %s", missing, found[0], field)
		return Miss{Cause: NoWorkload, Why: why, Proven: a.mesh.IsWhole()}
	}
	return a.whyNoResource(mesh.KubernetesGateway, name, missing)
}

func (a *Attachment) whyNoResource(kind mesh.Kind, name, missing string) Miss {
	absent := a.mesh.Absent(kind, a.Namespace, name)
	miss := Miss{Cause: NoWorkload, Proven: absent.Proven}
	switch {
	case absent.Namesake != nil:
		miss.Why = fmt.Sprintf("%s, and targetRefs cannot reach %s; move the %s there", missing, absent.Namesake, a.Resource.Kind())
	case absent.Near != nil:
		miss.Why = fmt.Sprintf("%s; did you mean %q?", missing, absent.Near.Name())
	case absent.Other != nil && (kind == mesh.KubernetesGateway || a.mesh.IsWhole()):
		miss.Why = missing + "; it has " + absent.Other.Name()
	case absent.Proven:
		miss.Why = missing
	default:
		return Miss{}
	}
	return miss
}

// SaySame reports whether two policies or extensions differ only in what they attach to.
func SaySame(a, b *manifest.Resource) bool {
	return node.Equal(withoutAttachment(a), withoutAttachment(b))
}

func withoutAttachment(r *manifest.Resource) *node.Node {
	spec := node.Clone(node.Get(r.Root(), "spec"))
	for _, key := range []string{"selector", "targetRef", "targetRefs", "match"} {
		node.Delete(spec, key)
	}
	return spec
}
