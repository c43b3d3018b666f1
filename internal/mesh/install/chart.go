package install

import (
	"cmp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/facts/istio/settings"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/internal/yaml/values"
)

// Chart is a release of one of Istio's charts.
type Chart struct {
	Release *values.Release
	Name    settings.Chart
	// Namespace is the release's. If nothing states that, istiod is where its values say that it is, and others are in "".
	Namespace string
	// Version is such as "1.30.2", or "1.30" for a range that ends there. It is "" if unknown.
	Version string
	// Minors holds one minor, or those of a range without an end. It is empty if nothing is known.
	Minors istio.Set
	// Minor is the one whose defaults count: the newest that may be installed.
	Minor istio.Minor
	// Values is what the templates see: the defaults, the profiles and the release's values.
	Values *values.Values
	// all holds the releases of the repository.
	all []*values.Release
}

// Charts reads the releases that install Istio's charts. The others are all releases of the repository, which may show a mirror.
func Charts(releases, others []*values.Release) []*Chart {
	var charts []*Chart
	for _, r := range releases {
		switch name, ok := ChartOf(r, others); {
		case ok && name == settings.Ambient:
			charts = append(charts, ambientCharts(r)...)
		case ok:
			charts = append(charts, Read(r, name))
		}
	}
	for _, c := range charts {
		c.all = others
	}
	return charts
}

// Unrelated returns the repository's releases that are no part of Istio.
// A chart that depends on one of Istio's counts as a part, with its other dependencies. SharedGlobal is for those.
func (c *Chart) Unrelated() []*values.Release { return Unrelated(c.all) }

// Unrelated is Chart.Unrelated for some releases.
func Unrelated(all []*values.Release) []*values.Release {
	var related []*values.Release
	for _, r := range all {
		if _, isIstios := ChartOf(r, all); isIstios {
			related = append(related, Outermost(r))
		}
	}
	return slices.DeleteFunc(slices.Clone(all), func(r *values.Release) bool {
		own := Outermost(r)
		return slices.ContainsFunc(related, func(other *values.Release) bool { return other == own || own.Dir != "" && own.Dir == other.Dir })
	})
}

// Outermost returns the release that installs r, which is r unless that is a dependency.
func Outermost(r *values.Release) *values.Release {
	for r.Parent != nil {
		r = r.Parent
	}
	return r
}

// ambientCharts gives the dependencies of the ambient chart.
func ambientCharts(r *values.Release) []*Chart {
	umbrella := Read(r, settings.Ambient).Values
	// A merge leaves out the layers that are still empty, which is where a first value goes.
	defaults := lists.Filter(umbrella.Layers, func(l values.Layer) bool { return l.Resource == nil })
	whole := &values.Values{Layers: slices.Concat(defaults, r.Layers)}
	var charts []*Chart
	for _, name := range []settings.Chart{settings.Base, settings.Istiod, settings.CNI, settings.Ztunnel} {
		if enabled := umbrella.Get(string(name), "enabled"); name == settings.Istiod && enabled != nil && !node.IsTrue(enabled) {
			continue
		}
		own := *r
		own.Subchart, own.Layers = string(name), whole.Below(string(name))
		for _, layer := range whole.Below("global") {
			own.Layers = append(own.Layers, layer.Under("global"))
		}
		charts = append(charts, Read(&own, name))
	}
	return charts
}

// Read merges a release's values as the chart does: zzz_profile.yaml and zzy_descope_legacy.yaml among its templates.
func Read(r *values.Release, name settings.Chart) *Chart {
	v := readVersion(r.Version)
	c := &Chart{Release: r, Name: name, Version: v.text, Minors: v.minors, Minor: cmp.Or(v.minors, istio.Supported.Set()).Last()}
	stated := values.Merge(r.Layers)
	layers := []values.Layer{{Root: name.Defaults(c.Minor)}}
	for _, wrapper := range []string{"defaults", "_internal_defaults_do_not_set"} {
		if c.lifts(wrapper) {
			layers = append(layers, stated.Below(wrapper)...)
		}
	}
	var profiles []values.Layer
	if name != settings.Ambient {
		profiles = Profiles(stated, c.Minor)
	}
	layers = append(layers, profiles...)
	if name == settings.Gateway && istio.GatewayFlattensGlobal.Has(c.Minor) {
		layers = append(layers, values.Merge(slices.Concat(profiles, r.Layers)).Below("global")...)
	}
	c.Values = values.Merge(append(layers, r.Layers...))
	for _, legacy := range []string{"pilot", "cni"} {
		if c.lifts(legacy) {
			c.Values = values.Merge(slices.Concat(c.Values.Layers, c.Values.Below(legacy)))
		}
	}
	c.Namespace = r.Namespace
	if c.Namespace == "" && name == settings.Istiod {
		c.Namespace = cmp.Or(c.Values.Text("global", "istioNamespace"), DefaultNamespace)
	}
	return c
}

func (c *Chart) lifts(key string) bool { return c.Name.Lifts(key).Has(c.Minor) }

// Choice is a value that picks one of the charts' profiles. The chart fails to render if it lacks that.
type Choice struct {
	values.Setting
	// Key is the value's name, and Prefix the start of the profile's.
	Key, Prefix string
}

// Profile returns the one that is picked.
func (c Choice) Profile() settings.Profile { return settings.Profile(c.Prefix + node.Text(c.Node)) }

// Choices returns those that the charts of a minor read, the weakest first.
func Choices(stated *values.Values, minor istio.Minor) []Choice {
	profile, platform := stated.Setting("profile"), stated.Setting("global", "platform")
	if istio.GlobalPicksProfile.Has(minor) && node.Text(profile.Node) == "" {
		profile = cmp.Or(stated.Setting("global", "profile"), profile)
	}
	if istio.GlobalPicksProfile.Has(minor) && stated.Text("platform") != "" {
		platform = stated.Setting("platform")
	}
	all := []Choice{
		{profile, "profile", ""},
		{stated.Setting("compatibilityVersion"), "compatibilityVersion", settings.CompatibilityPrefix},
		{platform, "platform", settings.PlatformPrefix},
	}
	return lists.Filter(all, func(c Choice) bool {
		isOfKind := func(name string) bool { return strings.HasPrefix(name, c.Prefix) }
		return c.Node != nil && slices.ContainsFunc(settings.Profiles(istio.Only(minor).Set()), isOfKind)
	})
}

// ProfileName returns what the charts of a minor take for the value profile, or "".
func ProfileName(stated *values.Values, minor istio.Minor) string {
	return node.Text(lists.First(Choices(stated, minor), func(c Choice) bool { return c.Prefix == "" }).Node)
}

// Profiles returns those that the user's values pick on a minor, the weakest first.
func Profiles(stated *values.Values, minor istio.Minor) []values.Layer {
	var layers []values.Layer
	for _, choice := range Choices(stated, minor) {
		if p := choice.Profile(); p.Minors().Has(minor) {
			layers = append(layers, values.Layer{Root: p.Values(minor)})
		}
	}
	return layers
}

// Pilot returns the keys of one of istiod's own values, which older charts keep under pilot.
func (c *Chart) Pilot(keys ...string) []string {
	if c.lifts("pilot") {
		return keys
	}
	return append([]string{"pilot"}, keys...)
}

// Revision is never empty.
func (c *Chart) Revision() string { return cmp.Or(c.Values.Text("revision"), DefaultRevision) }

// Origin returns the place that declares the release.
func (c *Chart) Origin() manifest.Origin {
	r := c.Release
	if r.Node == nil || r.Resource.Kind() == "HelmRelease" {
		return r.Resource.Home()
	}
	// What was filled into a template is a copy, which shares the fields that stayed as they are.
	at := lists.First(slices.Concat([]*node.Node{r.Node, node.Get(r.Node, "name")}, r.Node.Content), func(n *node.Node) bool {
		_, found := r.Resource.Locate(n)
		return found
	})
	return values.Setting{Layer: values.Layer{Resource: r.Resource}, Node: cmp.Or(at, r.Node)}.Origin()
}

// Renders reports whether a resource is in the output of this chart, which is at hand. It goes by the labels that the charts set.
func (c *Chart) Renders(r *manifest.Resource) bool {
	labels := node.TextMap(r.Root(), "metadata", "labels")
	isNamed := strings.HasPrefix(labels["helm.sh/chart"], cmp.Or(c.Release.Alias, c.Release.Chart)+"-1.")
	return c.Release.Rendered && (isNamed || labels["release"] == c.Release.Name && labels[RevisionLabel] != "")
}

// IsRange reports whether the deployer picks the version from a range.
func (c *Chart) IsRange() bool { return c.Minors != 0 && strings.Count(c.Version, ".") < 2 }

// Complete reports whether all of the release's values and patches are known.
func (c *Chart) Complete() bool { return len(c.Release.Missing) == 0 }

// ShowsRevisions is Complete, and false if a template or a variable stands for the revision or a tag.
func (c *Chart) ShowsRevisions() bool {
	return c.Complete() && !strings.ContainsAny(c.Revision()+strings.Join(node.Texts(c.Values.Get("revisionTags")), ""), "${")
}

// Describe adds to an install what only the release of its chart shows.
func (c *Chart) Describe(in *Install) {
	// The in-cluster operator installs its own version, unless the IstioOperator names another.
	if c.Name == settings.Operator && !in.Rendered() && c.Revision() == in.Revision {
		in.Version = cmp.Or(in.Version, istio.VersionIn(c.Values.Text("tag")), c.Version)
	}
	inNamespace := in.Namespace == c.Namespace || in.Namespace == c.Release.Namespace
	if c.Name != settings.Istiod || !inNamespace || c.Revision() != in.Revision || in.Values != nil {
		return
	}
	in.Chart, in.Values, in.Version = c, c.Values, cmp.Or(in.Version, c.Version)
	in.Profile = ProfileName(c.Values, c.Minor)
	if in.Resource.Implied() != nil {
		in.Flags = values.Merge(slices.Concat(in.Flags.Layers, c.Values.Below(c.Pilot("env")...)))
	}
}

// Skew is by how many minors a chart may differ from istiod.
type Skew struct {
	Behind, Ahead istio.Minor
	// Shared is true of a chart that serves every revision.
	Shared bool
	Harm   string
}

// Admits reports whether a chart of one minor may run with an istiod of another.
func (s Skew) Admits(own, istiod istio.Minor) bool {
	return own+s.Behind >= istiod && own <= istiod+s.Ahead
}

const untested = "Istio does not support this pair"

// Skews follows istio.io/latest/docs/releases/supported-releases, by which a proxy may be one minor behind istiod and never ahead,
// and istio.io/latest/docs/setup/additional-setup/cni, by which the node agent may be one minor off.
// The gateway chart holds no proxy, since its image is injected.
var Skews = map[settings.Chart]Skew{
	settings.Base:    {Ahead: istio.Newest, Shared: true, Harm: "the API server drops the fields and refuses the kinds that the older CRDs lack"},
	settings.CNI:     {Behind: 1, Ahead: 1, Harm: untested},
	settings.Ztunnel: {Behind: 1, Harm: untested},
	settings.Ingress: {Behind: 1, Harm: untested},
	settings.Egress:  {Behind: 1, Harm: untested},
	settings.Gateway: {Behind: 1, Ahead: 1, Harm: "the gateway's manifests are not those that this istiod's injector was tested with"},
}

// SecretValues returns the texts that Secrets give to the charts.
func SecretValues(charts []*Chart) []string {
	var texts []string
	for _, c := range charts {
		for _, layer := range c.Release.Layers {
			if layer.Resource != nil && layer.Resource.Is("", "Secret") {
				texts = append(texts, node.Scalars(layer.Root)...)
			}
		}
	}
	return texts
}
