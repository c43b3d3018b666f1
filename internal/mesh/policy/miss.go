package policy

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/workload"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// Cause is why a resource reaches no proxy.
type Cause int

// OnWaypoint is for a selector or a namespace that picks a waypoint, which takes only what names it.
const (
	NoWorkload Cause = iota + 1
	NoProxy
	OnWaypoint
)

// Miss tells why a policy, an extension or an EnvoyFilter reaches no proxy, and names the nearest real value.
type Miss struct {
	Cause Cause
	Why   string
	// Proven is true if nothing outside the input is likely to change that.
	Proven bool
	// Never is true for a reference of a form that istiod does not follow, whatever the cluster holds.
	Never bool
}

// mostCompared bounds the workloads that one selector is compared with for a near miss.
const mostCompared = 200

// WhyUnreached gives no cause if the workload is likely to be outside the input.
func (a *Attachment) WhyUnreached(minor istio.Minor) Miss {
	if len(a.Targets) > 0 {
		return a.whyNoTarget()
	}
	if a.MayBeMeshWide() {
		return Miss{}
	}
	candidates := a.Candidates()
	selected := lists.Filter(candidates, func(w *mesh.Workload) bool { return w.SelectedOn(a.Selector, minor) == match.Yes })
	if i := slices.IndexFunc(selected, func(w *mesh.Workload) bool { return w.Proxy == workload.Waypoint }); i >= 0 {
		if mesh.KindOf(a.Resource) != mesh.EnvoyFilter {
			return Miss{Cause: OnWaypoint, Why: fmt.Sprintf("%s is a waypoint, and takes only what names it in targetRefs", selected[i])}
		}
		return Miss{Cause: OnWaypoint, Why: fmt.Sprintf("%s is a waypoint, and waypoints take no EnvoyFilter by selector or namespace; "+
			"targetRefs can name its Gateway, but no patch reaches the routes of a VirtualService or HTTPRoute there", selected[i])}
	}
	if len(selected) > 0 {
		return a.whyNoProxy(selected[0])
	}
	if len(a.Selector) == 0 {
		return Miss{}
	}
	if i := slices.IndexFunc(candidates, func(w *mesh.Workload) bool { return w.ByIstiod }); i >= 0 && a.Selector[workload.GatewayNameLabel] != "" && !istio.StandardGatewayNameLabel.Has(minor) {
		return Miss{Cause: NoWorkload, Why: fmt.Sprintf("the pods of %s have the label %s, and not yet %s", candidates[i], workload.OldGatewayNameLabel, workload.GatewayNameLabel)}
	}
	const unmatched = "the selector %s matches no workload in the input: %s"
	if why := a.slip(); why != "" {
		return Miss{Cause: NoWorkload, Why: fmt.Sprintf(unmatched, a.Selector, why), Proven: true}
	}
	if why, near := a.nearMiss(); why != "" {
		proven := near && a.mesh.IsWhole() && !a.mesh.PodsAreGenerated(a.Namespace) || a.mesh.Owns(a.Namespace) && len(candidates) == 0
		return Miss{Cause: NoWorkload, Why: fmt.Sprintf(unmatched, a.Selector, why), Proven: proven}
	}
	return Miss{}
}

// slip names the pods that the selector would pick but for a slip in the value of one key, or gives "".
// However much of the cluster is out of sight, nobody labels other pods so.
func (a *Attachment) slip() string {
	namespace := a.Namespace
	if a.InRoot == match.Yes {
		namespace = ""
	}
	for _, g := range a.mesh.Gateways() {
		if w := g.Pods(); namespace == "" || w.Namespace == namespace {
			if key := a.Selector.SlipOf(w.Labels); key != "" {
				return fmt.Sprintf("the pods of %s have %s=%s", w.Title(), key, w.Labels[key])
			}
		}
	}
	for _, w := range a.compared(namespace) {
		// Two programs may be named order and orders.
		key := a.Selector.SlipOf(w.Labels)
		if key != "" && strings.TrimSuffix(a.Selector[key], "s") != strings.TrimSuffix(w.Labels[key], "s") {
			return fmt.Sprintf("the pods of %s have %s=%s", w.Title(), key, w.Labels[key])
		}
	}
	// An Istio Gateway tells the labels of pods that are out of sight.
	for _, r := range a.mesh.List(mesh.IstioGateway) {
		selector := match.Labels(node.TextMap(r.Root(), "spec", "selector"))
		if key := a.Selector.SlipOf(selector); key != "" && len(a.mesh.WorkloadsSelectedBy("", a.Selector)) == 0 {
			return fmt.Sprintf("%s selects pods with %s=%s", r, key, selector[key])
		}
	}
	return ""
}

// wordsFor gives the resource's kind with its article, and the field of its selector.
func wordsFor(a *Attachment) (kind, field string) {
	switch mesh.KindOf(a.Resource) {
	case mesh.EnvoyFilter:
		return "an EnvoyFilter", "workloadSelector"
	case mesh.AuthorizationPolicy:
		return "an AuthorizationPolicy", "selector"
	}
	return "a " + a.Resource.Kind(), "selector"
}

func (a *Attachment) whyNoProxy(w *mesh.Workload) Miss {
	ns := a.mesh.Namespace(w.Namespace)
	if len(a.Selector) == 0 && (!ns.Known || a.mesh.PodsAreGenerated(w.Namespace) || (&mesh.Workload{Namespace: w.Namespace}).Injected(ns).Possible()) {
		return Miss{}
	}
	// A namespace is often labelled outside the repository, so only the pods themselves prove it.
	why, proven := "its pods opt out of injection", a.mesh.IsWhole()
	switch {
	case w.Ambient == match.Yes:
		return Miss{} // The ambient check says what is lost.
	case node.IsTrue(w.Pod, "spec", "hostNetwork"):
		why = "pods with hostNetwork are not injected"
	case !(&mesh.Workload{Namespace: w.Namespace}).Injected(ns).Possible():
		why, proven = fmt.Sprintf("the namespace %s does not turn injection on", w.Namespace), false
	}
	what := "this " + a.Resource.Kind()
	if mesh.KindOf(a.Resource) == mesh.EnvoyFilter {
		what = "these patches"
	}
	return Miss{Cause: NoProxy, Why: fmt.Sprintf("%s has no sidecar for %s: %s", w.Title(), what, why), Proven: proven}
}

// nearMiss says what keeps out the workload that a selector is likely to be meant for, or gives "".
// near is false if the selector may as well be for a workload that is gone or yet to come.
func (a *Attachment) nearMiss() (why string, near bool) {
	namespace := a.PodNamespace()
	if elsewhere := a.mesh.WorkloadsSelectedBy("", a.Selector); namespace != "" && len(elsewhere) > 0 && !a.mesh.IsPartial() {
		kind, _ := wordsFor(a)
		return fmt.Sprintf("%s has those labels, but %s in %s reaches only that namespace; move it to %s or to the root namespace, %s",
			elsewhere[0].Title(), kind, a.Namespace, elsewhere[0].Namespace, a.mesh.RootNamespaces()[0]), len(a.compared(a.Namespace)) == 0
	}
	for _, key := range a.Selector.Keys() {
		rest := maps.Clone(a.Selector)
		if delete(rest, key); len(rest) == 0 {
			break
		}
		if some := a.mesh.WorkloadsSelectedBy(namespace, rest); len(some) > 0 && (!a.mesh.RoutesAreGenerated() || !a.mesh.PodsAreGenerated(some[0].Namespace)) {
			if own, has := some[0].Labels[key]; has {
				// An operator's pods share labels with their neighbours, as Prometheus's do with its adapter.
				if near = some[0].Resembles(a.Selector); !near && a.mesh.PodsAreGenerated(some[0].Namespace) {
					continue
				}
				return fmt.Sprintf("the pods of %s have %s=%s", some[0].Title(), key, own), near
			}
			return fmt.Sprintf("the pods of %s lack the label %q", some[0].Title(), key), true
		}
	}
	workloads := a.compared(namespace)
	for _, w := range workloads {
		if w.Pod != nil && match.Labels(w.Resource.Labels()).Includes(a.Selector) {
			return fmt.Sprintf("%s has those labels itself, but its pods have %s", w.Title(), cmp.Or(w.Labels.String(), "none")), true
		}
		if w.Labels != nil && w.Resembles(a.Selector) {
			return fmt.Sprintf("the pods of %s have %s", w.Title(), w.Labels), true
		}
	}
	// The input is taken to hold all the workloads of a namespace that it defines.
	coverage := a.mesh.CoverageIn(namespace)
	defined := namespace != "" && (a.mesh.Namespace(namespace).Known || coverage == mesh.Whole) && coverage != mesh.Partial &&
		!a.mesh.PodsAreGenerated(namespace) && !a.mesh.RoutesAreGenerated()
	if len(workloads) > 0 && (defined || a.mesh.SnapshotLists(mesh.Kind{Group: "apps", Name: "Deployment"})) {
		return fmt.Sprintf("the pods of %s, for one, have %s", workloads[0].Title(), cmp.Or(workloads[0].Labels.String(), "no labels")), false
	}
	// Only gateways have the label istio.
	if a.Selector["istio"] != "" && a.mesh.HasAllGateways() && !a.mesh.RoutesAreGenerated() {
		for _, g := range a.mesh.Gateways() {
			if w := g.Pods(); w.Labels["istio"] != "" && match.SameNamespace(w.Namespace, namespace).Possible() {
				return fmt.Sprintf("the pods of %s have istio=%s", w.Title(), w.Labels["istio"]), a.mesh.OwnsGateways()
			}
		}
	}
	return "", false
}

// compared returns some workloads of a namespace that a selector has missed in.
func (a *Attachment) compared(namespace string) []*mesh.Workload {
	type comparedIn string
	return mesh.Remember(a.mesh, comparedIn(namespace), func() []*mesh.Workload {
		all := a.mesh.WorkloadsSelectedBy(namespace, nil)
		return all[:min(len(all), mostCompared)]
	})
}
