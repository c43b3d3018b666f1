package deploy

import (
	"bytes"
	"cmp"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/source/build"
	"meshpatch.dev/meshpatch/internal/source/release"
	"meshpatch.dev/meshpatch/internal/source/unit"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/internal/yaml/secret"
	"meshpatch.dev/meshpatch/internal/yaml/values"
)

// InCluster is Argo CD's name for the cluster that it runs in.
const InCluster = "in-cluster"

// SkipMarker makes Argo CD leave a file of a plain directory out.
const SkipMarker = "+argocd:skip-file-rendering"

// fromApplications declares what an Application or an ApplicationSet deploys.
func (d *declarer) fromApplications(from origin, r *manifest.Resource) {
	reader := d.reader(from)
	apps, err := reader.Applications(r)
	var unknown string
	var clusters []string
	if err != nil {
		unknown = secret.HideInput(err.Error())
	}
	for _, app := range apps {
		for i, source := range reader.Sources(app) {
			if app.Unknown != "" && node.Text(source.Declared, "chart") == "" {
				unknown = cmp.Or(unknown, "the repository does not tell "+app.Unknown)
				clusters = lists.AppendNew(clusters, destinationOf(from, app))
			} else {
				d.fromSource(from, source, i)
			}
		}
	}
	if unknown == "" {
		return
	}
	each := deployment{origin: from, deployer: r, by: r.Name(), cluster: cmp.Or(from.cluster, InCluster)}
	isPlaced := err == nil && len(clusters) == 1 && clusters[0] != ""
	if isPlaced {
		each.cluster = clusters[0]
	}
	text := "what the ApplicationSet " + r.Name() + " generates (" + unknown + ")"
	u := d.addAbsent(each, build.Missing{Kind: build.MissingSetting, Text: text})
	u.Unfollowed, u.AnyCluster, u.Revision = true, !isPlaced, node.JSON(r.Peek("spec"))
	if changesLocalSource(r.Peek("spec", "template", "spec")) {
		d.Strays[r.Home().Path] = manifest.Source{
			Unrendered: "holds the ApplicationSet " + r.Name() + ", whose values and patches were not applied: " + unknown,
			Remedy:     "list what it deploys in .meshpatch.yaml, and leave this file out with --exclude",
		}
	}
}

// changesLocalSource reports whether an Application makes of a directory something other than its inferred unit.
func changesLocalSource(spec *node.Node) bool {
	return slices.ContainsFunc(values.ArgoSources(spec), func(source *node.Node) bool {
		return node.Text(source, "path") != "" && cmp.Or(node.Get(source, "helm"), node.Get(source, "kustomize")) != nil
	})
}

// destinationOf returns the cluster of an Application, or "" if that is unknown.
func destinationOf(from origin, app release.Application) string {
	cluster := cmp.Or(node.Text(app.Spec, "destination", "name"), node.Text(app.Spec, "destination", "server"))
	if cluster == InCluster || strings.HasPrefix(cluster, "https://kubernetes.default") {
		return cmp.Or(from.cluster, InCluster)
	}
	return cluster
}

func (d *declarer) fromSource(from origin, source release.Source, index int) {
	app := source.App
	each := deployment{
		origin: from, deployer: app.Resource, by: app.Name, index: index, inputs: slices.Concat(app.Inputs, source.Inputs),
		cluster:   cmp.Or(destinationOf(from, app), from.cluster, InCluster),
		namespace: node.Text(app.Spec, "destination", "namespace"),
	}
	each.namespaces = managedNamespace(app)
	url := node.Text(source.Declared, "repoURL")
	each.at = unit.SourcePath{Source: url + " " + node.Text(source.Declared, "targetRevision"), Dir: node.Text(source.Declared, "path")}
	d.roots[each.at.Source] = cmp.Or(d.roots[each.at.Source], source.Root)
	var u *unit.Unit
	switch {
	case source.IsChart:
		each.mayJoin = each.cluster == InCluster && from.cluster == ""
		d.addRelease(each, d.reader(from).ChartOf(source), toolsOf(source)...)
		return
	case source.Dir == "":
		d.addElsewhere(each, url, node.JSON(source.Declared))
		return
	case source.IsKustomization:
		spec, err := build.Renderer{Repository: d.Repository}.ArgoKustomization(source)
		u = d.kustomized(each, spec)
		u.Err = cmp.Or(source.Err, err)
	default:
		each.takes = argoTakes(source)
		u = d.argoDirectory(each, source)
	}
	u.Lack(toolsOf(source)...)
	d.add(each, source.Dir, u)
}

// argoTolerates reports whether Argo CD may apply a directory with a file that does not parse here. A plugin may mend the file.
// Argo CD itself takes the last of a repeated key, and passes over YAML that lacks a resource's keys.
// https://github.com/argoproj/argo-cd/blob/master/reposerver/repository/repository.go, getObjsFromYAMLOrJSON
func argoTolerates(source release.Source, path string, text []byte) bool {
	has := func(key string) bool { return bytes.Contains(text, []byte(key+":")) }
	if node.IsMap(node.Get(source.Node, "plugin")) || filepath.Ext(path) != ".json" && (!has("apiVersion") || !has("kind") || !has("metadata")) {
		return true
	}
	set := &manifest.Set{}
	err := cmp.Or(set.Load(path, text), set.ParseAll())
	return err != nil && strings.Contains(err.Error(), " is repeated; ")
}

// linkedFrom returns the manifests that Argo CD reads through a symlink in a plain directory. Flux's artifacts have no symlinks.
func (d *declarer) linkedFrom(source release.Source, takes func(path string) bool) (files []unit.File) {
	// A directory that cannot be listed is reported where it is read.
	_ = filepath.WalkDir(source.Dir, func(link string, entry fs.DirEntry, _ error) error {
		switch {
		case entry == nil:
		case entry.IsDir() && link != source.Dir && (entry.Name() == ".git" || !node.IsTrue(source.Node, "directory", "recurse")):
			return fs.SkipDir
		case entry.Type()&fs.ModeSymlink != 0 && hasManifestExtension(link) && takes(link) && !d.Exclude.Match(link):
			if path, err := d.Repository.Resolve(link); err == nil && !d.settled[path] {
				// One that has been read keeps the name that it was found under.
				files = slices.Concat(files, lists.Filter(d.Plain, func(f unit.File) bool { return f.Real == path }), d.manifestAt(path))
			}
		}
		return nil
	})
	return files
}

// toolsOf returns the programs that Argo CD would render a source with, and that meshpatch does not have.
func toolsOf(source release.Source) (missing []build.Missing) {
	if plugin := node.Get(source.Node, "plugin"); node.IsMap(plugin) {
		text := strings.Join(strings.Fields("the Argo CD plugin "+node.Text(plugin, "name")+" of "+source.App.Name), " ")
		missing = append(missing, build.Missing{Kind: build.MissingPlugin, Text: text, Changes: true})
	}
	if version := node.Text(source.Node, "kustomize", "version"); source.IsKustomization && version != "" {
		missing = append(missing, build.Missing{Kind: build.MissingSetting, Text: "Argo CD's kustomize " + version})
	}
	// v3 is the default.
	if version := node.Text(source.Node, "helm", "version"); source.IsChart && version != "" && version != "v3" {
		missing = append(missing, build.Missing{Kind: build.MissingSetting, Text: "Argo CD's Helm " + version})
	}
	return missing
}

// ManagedNamespaces returns those that the Applications among plain resources create.
func ManagedNamespaces(resources []*manifest.Resource) []*manifest.Resource {
	return lists.FlatMap(resources, func(r *manifest.Resource) []*manifest.Resource {
		apps, _ := release.Reader{}.Applications(r) // What cannot be expanded creates nothing that is known.
		return lists.FlatMap(apps, managedNamespace)
	})
}

// managedNamespace returns the Namespace that Argo CD creates with labels, which decide on sidecars.
func managedNamespace(app release.Application) []*manifest.Resource {
	name := node.Text(app.Spec, "destination", "namespace")
	managed := node.Get(app.Spec, "syncPolicy", "managedNamespaceMetadata")
	if !node.IsMap(managed) || name == "" || !slices.Contains(node.Texts(app.Spec, "syncPolicy", "syncOptions"), "CreateNamespace=true") {
		return nil
	}
	metadata := release.Overlay(node.StringMap(map[string]string{"name": name}), managed)
	set := &manifest.Set{}
	text := fmt.Sprintf(`{"apiVersion": "v1", "kind": "Namespace", "metadata": %s}`, node.JSON(metadata))
	path := app.Resource.Home().Path
	_ = set.Load(path, []byte(text)) // It is valid JSON.
	return set.All()
}

// argoTakes tells the files that Argo CD reads of a plain directory.
func argoTakes(source release.Source) func(path string) bool {
	settings := node.Get(source.Node, "directory")
	include, exclude := node.Text(settings, "include"), node.Text(settings, "exclude")
	return func(path string) bool {
		name, err := filepath.Rel(source.Dir, path)
		name = filepath.ToSlash(name)
		return err == nil && filepath.IsLocal(name) && (node.IsTrue(settings, "recurse") || !strings.Contains(name, "/")) &&
			(include == "" || release.MatchesAcross(include, name)) && (exclude == "" || !release.MatchesAcross(exclude, name))
	}
}

// argoDirectory returns the plain manifests of a source. Argo CD runs no kustomization among them.
func (d *declarer) argoDirectory(each deployment, source release.Source) *unit.Unit {
	u := &unit.Unit{Name: d.Repository.Name(source.Dir), Err: source.Err}
	files := d.manifestsBelow(each, source.Dir, each.takes)
	files = lists.UniqueBy(append(files, d.linkedFrom(source, each.takes)...), func(f unit.File) string { return f.Real })
	d.claimCovered(source.Dir, files)
	for _, f := range files {
		text := f.Data
		if text == nil {
			text = d.textOf(f.Real)
		}
		d.claimed[f.Real] = true
		if bytes.Contains(text, []byte(SkipMarker)) {
			continue
		}
		if f.Data == nil && argoTolerates(source, f.Real, text) {
			u.Tolerated = append(u.Tolerated, f.Real)
		}
		u.Add(f)
	}
	pattern := "*.jsonnet"
	if node.IsTrue(source.Node, "directory", "recurse") {
		pattern = "**/" + pattern
	}
	for _, path := range d.Repository.Glob(source.Dir, pattern) {
		if each.takes(path) {
			u.Lack(build.Missing{Kind: build.MissingPlugin, Text: "the Jsonnet in " + d.Repository.Name(path)})
		}
	}
	return u
}
