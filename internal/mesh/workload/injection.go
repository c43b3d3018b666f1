package workload

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

const (
	injectKey      = install.InjectLabel
	injectionLabel = install.InjectionLabel
	nameLabel      = "kubernetes.io/metadata.name"
)

// Namespace is what injection depends on outside the pod.
type Namespace struct {
	// Known is false if the input lacks the Namespace.
	Known  bool
	Labels match.Labels
	Injectors
}

// Injectors holds the webhooks of Istio's injectors.
type Injectors struct {
	// Webhooks are entries of MutatingWebhookConfigurations.
	Webhooks []*node.Node
	// Complete means that a snapshot shows the cluster's, so there are no others. Without one, a revision or a tag may be installed separately.
	Complete bool
}

// Injection is whether Istio's injector takes a workload's pods.
type Injection struct {
	match.Answer
	// Obstacle says what keeps the injector from them. It is set for No, and for Unknown if no injector in sight selects them.
	Obstacle string
	// Presumed means that No rests on the chart's defaults, which an injector out of sight may not have.
	Presumed bool
}

// Ambient reports whether the namespace puts its pods in ambient mode, and gives them no sidecar.
func (ns Namespace) Ambient() bool {
	return ns.Labels[dataplaneLabel] == "ambient" && (&Workload{}).Injected(ns) == match.No
}

// Revision returns the revision or tag that the namespace's labels ask to be injected by, or "".
// label is the key that decides, or "" if the namespace leaves that to each pod.
func (ns Namespace) Revision() (revision, label string) {
	switch injection, labelled := ns.Labels[injectionLabel]; {
	case injection == "enabled":
		return install.DefaultRevision, injectionLabel
	case labelled:
		return "", injectionLabel
	case ns.Labels[install.RevisionLabel] != "":
		return ns.Labels[install.RevisionLabel], install.RevisionLabel
	}
	return "", ""
}

// Revision is that of Namespace for the pods' own labels.
func (w *Workload) Revision() (revision, label string) {
	if w.Labels[install.RevisionLabel] == "" && w.Labels[injectKey] == "true" {
		return install.DefaultRevision, injectKey
	}
	return w.Labels[install.RevisionLabel], install.RevisionLabel
}

// Injected tells whether Istio's injector takes the pods.
func (w *Workload) Injected(ns Namespace) match.Answer { return w.Injection(ns).Answer }

// Injection goes by injectRequired in istio/istio's pkg/kube/inject, and by the selectors of the webhooks in sight.
// Where those do not settle it, it goes by the selectors in Istio's charts.
func (w *Workload) Injection(ns Namespace) Injection {
	injection := w.injectionAsSeen(ns)
	// A part that was not rendered may add the label that asks for a sidecar.
	optsOut := cmp.Or(w.Labels[injectKey], w.Annotation(injectKey)) == "false"
	if injection.Answer != match.Yes && !optsOut && w.Resource != nil && w.Resource.Source().Partial {
		return Injection{Answer: match.Unknown}
	}
	return injection
}

func (w *Workload) injectionAsSeen(ns Namespace) Injection {
	switch {
	case node.IsTrue(w.Pod, "spec", "hostNetwork"):
		return Injection{Obstacle: "Istio never injects pods with hostNetwork"}
	case slices.Contains(install.SystemNamespaces, w.Namespace):
		return Injection{Obstacle: "Istio never injects pods in " + w.Namespace}
	case cmp.Or(w.Labels[injectKey], w.Annotation(injectKey)) == "false":
		return Injection{Obstacle: "the pods have " + injectKey + ": false"}
	}
	selected, usual := match.No, w.injectionByCharts(ns)
	for _, hook := range ns.Webhooks {
		selected = max(selected, min(ns.SelectedBy(node.Get(hook, "namespaceSelector"), w.Namespace), selects(node.Get(hook, "objectSelector"), w.Labels, nil)))
	}
	switch {
	case selected == match.Yes:
		return Injection{Answer: match.Yes}
	case selected == match.Unknown || len(ns.Webhooks) == 0:
		return usual
	case usual.Answer == match.No:
		usual.Presumed = false
		return usual
	}
	revision, _ := ns.Revision()
	revision = cmp.Or(revision, w.Labels[install.RevisionLabel], install.DefaultRevision)
	unselected := Injection{Answer: match.Unknown, Obstacle: "the pods ask for the revision or tag " + revision + ", and no injector's webhook selects them"}
	if ns.Complete {
		unselected.Answer = match.No
	}
	return unselected
}

func (w *Workload) injectionByCharts(ns Namespace) Injection {
	_, podRevision := w.Labels[install.RevisionLabel]
	_, namespaceRevision := ns.Labels[install.RevisionLabel]
	injection, labelled := ns.Labels[injectionLabel]
	switch {
	case labelled && injection != "enabled":
		return Injection{Obstacle: "namespace " + w.Namespace + " has the label " + injectionLabel + ": " + injection}
	case labelled || namespaceRevision || podRevision || w.Labels[injectKey] == "true":
		return Injection{Answer: match.Yes}
	case !ns.Known:
		return Injection{Answer: match.Unknown}
	}
	return Injection{Obstacle: "neither the pods nor namespace " + w.Namespace + " have a label that asks for injection", Presumed: true}
}

// SelectedBy tells whether a label selector picks the namespace, whose name may be "".
func (ns Namespace) SelectedBy(selector *node.Node, name string) match.Answer {
	labels := match.Labels{}
	if name != "" {
		labels[nameLabel] = name
	}
	maps.Copy(labels, ns.Labels)
	return selects(selector, labels, func(key string) bool { return !ns.Known && (key != nameLabel || name == "") })
}

// selects evaluates a Kubernetes label selector. An absent one selects everything, as in a webhook. isUnknown may be nil.
func selects(selector *node.Node, labels match.Labels, isUnknown func(key string) bool) match.Answer {
	answer := match.Yes
	require := func(key, operator string, values ...string) {
		value, has := labels[key]
		if strings.HasSuffix(operator, "In") {
			has = has && slices.Contains(values, value)
		}
		if isUnknown != nil && isUnknown(key) {
			answer = min(answer, match.Unknown)
		} else {
			answer = min(answer, match.Is(has == (operator == "In" || operator == "Exists")))
		}
	}
	for key, value := range node.TextMap(selector, "matchLabels") {
		require(key, "In", value)
	}
	for _, expression := range node.Items(selector, "matchExpressions") {
		require(node.Text(expression, "key"), node.Text(expression, "operator"), node.Texts(expression, "values")...)
	}
	return answer
}
