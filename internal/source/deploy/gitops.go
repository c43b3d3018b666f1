package deploy

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/source/build"
	"meshpatch.dev/meshpatch/internal/source/unit"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// deploymentsOf returns the directories of the tree that an Argo CD or Flux object deploys. cluster is where the object itself goes.
func (d *declarer) deploymentsOf(r *manifest.Resource, cluster string) []deployment {
	switch {
	case r.Is("argoproj.io", "Application"):
		return d.fromApplication(r.Name(), r.Peek("spec"), cluster)
	case r.Is("argoproj.io", "ApplicationSet"):
		return d.fromApplicationSet(r, cluster)
	case r.Is("kustomize.toolkit.fluxcd.io", "Kustomization"):
		return d.fromFluxKustomization(r.Peek("spec"), cluster)
	case r.Is("helm.toolkit.fluxcd.io", "HelmRelease"):
		return d.fromHelmRelease(r, cluster)
	}
	return nil
}

// directory finds a path that starts at the root of a repository. Nothing offline tells which repository a URL names,
// so a path that exists here is taken to mean this one. The root itself exists in every repository, so it counts only if it renders.
func (d *declarer) directory(path string) (dir, root string, found bool) {
	for _, root := range slices.Concat(d.Repository.Roots, d.Named) {
		dir, err := d.Repository.Find(root, strings.TrimPrefix(path, "/"))
		if info, _ := os.Stat(dir); err != nil || !isDirectory(info) {
			continue
		}
		if k, isChart := d.Layout.At(dir); dir != root || k != nil || isChart {
			return dir, root, true
		}
	}
	return "", "", false
}

// meshWords are in the files of a unit that has resources of Istio or of the Gateway API.
var meshWords = []string{"istio", "gateway.networking.k8s.io"}

// InCluster is Argo CD's name for the cluster that it runs in.
const InCluster = "in-cluster"

func sourcesOf(application *node.Node) []*node.Node {
	return append(slices.Clone(node.Items(application, "sources")), node.Get(application, "source"))
}

func (d *declarer) fromApplication(app string, spec *node.Node, cluster string) []deployment {
	destination := cmp.Or(node.Text(spec, "destination", "name"), node.Text(spec, "destination", "server"))
	if destination == "" || destination == InCluster || strings.HasPrefix(destination, "https://kubernetes.default") {
		destination = cmp.Or(cluster, InCluster)
	}
	var deployments []deployment
	for _, source := range sourcesOf(spec) {
		dir, root, found := d.directory(node.Text(source, "path"))
		if !found || node.Text(source, "path") == "" || node.Text(source, "chart") != "" {
			continue
		}
		deployments = append(deployments, deployment{
			by: app, dir: dir, cluster: destination, namespace: node.Text(spec, "destination", "namespace"),
			shallow: !node.IsTrue(source, "directory", "recurse"), asChart: node.Get(source, "helm") != nil,
			configure: func(u *unit.Unit) (err error) {
				if !u.NeedsRender() {
					return nil
				}
				if u.Spec.IsChart {
					u.Spec.Release.Name = app
				}
				for _, name := range build.ArgoSourceFiles(app) {
					u.Inputs = append(u.Inputs, filepath.Join(u.Spec.Dir, name))
				}
				// Most plugins fill in secrets. One warning for each Application of a repository would hide those that matter.
				if plugin := node.Get(source, "plugin"); plugin != nil && (d.Mentions(u, meshWords...) || strings.Contains(node.JSON(plugin), "meshpatch")) {
					u.Gap = "is rendered by the Argo CD plugin of " + app + ", and was checked as it is before that"
				}
				u.Spec, err = d.Renderer.Builder(nil).WithArgoSource(u.Spec, app, source, root)
				d.addComponents(u)
				return err
			},
		})
	}
	return deployments
}

// addComponents notes the components that an Application or a Flux object adds to a kustomization.
func (d *declarer) addComponents(u *unit.Unit) {
	for _, name := range u.Spec.Overrides.Components {
		if dir, err := d.Repository.Find(u.Spec.Dir, name); err == nil {
			if k, _ := d.Layout.At(dir); k != nil {
				u.Inputs, d.claimed[dir] = append(u.Inputs, d.KustomizationInputs(k)...), true
			}
		}
	}
}

func (d *declarer) fromFluxKustomization(spec *node.Node, cluster string) []deployment {
	dir, _, found := d.directory(cmp.Or(node.Text(spec, "path"), "."))
	if !found || node.Text(spec, "sourceRef", "kind") != "GitRepository" {
		return nil
	}
	cluster = cmp.Or(node.Text(spec, "kubeConfig", "secretRef", "name"), cluster, InCluster)
	return []deployment{{dir: dir, cluster: cluster, namespace: node.Text(spec, "targetNamespace"), configure: func(u *unit.Unit) error {
		if u.Spec.IsChart {
			return errors.New("a Flux Kustomization deploys it, and would not render the chart")
		}
		fields := node.Map()
		for _, key := range []string{"namePrefix", "nameSuffix", "patches", "images", "components"} {
			if value := node.Get(spec, key); value != nil {
				node.Set(fields, key, value)
			}
		}
		err := node.Decode(fields, &u.Spec.Overrides)
		u.Spec.Overrides.Namespace = node.Text(spec, "targetNamespace")
		if node.Get(spec, "postBuild") != nil {
			u.Variables = node.TextMap(spec, "postBuild", "substitute")
		}
		d.addComponents(u)
		return err
	}}}
}

func (d *declarer) fromHelmRelease(r *manifest.Resource, cluster string) []deployment {
	spec := r.Peek("spec")
	chart := node.Get(spec, "chart", "spec")
	dir, root, found := d.directory(node.Text(chart, "chart"))
	if !found || node.Text(chart, "sourceRef", "kind") != "GitRepository" {
		return nil
	}
	if _, isChart := d.Layout.At(dir); !isChart {
		return nil
	}
	target := node.Text(spec, "targetNamespace")
	return []deployment{{dir: dir, cluster: cmp.Or(cluster, InCluster), namespace: cmp.Or(target, r.Namespace()), asChart: true, configure: func(u *unit.Unit) error {
		release := &u.Spec.Release
		release.Name = cmp.Or(node.Text(spec, "releaseName"), strings.TrimPrefix(target+"-"+r.Name(), "-"))
		if values := node.Get(spec, "values"); !node.IsNull(values) {
			release.Values = node.JSON(values)
		}
		for _, key := range []string{"valuesFrom", "postRenderers"} {
			if len(node.Items(spec, key)) > 0 {
				u.Gap = "was checked without the " + key + " of the HelmRelease " + r.Name()
			}
		}
		for _, name := range node.Texts(chart, "valuesFiles") {
			if file, err := d.Repository.Find(root, name); err == nil {
				release.ValuesFiles = append(release.ValuesFiles, file)
			} else if !node.IsTrue(chart, "ignoreMissingValuesFiles") {
				return fmt.Errorf("the values file %w", err)
			}
		}
		return nil
	}}}
}
