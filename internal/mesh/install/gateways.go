package install

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/internal/yaml/values"
)

// DefaultGateway is the name of the gateway that a profile installs.
const DefaultGateway = "istio-ingressgateway"

// DefaultEgressGateway is the name of the one that the demo profile adds, and the key of the values that all egress gateways share.
const DefaultEgressGateway = "istio-egressgateway"

// Gateway is an ingress gateway that istioctl installs, as one of the files defines it.
type Gateway struct {
	Resource *manifest.Resource
	// Entry is the gateway's component in Resource. It is nil if only the profile brings the gateway.
	Entry *node.Node
	Name  string
	// Component is Entry over the other files' entries for the gateway. Values are those that all ingress gateways share.
	Component, Values *values.Values
	Operator          *Operator
}

// GatewayValues leads from the top of an IstioOperator to the values that all ingress gateways share.
func GatewayValues(keys ...string) []string {
	return append([]string{"spec", "values", "gateways", DefaultGateway}, keys...)
}

// Gateways returns one gateway for each file that defines it. Each has its own file on top,
// since only istioctl's command line gives their order.
func Gateways(operators []*Operator) []*Gateway {
	var listed, implied []*Gateway
	for _, o := range operators {
		own := o.listedGateways()
		if len(own) == 0 {
			implied = append(implied, o.impliedGateways()...)
		}
		listed = append(listed, own...)
	}
	all := listed
	if !slices.ContainsFunc(listed, func(g *Gateway) bool { return g.Name == DefaultGateway }) {
		all = append(all, implied...)
	}
	for _, g := range all {
		g.merge(listed)
	}
	return slices.DeleteFunc(all, func(g *Gateway) bool { return !g.enabled() })
}

func (o *Operator) listedGateways() []*Gateway {
	var gateways []*Gateway
	for _, r := range o.Files {
		if entry := node.Get(r.Root(), "spec", "gateways", "components", "ingressGateway"); entry != nil {
			gateways = append(gateways, &Gateway{Resource: r, Entry: entry, Name: DefaultGateway, Operator: o})
		}
		for _, entry := range node.Items(r.Root(), "spec", "components", "ingressGateways") {
			if name := node.Text(entry, "name"); name != "" {
				gateways = append(gateways, &Gateway{Resource: r, Entry: entry, Name: name, Operator: o})
			}
		}
	}
	return gateways
}

// impliedGateways gives the profile's gateway to the files that set its values, or else to the one that picks the profile.
func (o *Operator) impliedGateways() []*Gateway {
	profile := o.Spec.Text("profile")
	if !strings.HasPrefix(profile, "asm") && !slices.Contains([]string{"", "default", "demo", "preview", "stable", "openshift", "sds"}, profile) {
		return nil
	}
	files := lists.Filter(o.Files, func(r *manifest.Resource) bool { return node.Get(r.Root(), GatewayValues()...) != nil })
	if len(files) == 0 {
		files = append(files, cmp.Or(o.Spec.Setting("profile").Resource, o.Files[0]))
	}
	return lists.Map(files, func(r *manifest.Resource) *Gateway { return &Gateway{Resource: r, Name: DefaultGateway, Operator: o} })
}

func (g *Gateway) merge(listed []*Gateway) {
	var entries []values.Layer
	for _, other := range listed {
		if other != g && other.Operator == g.Operator && other.Name == g.Name &&
			match.SameNamespace(node.Text(g.Entry, "namespace"), node.Text(other.Entry, "namespace")).Possible() {
			entries = append(entries, values.Layer{Resource: other.Resource, Root: other.Entry})
		}
	}
	g.Component = values.Merge(append(entries, values.Layer{Resource: g.Resource, Root: g.Entry}))
	own := values.Layer{Resource: g.Resource, Root: g.Resource.Root()}.Below(GatewayValues()...)
	g.Values = values.Merge(append(g.Operator.Values.Below("gateways", DefaultGateway), own))
}

func (g *Gateway) enabled() bool {
	stated := cmp.Or(g.Component.Get("enabled"), g.Values.Get("enabled"), g.Operator.Values.Get("gateways", "enabled"))
	feature := g.Operator.Spec.Get("gateways", "enabled")
	return (stated == nil || node.IsTrue(stated)) && (feature == nil || node.IsTrue(feature))
}

// Minor is the Istio of the gateway's pods, or 0 if the files do not tell.
func (g *Gateway) Minor() istio.Minor {
	minor := istio.MinorIn(cmp.Or(g.Component.Text("tag"), g.Operator.Values.Text("global", "tag")))
	if minor == 0 && g.Resource.Kind() == "IstioControlPlane" {
		return istio.ControlPlaneKind.Last()
	}
	return minor
}

// Namespace is "" where it depends on a version of Istio that the files do not state.
func (g *Gateway) Namespace() string {
	spec := g.Operator.Spec
	if own := cmp.Or(g.Component.Text("namespace"), spec.Text("gateways", "components", "namespace"), spec.Text("defaultNamespace")); own != "" {
		return own
	}
	current := cmp.Or(g.Operator.Values.Text("global", "istioNamespace"), DefaultNamespace)
	switch old := cmp.Or(spec.Text("namespace"), current); {
	case old == current || !istio.OperatorNamespace.Has(g.Minor()):
		return current
	case g.Minor() != 0:
		return old
	default:
		return ""
	}
}

// Labels are those that select the gateway's pods.
func (g *Gateway) Labels() match.Labels { return g.LabelsOn(g.Minor()) }

// LabelsOn is Labels under the istioctl of a minor, which may be 0.
func (g *Gateway) LabelsOn(minor istio.Minor) match.Labels {
	labels, stated := match.Labels{"app": DefaultGateway, "istio": "ingressgateway"}, node.TextMap(g.Component.Get("label"))
	if len(stated) == 0 && (minor == 0 || istio.OperatorKeepsLabelValues.Has(minor)) {
		stated = node.TextMap(g.Values.Get("labels"))
	}
	maps.Copy(labels, stated)
	return labels
}

// EgressLabeledByValues returns the name of an egress gateway to which only the values give other labels than the chart's, or "".
func (o *Operator) EgressLabeledByValues() string {
	own := match.Labels{"app": DefaultEgressGateway, "istio": "egressgateway"}
	stated := maps.Clone(own)
	maps.Copy(stated, node.TextMap(o.Values.Get("gateways", DefaultEgressGateway, "labels")))
	if maps.Equal(own, stated) {
		return ""
	}
	hasDefault := o.Spec.Text("profile") == "demo"
	for _, entry := range node.Items(o.Spec.Get("components", "egressGateways")) {
		name, isEnabled := node.Text(entry, "name"), node.IsTrue(entry, "enabled")
		if name == DefaultEgressGateway {
			isEnabled, hasDefault = isEnabled || hasDefault && node.Get(entry, "enabled") == nil, false
		}
		if isEnabled && len(node.TextMap(node.Get(entry, "label"))) == 0 {
			return name
		}
	}
	if hasDefault {
		return DefaultEgressGateway
	}
	return ""
}

// PodLabels is Labels, with those by which the chart names the gateway and its revision.
func (g *Gateway) PodLabels() match.Labels {
	labels, isInjected := g.Labels(), g.Values.Text("injectionTemplate") != ""
	minor := cmp.Or(g.Minor(), istio.Newest)
	if !isInjected || istio.InjectedGatewayHasName.Has(minor) {
		labels[canonicalNameLabel] = g.Name
	}
	if istio.ChartsShareLabels.Has(minor) {
		labels["app.kubernetes.io/name"] = cmp.Or(labels["app.kubernetes.io/name"], DefaultGateway)
	}
	if revision := g.Operator.Revision(); !isInjected || revision != DefaultRevision {
		labels[RevisionLabel] = revision
	}
	return labels
}

// PodAnnotations returns the annotations that the files give the pods.
func (g *Gateway) PodAnnotations() *node.Node {
	return values.Merge(append(g.Values.Below("podAnnotations"), g.Component.Below("k8s", "podAnnotations")...)).Get()
}
