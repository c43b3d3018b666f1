package policy

import (
	"cmp"
	"maps"
	"strconv"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/workload"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// Attachment is how a policy, an extension or an EnvoyFilter picks its proxies.
type Attachment struct {
	Resource *manifest.Resource
	// Namespace is "" if it is unknown.
	Namespace string
	// InRoot tells whether the resource is in the root namespace, from where it reaches the others.
	InRoot   match.Answer
	Selector match.Labels
	Targets  []TargetRef
	// targetsRead is the minors on which istiod reads Targets.
	targetsRead istio.Set
	mesh        *mesh.Mesh
}

// TargetRef is an item of targetRefs, or the older targetRef.
type TargetRef struct {
	Kind            mesh.Kind
	Namespace, Name string
	Node            *node.Node
}

// String leaves out the node, so that equal references print alike.
func (ref TargetRef) String() string {
	return strings.Join([]string{ref.Kind.Group, ref.Kind.Name, ref.Namespace, ref.Name}, "/")
}

// IsService reports whether the target is a Service or a ServiceEntry, for which its waypoint acts.
func (ref TargetRef) IsService() bool {
	return ref.Kind == mesh.ServiceKind || ref.Kind == mesh.ServiceEntry
}

// AttachmentOf reads the resource as it is now.
func AttachmentOf(m *mesh.Mesh, r *manifest.Resource) *Attachment {
	spec := node.Get(r.Root(), "spec")
	a := &Attachment{Resource: r, Namespace: r.Namespace(), InRoot: m.IsRoot(r.Namespace()), mesh: m}
	refs := node.Items(spec, "targetRefs")
	a.Selector, a.targetsRead = node.TextMap(spec, "selector", "matchLabels"), istio.PolicyTargetRefs.Set
	if mesh.KindOf(r) == mesh.EnvoyFilter || mesh.KindOf(r) == mesh.Sidecar {
		selector := cmp.Or(node.Get(spec, "workloadSelector"), node.Get(spec, "workload_selector"))
		a.Selector, a.targetsRead = node.TextMap(selector, "labels"), istio.EnvoyFilterAttachesAsPolicy.Set
	} else if ref := node.Get(spec, "targetRef"); len(refs) == 0 && !node.IsNull(ref) {
		refs, a.targetsRead = []*node.Node{ref}, istio.PolicyTargetRef.Set
	}
	for _, ref := range refs {
		kind := mesh.Kind{Group: node.Text(ref, "group"), Name: node.Text(ref, "kind")}
		if kind.Group == "core" {
			kind.Group = ""
		}
		a.Targets = append(a.Targets, TargetRef{kind, node.Text(ref, "namespace"), node.Text(ref, "name"), ref})
	}
	return a
}

// Selects reports whether the resource has a selector or targetRefs.
func (a *Attachment) Selects() bool { return len(a.Selector)+len(a.Targets) > 0 }

// MayBeMeshWide reports whether the resource may be for every workload, and so for those that the input lacks too.
func (a *Attachment) MayBeMeshWide() bool { return !a.Selects() && a.InRoot.Possible() }

// Reaches tells whether istiod gives the resource to a workload's proxy on the workload's own Istio.
// Where that is unknown, a resource is taken to run on an Istio that has the fields which it uses.
func (a *Attachment) Reaches(w *mesh.Workload) match.Answer {
	minors, known := a.mesh.MinorsOf(w)
	if !known {
		return a.ReachesOn(w, minors.Last())
	}
	// Each rule holds from some minor on, so the ends of the range show every answer.
	if first := a.ReachesOn(w, minors.First()); first == a.ReachesOn(w, minors.Last()) {
		return first
	}
	return match.Unknown
}

// ReachesOn is Reaches on one minor. It follows ShouldAttachPolicy in istiod.
func (a *Attachment) ReachesOn(w *mesh.Workload, minor istio.Minor) match.Answer {
	answer := max(a.InRoot, match.SameNamespace(a.Namespace, w.Namespace))
	switch w.Proxy {
	case workload.NoProxy:
		return match.No
	case workload.UnknownProxy:
		answer = min(answer, match.Unknown)
	}
	if len(a.Targets) > 0 && a.targetsRead.Has(minor) {
		named := match.No
		for _, ref := range a.Targets {
			named = max(named, a.names(ref, w, minor))
		}
		return named
	}
	if w.Proxy == workload.Waypoint && a.targetsRead.Has(minor) {
		return match.No
	}
	if w.GatewayName() != "" && istio.PolicyTargetRef.Has(minor) && (mesh.KindOf(a.Resource) != mesh.EnvoyFilter || a.targetsRead.Has(minor)) {
		answer = min(answer, selectorsReachGatewayAPI(a.mesh))
	}
	return min(answer, w.SelectedOn(a.Selector, minor))
}

// selectorsReachGatewayAPI is No if istiod gives a Gateway API gateway only what names it in targetRefs.
func selectorsReachGatewayAPI(m *mesh.Mesh) match.Answer {
	isOff := func(in *install.Install) bool {
		on, err := strconv.ParseBool(in.Env("ENABLE_SELECTOR_BASED_K8S_GATEWAY_POLICY"))
		return err == nil && !on
	}
	switch len(lists.Filter(m.Installs(), isOff)) {
	case 0:
		return match.Yes
	case len(m.Installs()):
		return match.No
	}
	return match.Unknown
}

func (a *Attachment) names(ref TargetRef, w *mesh.Workload, minor istio.Minor) match.Answer {
	switch {
	case ref.Kind == mesh.KubernetesGateway:
		return min(match.Is(ref.Name != "" && w.GatewayName() == ref.Name),
			match.SameNamespace(a.Namespace, w.Namespace), match.SameNamespace(cmp.Or(ref.Namespace, a.Namespace), w.Namespace))
	case w.Proxy != workload.Waypoint:
		return match.No
	case ref.Kind == mesh.GatewayClass:
		return min(match.Is(ref.Name == gateway.WaypointClass && istio.PolicyTargetsGatewayClass.Has(minor)), a.InRoot)
	case mesh.KindOf(a.Resource) == mesh.EnvoyFilter:
		return match.No
	case ref.Kind == mesh.ServiceKind && istio.PolicyTargetRefs.Has(minor), ref.Kind == mesh.ServiceEntry && istio.PolicyTargetsServiceEntry.Has(minor):
		if found := a.mesh.Named(ref.Kind, a.Namespace, ref.Name); len(found) > 0 {
			return a.mesh.UsesWaypoint(found[0], w)
		}
		return match.Unknown
	}
	return match.No
}

// Attached is a resource that may reach a workload.
type Attached struct {
	*manifest.Resource
	// Reaches is Yes or Unknown.
	Reaches match.Answer
}

// Reaching returns the resources of a kind that may reach a workload: those of the root namespace first.
// It leaves out dry-run AuthorizationPolicies, which enforce nothing.
func Reaching(m *mesh.Mesh, kind mesh.Kind, w *mesh.Workload) []Attached {
	var policies []Attached
	for _, a := range Candidates(m, kind, w) {
		if answer := a.Reaches(w); answer.Possible() && !IsDryRun(a.Resource) {
			policies = append(policies, Attached{a.Resource, answer})
		}
	}
	return policies
}

// IsDryRun reports whether r is an AuthorizationPolicy that enforces nothing.
func IsDryRun(r *manifest.Resource) bool {
	dryRun, _ := strconv.ParseBool(r.Annotation("istio.io/dry-run")) // istiod enforces a policy whose annotation does not parse.
	return dryRun && mesh.KindOf(r) == mesh.AuthorizationPolicy
}

// targetKey is no valid label. It keeps the policies that have targetRefs from the workloads that none can name.
const targetKey = "is a target"

func (a *Attachment) indexKey() match.Labels {
	if len(a.Targets) > 0 && len(a.Selector) == 0 && mesh.KindOf(a.Resource) != mesh.EnvoyFilter {
		return match.Labels{targetKey: "some"}
	}
	return a.Selector
}

// Candidates returns, without a scan, the resources of a kind whose namespace and selector do not rule a workload out.
func Candidates(m *mesh.Mesh, kind mesh.Kind, w *mesh.Workload) []*Attachment {
	type attachmentsOf mesh.Kind
	index := mesh.Remember(m, attachmentsOf(kind), func() *match.Namespaced[*Attachment] {
		index := &match.Namespaced[*Attachment]{}
		for _, r := range m.Select(kind) {
			a := AttachmentOf(m, r)
			index.Add(a.Namespace, a.indexKey(), a)
		}
		return index
	})
	labels := w.Labels
	if minors, known := m.MinorsOf(w); w.GatewayName() == "" && w.Proxy != workload.Waypoint && (!known || minors.Within(istio.PolicyTargetRefs.Set)) {
		labels = match.Labels{targetKey: "none"}
		maps.Copy(labels, w.Labels)
	}
	in := func(namespace string) []*Attachment { return index.Compatible(namespace, labels) }
	return lists.Unique(lists.FlatMap(append(m.RootNamespaces(), w.Namespace), in))
}
