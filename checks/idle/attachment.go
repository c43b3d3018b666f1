package idle

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/spell"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/mesh/workload"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var workloadUnmatched = rules.Add(fn.Rule{
	Code: "workload-unmatched", Severity: fn.Warning, Verdict: fn.NotApplied,
	Summary:  "An EnvoyFilter, a WasmPlugin or a TrafficExtension selects no workload in the input.",
	Effect:   "Unless the workload comes from elsewhere, no proxy gets the patches or the filter, and Istio reports no error.",
	Advice:   "Select by the labels of the pod template, from the workload's own namespace or the root namespace.",
	Symptoms: []string{doesNothing},
})

var proxyMissing = rules.Add(fn.Rule{
	Code: "workload-without-proxy", Severity: fn.Warning, Verdict: fn.NotApplied,
	Summary: "An EnvoyFilter does nothing, because its workload has no sidecar.",
	Effect:  "Requests reach the workload without passing the filter.",
	Advice:  "Label the namespace `istio-injection: enabled`, or move the filter to a gateway. In ambient mode, use an AuthorizationPolicy or a WasmPlugin on a waypoint.",
})

var waypointUnsupported = rules.Add(fn.Rule{
	Code: "waypoint-unpatched", Severity: fn.Warning, Verdict: fn.NotApplied,
	Summary:  "A patch does not reach a waypoint, where Istio does not support EnvoyFilters.",
	Effect:   "The waypoint serves requests without the patch.",
	Advice:   "Use an HTTPRoute, a policy or a WasmPlugin with `targetRefs`, or give the workload a sidecar.",
	Source:   istio.EnvoyFilterAttachesAsPolicy.Source,
	Symptoms: []string{`envoy ?filter.*\bwaypoint`, `\bwaypoint.*envoy ?filter`},
})

// mostCompared bounds the workloads that one selector is compared with for a near miss.
const mostCompared = 200

// checkAttachment returns false if the filter reaches nothing on any of the minors.
func (c *checker) checkAttachment(f *envoyfilter.Filter, minors istio.Set) bool {
	return c.checkTargetRefs(f, minors&istio.EnvoyFilterAttachesAsPolicy.Set) && c.reportFaults(f, c.attachmentFaults(f, minors), minors)
}

func (c *checker) attachmentFaults(f *envoyfilter.Filter, minors istio.Set) []fault {
	var faults []fault
	for _, r := range c.model.Reaches(f) {
		if r.Selected || !r.Minors.Meets(minors) || len(r.Workloads) > 0 && !c.onlyGuessed(f, r.Workloads) {
			continue
		}
		found := c.whyUnreached(f.Attachment, r.Minors.First())
		if found.rule != nil && (len(r.Workloads) == 0 || found.rule != workloadUnmatched) {
			found.minors, found.at = r.Minors&minors, cmp.Or(envoy.Key(f.Spec, "target_refs"), envoy.Key(f.Spec, "target_ref"), envoy.Key(f.Spec, "workload_selector"), envoy.Key(f.Spec, "selector"))
			faults = append(faults, found)
		}
	}
	return faults
}

// onlyGuessed reports whether the workloads share no label with the selector, and are reached only because theirs are not all known.
func (c *checker) onlyGuessed(f *envoyfilter.Filter, workloads []*mesh.Workload) bool {
	return !slices.ContainsFunc(workloads, func(w *mesh.Workload) bool {
		return w.AllLabels || slices.ContainsFunc(f.Attachment.Selector.Keys(), func(key string) bool { return w.Labels[key] != "" })
	})
}

// checkTargetRefs reports the references that istiod never follows for an EnvoyFilter, and returns false if all are such.
func (c *checker) checkTargetRefs(f *envoyfilter.Filter, minors istio.Set) bool {
	a, dead := f.Attachment, 0
	if minors == 0 {
		return true
	}
	for i, ref := range a.Targets {
		var why string
		switch {
		case ref.Kind == mesh.KubernetesGateway && !match.SameNamespace(cmp.Or(ref.Namespace, a.Namespace), a.Namespace).Possible():
			why = fmt.Sprintf("a Gateway in another namespace; move the EnvoyFilter to %s", ref.Namespace)
		case ref.Kind == mesh.GatewayClass && ref.Name != gateway.WaypointClass:
			why = fmt.Sprintf("a GatewayClass other than %s; name each Gateway", gateway.WaypointClass)
		case ref.Kind == mesh.GatewayClass && a.InRoot == match.No:
			why = fmt.Sprintf("a GatewayClass from outside the root namespace; move the EnvoyFilter to %s", c.Mesh.RootNamespaces()[0])
		case ref.Kind == mesh.KubernetesGateway || ref.Kind == mesh.GatewayClass:
			continue
		case ref.Kind.Name == mesh.KubernetesGateway.Name:
			why = fmt.Sprintf("a Gateway of the group %q; write the group %s, or select the pods with workloadSelector", ref.Kind.Group, gateway.APIGroup)
		default:
			why = fmt.Sprintf("a %s; select the pods with workloadSelector, or name the waypoint's Gateway", ref.Kind.Name)
		}
		dead++
		c.report(neverMatches, f, node.Items(f.Spec, "targetRefs")[i], "istiod never attaches an EnvoyFilter to %s", why).Minors = minors
	}
	return dead == 0 || dead < len(a.Targets)
}

// whyUnreached gives no rule if the workload is likely to be outside the input.
func (c *checker) whyUnreached(a *mesh.Attachment, minor istio.Minor) fault {
	if len(a.Targets) > 0 {
		return c.whyNoGateway(a)
	}
	if len(a.Selector) == 0 && a.InRoot.Possible() {
		return fault{}
	}
	candidates := a.Candidates()
	selected := slices.DeleteFunc(slices.Clone(candidates), func(w *mesh.Workload) bool { return w.SelectedOn(a.Selector, minor) != match.Yes })
	if i := slices.IndexFunc(selected, func(w *mesh.Workload) bool { return w.Proxy == workload.Waypoint }); i >= 0 {
		return fault{rule: waypointUnsupported, text: fmt.Sprintf("%s is a waypoint, and waypoints take no EnvoyFilter by selector or namespace; "+
			"targetRefs can name its Gateway, but no patch reaches the routes of a VirtualService or HTTPRoute there", selected[i])}
	}
	if len(selected) > 0 {
		return c.whyNoProxy(selected[0], len(a.Selector) == 0)
	}
	if len(a.Selector) == 0 {
		return fault{}
	}
	if i := slices.IndexFunc(candidates, func(w *mesh.Workload) bool { return w.ByIstiod }); i >= 0 && a.Selector[workload.GatewayNameLabel] != "" && !istio.StandardGatewayNameLabel.Has(minor) {
		return fault{rule: workloadUnmatched, text: fmt.Sprintf("the pods of %s have the label %s, and not yet %s", candidates[i], workload.OldGatewayNameLabel, workload.GatewayNameLabel)}
	}
	if why := c.nearMiss(a); why != "" {
		return fault{rule: workloadUnmatched, text: fmt.Sprintf("the selector %s matches no workload in the input: %s", a.Selector, why)}
	}
	return fault{}
}

// wordsFor gives the resource's kind with its article, and the field of its selector.
func wordsFor(a *mesh.Attachment) (kind, field string) {
	if mesh.KindOf(a.Resource) == mesh.EnvoyFilter {
		return "an EnvoyFilter", "workloadSelector"
	}
	return "a " + a.Resource.Kind(), "selector"
}

func describe(w *mesh.Workload) string {
	if w.Resource == nil {
		return w.String()
	}
	return w.Resource.String()
}

func (c *checker) whyNoProxy(w *mesh.Workload, wholeNamespace bool) fault {
	ns := c.Mesh.Namespace(w.Namespace)
	if wholeNamespace && (!ns.Known || c.Mesh.PodsAreGenerated(w.Namespace) || (&mesh.Workload{Namespace: w.Namespace}).Injected(ns).Possible()) {
		return fault{}
	}
	why := "its pods opt out of injection"
	switch {
	case w.Ambient == match.Yes:
		return fault{} // The ambient check says what is lost.
	case node.IsTrue(w.Pod, "spec", "hostNetwork"):
		why = "pods with hostNetwork are not injected"
	case !(&mesh.Workload{Namespace: w.Namespace}).Injected(ns).Possible():
		why = fmt.Sprintf("the namespace %s does not turn injection on", w.Namespace)
	}
	return fault{rule: proxyMissing, text: fmt.Sprintf("%s has no sidecar for these patches: %s", describe(w), why)}
}

func (c *checker) whyNoGateway(a *mesh.Attachment) fault {
	for _, ref := range a.Targets {
		if ref.Kind != mesh.KubernetesGateway || len(c.Mesh.Named(ref.Kind, a.Namespace, ref.Name)) > 0 {
			return fault{}
		}
	}
	name := a.Targets[0].Name
	missing := fmt.Sprintf("the input has no Gateway API Gateway %s in this namespace", name)
	if found := c.Mesh.Named(mesh.KubernetesGateway, "", name); len(found) > 0 {
		return fault{rule: workloadUnmatched, text: fmt.Sprintf("%s, and targetRefs cannot reach %s; move the %s there", missing, found[0], a.Resource.Kind())}
	}
	if found := c.Mesh.Named(mesh.IstioGateway, a.Namespace, name); len(found) > 0 {
		_, field := wordsFor(a)
		return fault{rule: workloadUnmatched, text: fmt.Sprintf("%s; %s is one of Istio's own, so select its pods with %s", missing, found[0], field)}
	}
	var names []string
	for _, w := range c.compared(a.Namespace) {
		if w.GatewayName() != "" {
			names = append(names, w.GatewayName())
		}
	}
	if len(names) == 0 {
		return fault{}
	}
	return fault{rule: workloadUnmatched, text: missing + cmp.Or(spell.Hint(name, names), "; it has "+names[0])}
}

func (c *checker) compared(namespace string) []*mesh.Workload {
	if c.inNamespace[namespace] == nil {
		all := c.Mesh.WorkloadsSelectedBy(namespace, nil)
		c.inNamespace[namespace] = all[:min(len(all), mostCompared)]
	}
	return c.inNamespace[namespace]
}

// standardGateways are the values that Istio's charts give their gateways' labels. One is no misspelling of another.
var standardGateways = []string{"ingressgateway", "egressgateway", "eastwestgateway"}

// nearMiss says what keeps out the workload that a selector is likely to be meant for, or gives "".
func (c *checker) nearMiss(a *mesh.Attachment) string {
	namespace := a.Namespace
	if a.InRoot.Possible() {
		namespace = ""
	} else if elsewhere := c.Mesh.WorkloadsSelectedBy("", a.Selector); len(elsewhere) > 0 {
		kind, _ := wordsFor(a)
		return fmt.Sprintf("%s has those labels, but %s in %s reaches only that namespace; move it to %s or to the root namespace, %s",
			describe(elsewhere[0]), kind, a.Namespace, elsewhere[0].Namespace, c.Mesh.RootNamespaces()[0])
	}
	for _, key := range a.Selector.Keys() {
		rest := maps.Clone(a.Selector)
		if delete(rest, key); len(rest) == 0 {
			break
		}
		if near := c.Mesh.WorkloadsSelectedBy(namespace, rest); len(near) > 0 && (!c.Mesh.RoutesAreGenerated() || !c.Mesh.PodsAreGenerated(near[0].Namespace)) {
			if own, has := near[0].Labels[key]; has {
				return fmt.Sprintf("the pods of %s have %s=%s", describe(near[0]), key, own)
			}
			return fmt.Sprintf("the pods of %s lack the label %q", describe(near[0]), key)
		}
	}
	workloads := c.compared(namespace)
	for _, w := range workloads {
		if w.Pod != nil && match.Labels(w.Resource.Labels()).Includes(a.Selector) {
			return fmt.Sprintf("%s has those labels itself, but its pods have %s", describe(w), cmp.Or(w.Labels.String(), "none"))
		}
		if w.Labels != nil && resembles(w, a.Selector) {
			return fmt.Sprintf("the pods of %s have %s", describe(w), w.Labels)
		}
	}
	// The input is taken to hold all the workloads of a namespace that it defines.
	defined := namespace != "" && c.Mesh.Namespace(namespace).Known && !c.Mesh.PodsAreGenerated(namespace) && !c.Mesh.RoutesAreGenerated()
	if len(workloads) > 0 && (defined || c.Mesh.SnapshotLists(mesh.Kind{Group: "apps", Name: "Deployment"})) {
		return fmt.Sprintf("the pods of %s, for one, have %s", describe(workloads[0]), cmp.Or(workloads[0].Labels.String(), "no labels"))
	}
	return ""
}

// resembles reports whether each label of a selector is one of the workload's but for its spelling, or has its name or a label's value under another key.
func resembles(w *mesh.Workload, selector match.Labels) bool {
	standard := func(value string) bool { return slices.Contains(standardGateways, strings.TrimPrefix(value, "istio-")) }
	for key, value := range selector {
		own, has := w.Labels[key]
		misspelt := has && spell.Nearest(value, []string{own}) != "" && (!standard(value) || !standard(own) || strings.HasSuffix(value, own) || strings.HasSuffix(own, value))
		if !misspelt && value != w.Name && (has || !slices.Contains(slices.Collect(maps.Values(w.Labels)), value)) {
			return false
		}
	}
	return true
}
