// Package release finds the Helm releases that Flux, Argo CD, kustomize, helmfile and charts declare, with their layers of values.
// It knows no chart by name, and reads files only through the repository that it is given.
package release

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"sigs.k8s.io/yaml"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/source/render"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/internal/yaml/values"
)

// Reader reads declarations. The zero Reader knows no file and no other object.
type Reader struct {
	// Files has no roots on a stream.
	Files render.Repository
	// Starts holds further directories at which a deployer's paths may start.
	Starts []string
	// Lookup returns an object that a declaration refers to, such as a HelmRepository or a ConfigMap, or nil. HelmRelease needs it.
	Lookup func(Reference) *manifest.Resource
	// Clusters returns Argo CD's cluster Secrets.
	Clusters func() []*manifest.Resource
	// GeneratedFrom returns the file from which kustomize generated a text of a ConfigMap or Secret, or "".
	GeneratedFrom func(text string) string
	// Opened, if set, keeps the documents of each file, so that all releases share them.
	Opened Opened
}

// Opened holds the files that have been parsed. It is not safe for concurrent use.
type Opened map[string][]values.Layer

// Reference names an object. Namespace is "" if it is unknown.
type Reference struct{ Kind, Namespace, Name string }

// Index holds resources by their names.
type Index map[string][]*manifest.Resource

// IndexOf keeps their order.
func IndexOf(resources []*manifest.Resource) Index {
	index := Index{}
	for _, r := range resources {
		index[r.Name()] = append(index[r.Name()], r)
	}
	return index
}

// Find returns the object that a reference names, or nil. One whose namespace is not stated may be in any.
func (index Index) Find(ref Reference) (unplaced *manifest.Resource) {
	for _, r := range index[ref.Name] {
		switch {
		case r.Kind() != ref.Kind:
		case r.Namespace() == ref.Namespace:
			return r
		case r.Namespace() == "" || ref.Namespace == "":
			unplaced = cmp.Or(unplaced, r)
		}
	}
	return unplaced
}

// In returns the releases that some resources declare.
func In(resources []*manifest.Resource) []*values.Release { return Reader{}.In(resources) }

// In is the function In, with the reader's files.
func (rd Reader) In(resources []*manifest.Resource) []*values.Release {
	index := sync.OnceValue(func() Index { return IndexOf(resources) })
	rd.Lookup = func(ref Reference) *manifest.Resource { return index().Find(ref) }
	var all []*values.Release
	for _, r := range resources {
		if IsHelmRelease(r) {
			all = append(all, rd.WithDependencies(rd.HelmRelease(r))...)
		}
		apps, _ := rd.Applications(r) // What cannot be expanded declares nothing that is known.
		for _, app := range apps {
			for _, source := range rd.Sources(app) {
				if source.IsChart {
					all = append(all, rd.WithDependencies(rd.ChartOf(source))...)
				}
			}
		}
	}
	return all
}

func (rd Reader) roots() []string { return slices.Concat(rd.Files.Roots, rd.Starts) }

// Directory finds a path that starts at the root of a repository. Nothing offline tells which repository a URL names,
// so a path that exists here is taken to mean this one. The root itself exists in every repository, so it counts only if it renders.
func (rd Reader) Directory(path string) (dir, root string) {
	for _, root := range rd.roots() {
		dir, err := rd.Files.Find(root, filepath.Join(".", path))
		if err == nil && rd.Files.IsDir(dir) && (dir != root || rd.isChart(dir) || rd.isKustomization(dir)) {
			return dir, root
		}
	}
	return "", ""
}

func (rd Reader) isChart(dir string) bool { return rd.Files.Has(dir, render.ChartFile) }

func (rd Reader) isKustomization(dir string) bool { return render.HasKustomization(rd.Files, dir) }

// open returns a layer for each document of a file.
func (rd Reader) open(path string) ([]values.Layer, error) {
	if layers, done := rd.Opened[path]; done {
		return layers, nil
	}
	name := rd.Files.Name(path)
	data, err := rd.Files.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	layers, err := parse(name, data)
	for i := range layers {
		layers[i].File = path
	}
	if rd.Opened != nil && err == nil {
		rd.Opened[path] = layers
	}
	return layers, err
}

// parse returns at least one layer, or an error.
func parse(name string, data []byte) ([]values.Layer, error) {
	set, documents, err := manifest.OpenSource(name, data)
	layers := lists.Map(documents, func(r *manifest.Resource) values.Layer { return values.Layer{Resource: r, Root: r.Root()} })
	if err == nil {
		err = set.Err()
	}
	if err == nil && len(layers) > 0 {
		return layers, nil
	}
	// Helm takes an empty file, and the last of a repeated key. The file is then known, but not its lines.
	root, lenient := parseAsHelm(data)
	if lenient != nil {
		return nil, err
	}
	return []values.Layer{{Resource: manifest.StandIn(name), Root: root}}, nil
}

func parseAsHelm(data []byte) (*node.Node, error) {
	text, err := yaml.YAMLToJSON(data)
	if err != nil {
		return nil, err
	}
	root, err := node.ParseJSON(text)
	node.Walk(root, func(n *node.Node) { n.Line = 0 })
	return root, err
}

// document returns the first document of a file, or the zero Layer.
func (rd Reader) document(dir, name string) values.Layer {
	path, err := rd.Files.Find(dir, name)
	if err != nil || dir == "" {
		return values.Layer{}
	}
	layers, _ := rd.open(path) // The tool that owns the file reports it.
	return lists.First(layers, func(layer values.Layer) bool { return node.IsMap(layer.Root) })
}

// at returns the place of a value below n, which is in r.
func at(r *manifest.Resource, n *node.Node, keys ...string) values.Setting {
	return in(values.Layer{Resource: r}, n, keys...)
}

// in returns the place of a value below n, which is in a document of a file.
func in(document values.Layer, n *node.Node, keys ...string) values.Setting {
	value := node.Get(n, keys...)
	if !node.IsScalar(value) {
		return values.Setting{}
	}
	return values.Setting{Layer: values.Layer{Resource: document.Resource, Root: n, File: document.File}, Node: value}
}

func setVersion(release *values.Release, place values.Setting) {
	release.Version, release.VersionAt = node.Text(place.Node), place
}

func setRepository(release *values.Release, place values.Setting) {
	release.Repository, release.RepositoryAt = node.Text(place.Node), place
}

// useDirectory makes the chart the one in dir.
func (rd Reader) useDirectory(release *values.Release, dir string) {
	chart := rd.document(dir, render.ChartFile)
	release.Dir, release.Metadata = dir, chart.Root
	release.Chart = cmp.Or(node.Text(chart.Root, "name"), filepath.Base(dir))
	setVersion(release, in(chart, chart.Root, "version"))
}

// useCached gives a remote chart the directory that it was downloaded to, if it was.
func (rd Reader) useCached(release *values.Release) {
	if release.Dir == "" && release.Repository != "" {
		release.Dir = rd.Files.Cached(RemoteOf(release))
	}
}

// RemoteOf returns the address of a release's chart.
func RemoteOf(release *values.Release) render.Remote {
	return render.Remote{URL: release.Repository, Chart: release.Chart, Version: release.Version}
}
