package install

import (
	"cmp"
	"slices"

	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/facts/istio/settings"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/internal/yaml/values"
)

// Operator is the IstioOperators, or IstioControlPlanes, that istioctl takes as overlays of one another.
type Operator struct {
	// Files holds the weakest first.
	Files []*manifest.Resource
	// Spec is their merged spec, and Values the values that istioctl gives the charts. Neither holds the profile's.
	Spec, Values *values.Values
	// Version is "" unless a tag states it.
	Version string
}

// Operators stacks the set's IstioOperators in input order. They are input for istioctl, so they count even as local config.
func Operators(set *manifest.Set) []*Operator {
	var operators []*Operator
	for _, r := range set.All() {
		if !r.Is("install.istio.io", "IstioOperator") && !r.Is("install.istio.io", "IstioControlPlane") {
			continue
		}
		own := stack([]*manifest.Resource{r})
		if i := slices.IndexFunc(operators, own.overlays); i >= 0 {
			operators[i] = stack(append(operators[i].Files, r))
		} else {
			operators = append(operators, own)
		}
	}
	return operators
}

// overlays guesses whether istioctl is given both at once, which no file says.
func (o *Operator) overlays(base *Operator) bool {
	differ := func(a, b string) bool { return a != "" && b != "" && a != b }
	switch {
	case o.Files[0].Kind() != base.Files[0].Kind() || differ(o.Values.Text("revision"), base.Values.Text("revision")):
		return false
	case o.Revision() != base.Revision() && (differ(o.name(), base.name()) || differ(o.Version, base.Version)):
		return false
	default:
		// Gateways are installed by themselves, under a name of their own and a profile without istiod.
		return o.name() == base.name() || o.profileHasIstiod() && base.profileHasIstiod()
	}
}

func (o *Operator) name() (name string) {
	for _, r := range o.Files {
		name = cmp.Or(r.Name(), name)
	}
	return name
}

// asValues lists the fields of a spec that istioctl turns into values: translateIstioOperatorToHelm and
// applyComponentValuesToHelmValues in istio/istio's operator/pkg/render/manifest.go.
var asValues = []struct{ field, value []string }{
	{[]string{"hub"}, []string{"global", "hub"}},
	{[]string{"tag"}, []string{"global", "tag"}},
	{[]string{"revision"}, []string{"revision"}},
	{[]string{"meshConfig"}, []string{"meshConfig"}},
	{[]string{"compatibilityVersion"}, []string{"compatibilityVersion"}},
	{[]string{"components", "pilot", "tag"}, []string{"pilot", "tag"}},
}

func stack(files []*manifest.Resource) *Operator {
	var specs, translated, stated []values.Layer
	for _, r := range files {
		spec := values.Layer{Resource: r, Root: node.Get(r.Root(), "spec")}
		specs = append(specs, spec)
		stated = append(stated, spec.Below("values"))
		for _, as := range asValues {
			if field := spec.Below(as.field...); field.Root != nil {
				translated = append(translated, field.Under(as.value...))
			}
		}
	}
	o := &Operator{Files: files, Spec: values.Merge(specs), Values: values.Merge(append(translated, stated...))}
	_, imageTag := istio.SplitImage(o.Values.Text("pilot", "image"))
	o.Version = istio.VersionIn(cmp.Or(imageTag, o.Values.Text("pilot", "tag"), o.Values.Text("global", "tag")))
	return o
}

// Revision is never empty.
func (o *Operator) Revision() string { return cmp.Or(o.Values.Text("revision"), DefaultRevision) }

func (o *Operator) last() *manifest.Resource { return o.Files[len(o.Files)-1] }

func (o *Operator) profileHasIstiod() bool {
	return !slices.Contains([]string{"empty", "remote", "external"}, o.Spec.Text("profile"))
}

// InstallsIstiod is false for the files of a gateway or a remote cluster.
func (o *Operator) InstallsIstiod() bool {
	if enabled := o.Spec.Get("components", "pilot", "enabled"); enabled != nil {
		return node.IsTrue(enabled)
	}
	return o.profileHasIstiod()
}

func (o *Operator) install() *Install {
	istioNamespace := cmp.Or(o.Values.Text("global", "istioNamespace"), o.Spec.Text("namespace"), o.Spec.Text("defaultNamespace"))
	env := o.Values.Below("pilot", "env")
	for _, variable := range node.Items(o.Spec.Get("components", "pilot", "k8s", "env")) {
		setting := o.Spec.SettingOf(variable)
		env = append(env, values.Layer{Resource: setting.Resource, Root: node.Get(setting.Node, "value")}.Under(node.Text(variable, "name")))
	}
	return &Install{
		Resource:      cmp.Or(o.Values.Setting("global", "tag").Resource, o.last()),
		Namespace:     cmp.Or(o.Spec.Text("components", "pilot", "namespace"), istioNamespace, DefaultNamespace),
		Revision:      o.Revision(),
		Version:       o.Version,
		RootNamespace: cmp.Or(o.Values.Text("meshConfig", "rootNamespace"), istioNamespace),
		Domain:        o.Values.Text("global", "proxy", "clusterDomain"),
		Profile:       cmp.Or(o.Values.Text("profile"), o.Spec.Text("profile")),
		Values:        o.Values,
		Flags:         values.Merge(env),
	}
}

// Config returns the mesh config that the files state, over that of their profile.
func (o *Operator) Config() *Config {
	var namedLists []string
	minor := cmp.Or(min(istio.MinorIn(o.Version), istio.Newest), istio.Newest)
	if istio.OverlaysMergeByName.Has(minor) {
		namedLists = []string{"extensionProviders"}
	}
	profile := settings.OperatorProfile(o.Spec.Text("profile")).Spec(minor)
	ofCharts := settings.Profile(cmp.Or(o.Values.Text("profile"), node.Text(profile, "values", "profile"))).Values(minor)
	stated := values.Merge(o.Values.Below("meshConfig"), namedLists...)
	layers := []values.Layer{{Root: node.Get(profile, "meshConfig")}}
	// The charts replace their profile's list with the one that istioctl gives them.
	if defaults := node.Get(ofCharts, "meshConfig"); defaults != nil {
		if stated.Get("extensionProviders") != nil {
			node.Delete(defaults, "extensionProviders")
		}
		layers = append(layers, values.Layer{Root: defaults})
	}
	return &Config{Values: values.Merge(append(layers, stated.Layers...), namedLists...), Resource: o.last(), Revision: o.Revision()}
}
