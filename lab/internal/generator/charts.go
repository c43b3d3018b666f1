package generator

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"istio.io/istio/operator/pkg/helm"
	operatormanifest "istio.io/istio/operator/pkg/manifest"
	"istio.io/istio/operator/pkg/render"
	operatorvalues "istio.io/istio/operator/pkg/values"

	"meshpatch.dev/meshpatch/internal/base/crash"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/facts/istio/settings"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/source/build"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/internal/yaml/values"
)

// chartDirs leads to the charts in Istio's module whose output changes a proxy's config.
var chartDirs = map[settings.Chart]string{
	settings.Istiod: "istio-control/istio-discovery", settings.Gateway: "gateway",
	settings.Ingress: "gateways/istio-ingress", settings.Egress: "gateways/istio-egress",
}

// output is what Helm or istioctl installs for a release or a stack of IstioOperators.
type output struct {
	*mesh.Mesh
	// One of the two is set.
	chart    *install.Chart
	operator *install.Operator
}

// renderInstalls renders each declaration whose output the input lacks.
func (c *cluster) renderInstalls() {
	for _, chart := range c.mesh.Charts() {
		if chartDirs[chart.Name] == "" || chart.Release.Rendered {
			continue
		}
		rendered, err := renderRelease(chart)
		switch {
		case err == nil:
			c.outputs = append(c.outputs, &output{Mesh: rendered, chart: chart})
		case chart.Minors == istio.Only(ownMinor).Set() && isAllKnown(chart):
			at := fn.At(chart.Release.Resource, chart.Release.Node)
			if c.isDeclaredInInput(chart) {
				c.deployment.InstallFiles = append(c.deployment.InstallFiles, at.Resource)
			}
			c.refuseValues(chart.Values, at, true, "the release %s cannot be installed: %s", chart.Release.Name, oneLine(err))
			fallthrough
		default:
			c.standIn("The release %s does not render with the chart of Istio %s, so its values were read without it.", chart.Release.Name, Minor)
		}
	}
	for _, o := range c.mesh.Operators() {
		if rendered, err := renderOperator(o); err == nil {
			c.outputs = append(c.outputs, &output{Mesh: rendered, operator: o})
		} else {
			c.standIn("istioctl %s cannot render %s, so it was read without the charts.", Minor, o.Files[0])
		}
	}
}

// isDeclaredInInput goes by what a release implies, since a kustomization or a helmfile is in no input.
func (c *cluster) isDeclaredInInput(chart *install.Chart) bool {
	return slices.ContainsFunc(c.mesh.Workloads(), func(w *mesh.Workload) bool {
		r := w.Resource
		return r != nil && r.Implied() != nil && r.Implied().By == chart.Release.Resource && c.mesh.InInput(r)
	})
}

// isAllKnown is false if the deployer gives Helm other values than those at hand, or has it skip the schema.
func isAllKnown(chart *install.Chart) bool {
	text := node.JSON(statedValues(chart))
	return chart.Complete() && !chart.Release.WithoutSchema && !isSails(chart) && !placeholder.MatchString(text)
}

// isSails is true if the values pass through the Sail operator's own types, which convert some and drop others. The chart may be nil.
func isSails(chart *install.Chart) bool {
	return chart != nil && chart.Release.Deployer == install.Sail
}

func statedValues(chart *install.Chart) *node.Node {
	return node.Clone(cmp.Or(values.Merge(chart.Release.Layers).Get(), node.Map()))
}

func renderRelease(chart *install.Chart) (*mesh.Mesh, error) {
	stated := statedValues(chart)
	if chart.Minor < ownMinor {
		keepProfileKnown(stated)
		// These charts refuse the key under which some older ones kept their defaults.
		if defaults := node.Delete(stated, "defaults"); node.IsMap(defaults) {
			stated = values.Merge([]values.Layer{{Root: defaults}, {Root: stated}}).Get()
		}
	}
	roots, err := renderChart(chart.Name, chart.Release.Name, chart.Namespace, stated)
	if err == nil {
		roots, err = build.PostRender(chart.Release, roots)
	}
	if err != nil {
		return nil, err
	}
	return meshOf(roots)
}

// keepProfileKnown replaces a compatibilityVersion for which this Istio no longer has a profile.
func keepProfileKnown(parent *node.Node) {
	if minor, err := istio.ParseMinor(node.Text(parent, "compatibilityVersion")); err == nil {
		nearest, _ := nearestProfile(minor)
		node.Set(parent, "compatibilityVersion", node.String(nearest))
	}
}

func renderChart(name settings.Chart, release, namespace string, stated *node.Node) ([]*node.Node, error) {
	text := node.JSON(node.Map(node.Entry("spec", node.Map(node.Entry("values", stated)))))
	return remembered([]string{string(name), release, namespace, text}, func() ([]operatormanifest.Manifest, error) {
		spec, err := operatorvalues.MapFromJSON([]byte(text))
		if err != nil {
			return nil, err
		}
		resources, _, err := helm.Render(release, cmp.Or(namespace, "default"), chartDirs[name], spec, nil)
		return resources, err
	})
}

// renderOperator is istioctl manifest generate, which reads only files.
func renderOperator(o *install.Operator) (*mesh.Mesh, error) {
	var texts []string
	for _, r := range o.Files {
		root := node.Clone(r.Root())
		if spec := node.Get(root, "spec"); node.IsMap(spec) {
			node.Delete(spec, "installPackagePath")
			keepProfileKnown(spec)
			keepProfileKnown(node.Get(spec, "values"))
		}
		texts = append(texts, node.JSON(root))
	}
	roots, err := remembered(texts, func() (resources []operatormanifest.Manifest, err error) {
		dir, err := os.MkdirTemp("", "meshpatch-lab-")
		if err != nil {
			return nil, err
		}
		defer func() { _ = os.RemoveAll(dir) }() // it is in the temporary directory
		var paths []string
		for i, text := range texts {
			paths = append(paths, filepath.Join(dir, fmt.Sprint(i, ".yaml")))
			if err := os.WriteFile(paths[i], []byte(text), 0o600); err != nil {
				return nil, err
			}
		}
		// The base holds the CRDs, which are slow to render. Force lets the fields of older minors pass.
		sets, _, err := render.GenerateManifest(paths, []string{"components.base.enabled=false"}, true, nil, nil)
		slices.SortFunc(sets, func(a, b operatormanifest.ManifestSet) int { return cmp.Compare(a.Component, b.Component) })
		for _, set := range sets {
			resources = append(resources, set.Manifests...)
		}
		return resources, err
	})
	if err != nil {
		return nil, err
	}
	return meshOf(roots)
}

// renders keeps each result, since the parts of a cluster and the sides of a diff mostly share their install.
var renders = map[string][]*node.Node{}

func remembered(inputs []string, run func() ([]operatormanifest.Manifest, error)) ([]*node.Node, error) {
	key := strings.Join(inputs, "\n")
	if roots, found := renders[key]; found {
		return roots, nil
	}
	var roots []*node.Node
	err := crash.Guard(func() error {
		resources, err := run()
		for _, r := range resources {
			roots = append(roots, node.From(r.Object))
		}
		return err
	})
	if err == nil {
		renders[key] = roots
	}
	return roots, err
}

func meshOf(roots []*node.Node) (*mesh.Mesh, error) {
	var stream strings.Builder
	for _, root := range roots {
		stream.WriteString("---\n" + node.JSON(root) + "\n")
	}
	var set manifest.Set
	err := set.Load("the output of Istio's charts", []byte(stream.String()))
	return mesh.Of(&set), err
}

// outputOf returns nil unless an install's istiod is known only from its declaration, and that could be rendered.
func (c *cluster) outputOf(in *install.Install) *output {
	for _, o := range c.outputs {
		isOwn := o.chart != nil && o.chart == in.Chart && in.Resource.Implied() != nil ||
			o.operator != nil && slices.Contains(o.operator.Files, in.Resource)
		// The values may leave istiod to another cluster.
		if isOwn && len(o.Installs()) > 0 && len(o.Configs()) > 0 {
			return o
		}
	}
	return nil
}

// realRoot returns the chart's own output for a resource that a release only implies, or else the resource's root.
func (c *cluster) realRoot(r *manifest.Resource) *node.Node {
	if rendered, _ := c.renderedFor(r); rendered != nil {
		return rendered.Root()
	}
	return r.Root()
}

func (c *cluster) renderedFor(r *manifest.Resource) (*manifest.Resource, *output) {
	for _, o := range c.outputs {
		if r.Implied() == nil || o.chart == nil || o.chart.Release.Resource != r.Implied().By {
			continue
		}
		if found := o.Named(mesh.KindOf(r), namespaceOf(r), r.Name()); len(found) > 0 {
			return found[0], o
		}
	}
	return nil, nil
}
