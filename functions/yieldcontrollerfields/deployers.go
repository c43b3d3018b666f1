package yieldcontrollerfields

import (
	"cmp"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/internal/yaml/values"
)

const helmRelease = "HelmRelease"

var deployerKinds = []mesh.Kind{
	{Group: "argoproj.io", Name: "Application"}, {Group: "argoproj.io", Name: "ApplicationSet"},
	{Group: "kustomize.toolkit.fluxcd.io", Name: "Kustomization"}, {Group: "helm.toolkit.fluxcd.io", Name: helmRelease},
}

// deployer is an Argo CD or Flux object that applies manifests, and can hold ignore rules.
type deployer struct {
	*manifest.Resource
	applier string
	// spec holds the ignore rules.
	spec *node.Node
	// argoRules and fluxRules are those that it had before any edit.
	argoRules argoRules
	fluxRules fluxRules
	// heals means that it reverts a change on the cluster without waiting for a commit.
	heals bool
	// paths are its directories in Git, namespace is where it deploys, and releases are the names that its resources may be labelled with.
	paths, releases []string
	namespace       string
	// onlyCharts means that it deploys nothing but charts, so that outside its paths only what looks rendered by Helm can be its own.
	onlyCharts bool
}

func readDeployer(r *manifest.Resource) *deployer {
	spec := node.Get(r.Root(), "spec")
	d := &deployer{Resource: r, applier: flux, spec: spec, releases: []string{r.Name()}}
	switch r.Kind() {
	case "Kustomization":
		d.heals, d.paths, d.namespace = !node.IsTrue(spec, "suspend"), []string{node.Text(spec, "path")}, node.Text(spec, "targetNamespace")
	case helmRelease:
		d.spec, d.onlyCharts = node.Get(spec, "driftDetection"), true
		if chart := node.Get(spec, "chart", "spec"); node.Text(chart, "sourceRef", "kind") != "HelmRepository" {
			d.paths = []string{node.Text(chart, "chart")}
		}
		d.heals = node.Text(d.spec, "mode") == "enabled" && !node.IsTrue(spec, "suspend")
		d.namespace, d.releases = cmp.Or(node.Text(spec, "targetNamespace"), r.Namespace()), append(d.releases, node.Text(spec, "releaseName"))
	default:
		if d.applier = argoCD; r.Kind() == "ApplicationSet" {
			d.spec = node.Get(spec, "template", "spec")
		}
		automated := node.Get(d.spec, "syncPolicy", "automated")
		d.heals, d.namespace = node.IsTrue(automated, "selfHeal") && node.Text(automated, "enabled") != "false", node.Text(d.spec, "destination", "namespace")
		for _, source := range values.ArgoSources(d.spec) {
			d.onlyCharts = d.onlyCharts || node.Text(source, "chart") != ""
			d.releases = append(d.releases, node.Text(source, "helm", "releaseName"))
			if directory := node.Text(source, "path"); directory != "" {
				d.paths = append(d.paths, directory)
			}
		}
		d.onlyCharts = d.onlyCharts && d.paths == nil
	}
	d.argoRules, d.fluxRules = argoRules{}, fluxRules{}
	d.argoRules.add(node.Items(d.spec, "ignoreDifferences")...)
	d.fluxRules.add(node.Items(d.spec, "ignore")...)
	return d
}

func (d *deployer) isHelmRelease() bool { return d.Kind() == helmRelease }

// hasIgnoreRules is false of a HelmRelease that corrects no drift, which is plain Helm.
func (d *deployer) hasIgnoreRules() bool { return d.heals || !d.isHelmRelease() }

func (d *deployer) hasOption(option string) bool {
	return slices.Contains(node.Texts(d.spec, "syncPolicy", "syncOptions"), option)
}

// deployers holds those of the input and of the cluster, by what ties a resource to them.
type deployers struct {
	// all leaves out those without ignore rules, which only a path or a release leads to.
	all                            []*deployer
	byPath, byRelease, byNamespace map[string][]*deployer
	known                          map[*manifest.Resource][]*deployer
}

func findDeployers(pass *fn.Pass) *deployers {
	found := &deployers{
		byPath: map[string][]*deployer{}, byRelease: map[string][]*deployer{}, byNamespace: map[string][]*deployer{},
		known: map[*manifest.Resource][]*deployer{},
	}
	add := func(index map[string][]*deployer, key string, d *deployer) {
		if key != "" && key != "." {
			index[key] = lists.AppendNew(index[key], d)
		}
	}
	for _, r := range pass.Mesh.Select(deployerKinds...) {
		d := readDeployer(r)
		for _, directory := range d.paths {
			add(found.byPath, strings.TrimPrefix(path.Clean(directory), "/"), d)
		}
		for _, release := range d.releases {
			add(found.byRelease, release, d)
		}
		if d.hasIgnoreRules() {
			found.all = append(found.all, d)
			add(found.byNamespace, d.namespace, d)
		}
	}
	return found
}

// of returns those that may deploy r, by the best sign there is: its directory, its release, its namespace, or that there is only one.
func (x *deployers) of(r *manifest.Resource) []*deployer {
	found, settled := x.known[r]
	if settled || len(x.all)+len(x.byRelease) == 0 {
		return found
	}
	labels := r.Labels()
	signs := [][]*deployer{
		x.ofDirectory(path.Dir(filepath.ToSlash(r.Path()))), x.byRelease[cmp.Or(labels["app.kubernetes.io/instance"], labels["release"])],
		x.byNamespace[servedNamespace(r)],
	}
	if r.Implied() != nil {
		// The best sign of all is to be the declaration of the release that implies r.
		by := r.Implied().By.Identity()
		signs = slices.Insert(signs, 0, lists.Filter(x.byRelease[by.Name], func(d *deployer) bool { return d.Identity() == by }))
	}
	if len(x.all) == 1 {
		signs = append(signs, x.all)
	}
	fromChart := labels["release"] != "" || labels["helm.sh/chart"] != "" || labels["app.kubernetes.io/managed-by"] == "Helm" || slices.Contains(webhookKinds, r.Kind())
	for i, sign := range signs {
		found = slices.DeleteFunc(slices.Clone(sign), func(d *deployer) bool { return i > 0 && d.onlyCharts && !fromChart })
		if len(found) > 0 {
			break
		}
	}
	x.known[r] = found
	return found
}

// ofDirectory finds the deepest path in Git that the directory lies in. The input's paths may start above the repository.
func (x *deployers) ofDirectory(directory string) []*deployer {
	parts := strings.Split(directory, "/")
	for end := len(parts); end > 0; end-- {
		for start := range end {
			if found := x.byPath[strings.Join(parts[start:end], "/")]; found != nil {
				return found
			}
		}
	}
	return nil
}

// servedNamespace is that of r or, for a webhook configuration, that of its Service.
func servedNamespace(r *manifest.Resource) string {
	if slices.Contains(webhookKinds, r.Kind()) {
		for _, hook := range node.Items(r.Root(), "webhooks") {
			return node.Text(hook, "clientConfig", "service", "namespace")
		}
	}
	return r.Namespace()
}

// every reports whether there are deployers, and all of them pass the test.
func every(list []*deployer, test func(*deployer) bool) bool {
	return len(list) > 0 && lists.All(list, test)
}
