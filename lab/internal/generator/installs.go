package generator

import (
	"cmp"
	"io/fs"
	"maps"
	"slices"

	meshconfig "istio.io/api/mesh/v1alpha1"
	"istio.io/istio/manifests"
	istiomesh "istio.io/istio/pkg/config/mesh"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/facts/istio/settings"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/workload"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/lab/internal/finding"
)

var ownMinor = istio.MinorIn(Minor)

// readInstalls makes an istiod for each revision, or one of a default install.
func (c *cluster) readInstalls() {
	c.renderInstalls()
	installs := c.mesh.Installs()
	if len(installs) == 0 {
		installs = []*install.Install{{Revision: install.DefaultRevision, RootNamespace: c.mesh.RootNamespaces()[0]}}
	}
	for _, in := range installs {
		if c.istiodNamed(in.Revision) == nil {
			c.istiods = append(c.istiods, c.readInstall(in))
		}
	}
	_, hasUnnamed := c.mesh.ExtensionProvider("")
	c.deployment.ShowsProviders = hasUnnamed == match.No && c.deployment.BadMeshConfig == nil && !c.hasUnfilledConfig()
}

func (c *cluster) istiodNamed(revision string) *istiod {
	return lists.First(c.istiods, func(d *istiod) bool { return revision != "" && slices.Contains(d.names, revision) })
}

// istiodOf falls back on the default revision, and then on the first.
func (c *cluster) istiodOf(w *mesh.Workload) *istiod {
	return cmp.Or(c.istiodNamed(c.revisionOf(w)), c.istiodNamed(install.DefaultRevision), c.istiods[0])
}

func (c *cluster) readInstall(in *install.Install) *istiod {
	d := &istiod{install: in, output: c.outputOf(in), version: c.versionOf(in)}
	d.names = append([]string{in.Revision}, c.mesh.TagsOf(in.Revision)...)
	d.flags = c.compatibilityFlags(d.version)
	maps.Copy(d.flags, node.TextMap(in.Flags.Get()))
	var at fn.Place
	var text string
	complete := false
	for _, config := range c.mesh.Configs() {
		if config.Revision == in.Revision {
			at, text, complete = fn.At(config.Resource, config.Source), cmp.Or(node.Text(config.Source), node.JSON(config.Get())), config.Source != nil
			break
		}
	}
	shown := c.mesh
	if d.output != nil {
		shown = d.output.Mesh
		at, text, complete = cmp.Or(at, fn.At(in.Resource, nil)), node.Text(shown.Configs()[0].Source), true
		maps.Copy(d.flags, node.TextMap(shown.Installs()[0].Flags.Get()))
	}
	if found := shown.Named(mesh.ConfigMap, in.Namespace, install.Revisioned(injectorConfigMap, in.Revision)); len(found) > 0 {
		d.injectorConfig = found[0]
	}
	if slices.ContainsFunc(c.mesh.Workloads(), func(w *mesh.Workload) bool { return w.Proxy == workload.Waypoint }) {
		// With the flag, the rest can be judged. The chart's envVarFrom may set it too.
		d.lacksAmbient = d.output != nil && d.flags[ambientFlag] == "" && (in.Chart == nil || in.Chart.Complete()) &&
			len(node.Items(in.Values.Get("envVarFrom"))) == 0
		d.flags[ambientFlag] = cmp.Or(d.flags[ambientFlag], "true")
	}
	if at.Resource == nil {
		c.standIn("The input has no mesh config, so that of a default install is assumed.")
	}
	apply := func(text string) (err error) {
		defaults := istiomesh.DefaultMeshConfig()
		defaults.RootNamespace = in.RootNamespace
		if !complete {
			// Istio's chart writes this into the ConfigMap. It puts istio.stats into the chain.
			defaults.DefaultProviders = &meshconfig.MeshConfig_DefaultProviders{Metrics: []string{"prometheus"}}
		}
		d.meshConfig, err = istiomesh.ApplyMeshConfig(c.inOwnDomain(text), defaults)
		return err
	}
	d.meshConfigAt = at
	err := apply(text)
	if err != nil && placeholder.MatchString(text) {
		// A placeholder may also keep the text from parsing.
		root, _ := manifest.ParseText(text)
		read := func(root *node.Node) error { return apply(node.JSON(root)) }
		err, d.hasUnfilledConfig = read(readable(cmp.Or(root, node.Map()), read)), true
		c.standIn("The mesh config of revision %s is read without the settings that are still to be filled in.", in.Revision)
	}
	if err != nil {
		d.meshConfig = istiomesh.DefaultMeshConfig()
		c.deployment.BadMeshConfig = finding.New(finding.ResourceRejected, at, "Istio %s rejects the mesh config: %s", Minor, oneLine(err))
	}
	// Older charts pick the root namespace in another way.
	if err == nil && d.output != nil && in.Chart != nil && in.Chart.Minor < ownMinor {
		d.meshConfig.RootNamespace = in.RootNamespace
	}
	c.settleDiscovery(d)
	return d
}

// settleDiscovery turns the discoverySelectors into the namespaces that they are known to leave out,
// since those that the input lacks would otherwise be left out too.
func (c *cluster) settleDiscovery(d *istiod) {
	selectors := d.meshConfig.GetDiscoverySelectors()
	for _, r := range c.mesh.List(mesh.NamespaceKind) {
		picks := func(selector *meshconfig.LabelSelector) bool {
			return c.mesh.Namespace(r.Name()).SelectedBy(node.From(selector), r.Name()).Possible()
		}
		if len(selectors) > 0 && !r.Partial() && !slices.ContainsFunc(selectors, picks) {
			d.undiscovered = append(d.undiscovered, r.Name())
		}
	}
	d.meshConfig.DiscoverySelectors = nil
	if d.undiscovered != nil {
		d.meshConfig.DiscoverySelectors = []*meshconfig.LabelSelector{{MatchExpressions: []*meshconfig.LabelSelectorRequirement{
			{Key: corev1.LabelMetadataName, Operator: string(metav1.LabelSelectorOpNotIn), Values: d.undiscovered},
		}}}
		c.standIn("The discoverySelectors of revision %s leave out these namespaces: %s.", d.names[0], finding.Some(d.undiscovered))
	}
}

// versionOf is that of the install, unless the user asks about another. Of a range it takes the lab's own minor, or else the last.
func (c *cluster) versionOf(in *install.Install) string {
	minors, known := c.mesh.Minors()
	own, err := istio.ParseMinor(in.Version)
	switch {
	case !known:
		return in.Version
	case err == nil && minors.Has(own) && (len(c.mesh.Installs()) > 1 || minors.First() == minors.Last()):
		return in.Version
	case minors.Has(ownMinor):
		return Minor
	}
	return minors.Last().String()
}

// compatibilityFlags makes this Istio behave as an older one, as far as Istio's own profiles do.
func (c *cluster) compatibilityFlags(version string) map[string]string {
	flags := map[string]string{}
	minor := istio.MinorIn(version)
	if minor == 0 || minor == ownMinor {
		return flags
	}
	c.deployment.OtherMinor = minor.String()
	nearest, text := nearestProfile(minor)
	c.deployment.Distant = c.deployment.Distant || nearest != minor.String()
	if nearest == "" {
		c.standIn("The input is for Istio %s, but this is what Istio %s makes of it.", minor, Minor)
		return flags
	}
	profile, _ := manifest.ParseText(text) // it is Istio's own
	maps.Copy(flags, node.TextMap(profile, "pilot", "env"))
	c.standIn("The input is for Istio %s, but this is what Istio %s makes of it with its compatibility profile for %s.", minor, Minor, nearest)
	return flags
}

// nearestProfile returns the compatibility profile of an older minor or, if that has been dropped, the oldest one.
func nearestProfile(minor istio.Minor) (version, text string) {
	for ; minor < ownMinor; minor++ {
		name := "charts/" + chartDirs[settings.Istiod] + "/files/profile-" + settings.CompatibilityPrefix + minor.String() + ".yaml"
		if data, err := fs.ReadFile(manifests.FS, name); err == nil {
			return minor.String(), string(data)
		}
	}
	return "", ""
}

// showsAllValues is false for IstioOperators, since istioctl may be given more of them.
func (d *istiod) showsAllValues() bool {
	if d.install.Chart != nil {
		return d.install.Chart.Complete()
	}
	return d.output == nil
}
