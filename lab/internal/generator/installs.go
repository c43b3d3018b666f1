package generator

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	meshconfig "istio.io/api/mesh/v1alpha1"
	"istio.io/istio/manifests"
	"istio.io/istio/operator/pkg/helm"
	operatorvalues "istio.io/istio/operator/pkg/values"
	istiomesh "istio.io/istio/pkg/config/mesh"

	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/internal/yaml/values"
	"meshpatch.dev/meshpatch/lab/internal/finding"
)

const istiodChart = "istio-control/istio-discovery"

// readInstalls makes an istiod for each revision, or one of a default install.
func (c *cluster) readInstalls() {
	installs := c.mesh.Installs()
	if len(installs) == 0 {
		installs = []*install.Install{{Revision: install.DefaultRevision, RootNamespace: c.mesh.RootNamespaces()[0]}}
	}
	for _, in := range installs {
		if c.istiodNamed(in.Revision) == nil {
			c.istiods = append(c.istiods, c.readInstall(in))
		}
	}
}

func (c *cluster) istiodNamed(revision string) *istiod {
	if i := slices.IndexFunc(c.istiods, func(d *istiod) bool { return revision != "" && slices.Contains(d.names, revision) }); i >= 0 {
		return c.istiods[i]
	}
	return nil
}

// istiodOf falls back on the default revision, and then on the first.
func (c *cluster) istiodOf(w *mesh.Workload) *istiod {
	return cmp.Or(c.istiodNamed(c.revisionOf(w)), c.istiodNamed(install.DefaultRevision), c.istiods[0])
}

func (c *cluster) readInstall(in *install.Install) *istiod {
	d := &istiod{names: append([]string{in.Revision}, c.mesh.TagsOf(in.Revision)...), version: c.versionOf(in)}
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
	if rendered, err := renderChart(in); err != nil {
		c.standIn("The values of revision %s do not fit istiod's chart of Istio %s, so they were read without it.", in.Revision, Minor)
	} else if rendered != nil {
		at, text, complete = cmp.Or(at, fn.At(in.Resource, nil)), rendered.meshConfig, true
		maps.Copy(d.flags, rendered.flags)
	}
	if at.Resource == nil {
		c.standIn("The input has no mesh config, so that of a default install is assumed.")
	}
	defaults := istiomesh.DefaultMeshConfig()
	defaults.RootNamespace = in.RootNamespace
	if !complete {
		// Istio's chart writes this into the ConfigMap. It puts istio.stats into the chain.
		defaults.DefaultProviders = &meshconfig.MeshConfig_DefaultProviders{Metrics: []string{"prometheus"}}
	}
	var err error
	if d.meshConfig, err = istiomesh.ApplyMeshConfig(text, defaults); err != nil {
		d.meshConfig = istiomesh.DefaultMeshConfig()
		c.deployment.BadMeshConfig = finding.New(finding.ResourceRejected, at, "Istio %s rejects the mesh config: %s", Minor, oneLine(err))
	}
	return d
}

// versionOf is that of the install, unless the user asks about another. Of a range it takes the lab's own minor, or else the last.
func (c *cluster) versionOf(in *install.Install) string {
	minors, known := c.mesh.Minors()
	own, err := istio.ParseMinor(in.Version)
	lab, _ := istio.ParseMinor(Minor) // it is a constant
	switch {
	case !known:
		return in.Version
	case err == nil && minors.Has(own) && (len(c.mesh.Installs()) > 1 || minors.First() == minors.Last()):
		return in.Version
	case minors.Has(lab):
		return Minor
	}
	return minors.Last().String()
}

// compatibilityFlags makes this Istio behave as an older one, as far as Istio's own profile for that minor does.
func (c *cluster) compatibilityFlags(version string) map[string]string {
	flags := map[string]string{}
	parts := strings.SplitN(version, ".", 3)
	if len(parts) < 2 || parts[0]+"."+parts[1] == Minor {
		return flags
	}
	minor := parts[0] + "." + parts[1]
	c.deployment.OtherMinor = minor
	text, err := fs.ReadFile(manifests.FS, "charts/"+istiodChart+"/files/profile-compatibility-version-"+minor+".yaml")
	if err != nil {
		c.deployment.Distant = true
		c.standIn("The input is for Istio %s, but this is what Istio %s makes of it.", minor, Minor)
		return flags
	}
	profile, _ := manifest.ParseText(string(text)) // it is Istio's own
	maps.Copy(flags, node.TextMap(profile, "pilot", "env"))
	c.standIn("The input is for Istio %s, but this is what Istio %s makes of it with its compatibility profile for %[1]s.", minor, Minor)
	return flags
}

type renderedChart struct {
	meshConfig string
	flags      map[string]string
}

// renderChart gives a release's values to istiod's chart in Istio's module. It returns nil for any other install.
func renderChart(in *install.Install) (*renderedChart, error) {
	if in.Chart == nil || in.Resource.Implied() == nil {
		return nil, nil //nolint:nilnil // Nothing is to be rendered.
	}
	root := node.Map(node.Entry("values", cmp.Or(values.Merge(in.Chart.Release.Layers).Get(), node.Map())))
	operator, err := operatorvalues.MapFromJSON([]byte(node.JSON(node.Map(node.Entry("spec", root)))))
	if err != nil {
		return nil, err
	}
	resources, _, err := helm.Render("istiod", cmp.Or(in.Namespace, install.DefaultNamespace), istiodChart, operator, nil)
	if err != nil {
		return nil, err
	}
	var stream strings.Builder
	for _, r := range resources {
		fmt.Fprintf(&stream, "---\n%s\n", r.Content)
	}
	var set manifest.Set
	if err := set.Load("istiod", []byte(stream.String())); err != nil {
		return nil, err
	}
	output := mesh.Of(&set)
	installs, configs := output.Installs(), output.Configs()
	if len(installs) == 0 || len(configs) == 0 {
		return nil, nil //nolint:nilnil // The values leave istiod to another cluster.
	}
	return &renderedChart{node.Text(configs[0].Source), node.TextMap(installs[0].Flags.Get())}, nil
}
