package deploy

import (
	"bytes"
	"cmp"
	"slices"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/source/release"
	"meshpatch.dev/meshpatch/internal/source/render"
	"meshpatch.dev/meshpatch/internal/source/unit"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// This file finds the objects that a deployer refers to. They may be in any unit of its cluster.

// objects holds what has been read. Both rounds of declare share it.
type objects struct {
	outputs map[output][]*manifest.Resource
	byName  map[output]release.Index
	texts   map[string][]byte
	// naming holds for a file, a kind and a word whether the file may define such an object.
	naming map[[3]string]bool
}

func newObjects() objects {
	return objects{
		outputs: map[output][]*manifest.Resource{}, byName: map[output]release.Index{},
		texts: map[string][]byte{}, naming: map[[3]string]bool{},
	}
}

// output is a unit's resources, before or after it has got its variables.
type output struct {
	unit   *unit.Unit
	filled bool
}

// reader reads the declarations in a unit.
func (d *declarer) reader(from origin) release.Reader {
	var holder *unit.Unit
	return release.Reader{
		Files: d.Repository, Starts: d.Named, Opened: d.Renderer.Opened,
		Lookup: func(ref release.Reference) *manifest.Resource {
			found := d.lookup(from, ref)
			holder = found.Unit
			return found.Resource
		},
		Clusters:      d.clusterSecrets,
		GeneratedFrom: func(text string) string { return d.generatedFrom(holder, text) },
	}
}

// resourcesOf returns nothing for a unit that does not render. It is reported with the other units.
func (d *declarer) resourcesOf(u *unit.Unit) []*manifest.Resource {
	key := output{u, u.Variables != nil}
	if resources, done := d.outputs[key]; done || u.Err != nil {
		return resources
	}
	files := u.Files
	if u.NeedsRender() {
		stream, _ := d.Renderer.Stream(u)
		files = []unit.File{{Path: u.StreamPath(), Data: stream, Source: manifest.Source{Tracer: u.Output(d.Renderer.Sources, stream)}}}
	}
	var resources []*manifest.Resource
	for _, f := range files {
		set := &manifest.Set{}
		f.Source.Unit, f.Source.Namespace = u.Name, u.Namespace
		if set.Load(f.Path, f.Data) == nil {
			set.SetSources(map[string]manifest.Source{f.Path: f.Source})
			resources = append(resources, set.All()...)
		}
	}
	d.outputs[key] = resources
	return resources
}

// deployersIn returns the resources of a unit that may hold an Application or a Flux object.
func (d *declarer) deployersIn(u *unit.Unit) []*manifest.Resource {
	if !d.Mentions(u, "argoproj.io/v1alpha1", "toolkit.fluxcd.io/") {
		return nil
	}
	return d.resourcesOf(u)
}

// search is how far the look for an object has come. Each of a cluster's deployers may ask for the same one.
type search struct {
	// declared is how many of the declared units have been searched.
	declared int
	// inCluster is from one of those. elsewhere is from a seed, once those have been searched.
	inCluster, elsewhere *unit.Object
}

type searchKey struct {
	cluster string
	release.Reference
}

// lookup prefers the unit that refers to the object, then its cluster. It returns the zero Object if there is none.
func (d *declarer) lookup(from origin, ref release.Reference) unit.Object {
	if from.unit == nil || ref.Name == "" {
		return unit.Object{}
	}
	if r := d.find(from.unit, ref); r != nil {
		return unit.Object{Resource: r, Unit: from.unit}
	}
	s := lazy.Entry(d.searches, searchKey{from.cluster, ref}, func() *search { return &search{} })
	for _, u := range d.defining(d.declared[s.declared:], ref.Kind, ref.Name) {
		if s.inCluster != nil || u.Cluster != from.cluster && (from.cluster != "" || u.Cluster != InCluster) {
			continue
		}
		if r := d.find(u, ref); r != nil {
			s.inCluster = &unit.Object{Resource: r, Unit: u}
		}
	}
	s.declared = len(d.declared)
	if s.inCluster == nil && s.elsewhere == nil {
		s.elsewhere = d.amongSeeds(from.cluster, ref)
	}
	return *cmp.Or(s.inCluster, s.elsewhere)
}

// amongSeeds looks in the cluster's own directory, and then in what is of no cluster. All copies have to agree.
func (d *declarer) amongSeeds(cluster string, ref release.Reference) *unit.Object {
	found := &unit.Object{}
	for _, cluster := range slices.Compact([]string{cluster, ""}) {
		for _, seed := range d.defining(d.seeds, ref.Kind, ref.Name) {
			if d.clusters[seed] != cluster {
				continue
			}
			switch r := d.find(seed, ref); {
			case r == nil:
			case found.Resource == nil:
				found = &unit.Object{Resource: r, Unit: seed}
			case !node.Equal(content(found.Resource), content(r)):
				return &unit.Object{}
			}
		}
		if found.Resource != nil {
			break
		}
	}
	return found
}

// find returns the object of a unit that a reference names, or nil.
func (d *declarer) find(u *unit.Unit, ref release.Reference) *manifest.Resource {
	index := func() release.Index { return release.IndexOf(d.resourcesOf(u)) }
	return lazy.Entry(d.byName, output{u, u.Variables != nil}, index).Find(ref)
}

func content(r *manifest.Resource) *node.Node {
	return node.Map(node.Entry("spec", r.Peek("spec")), node.Entry("data", r.Peek("data")), node.Entry("stringData", r.Peek("stringData")))
}

// defining returns the units with a file that holds a kind and a word. Only those are rendered to look for an object.
func (d *declarer) defining(units []*unit.Unit, kind, word string) []*unit.Unit {
	defines := func(path string) bool {
		return lazy.Entry(d.naming, [3]string{path, kind, word}, func() bool {
			text := d.textOf(path)
			return bytes.Contains(text, []byte(word)) && mayDefine(text, kind)
		})
	}
	return lists.Filter(units, func(u *unit.Unit) bool { return !u.Spec.IsChart && slices.ContainsFunc(u.Inputs, defines) })
}

// topKind matches the kind of a document in block style, or the start of one whose kind may be anywhere.
var topKind = lazy.NewRegexp(`(?m)^\x{FEFF}?(?:kind: *["']?(\w+)|(?:--- +)?\{|items:|\w+Generator:)`)

// mayDefine tells an object from a reference to one, which has its kind too.
func mayDefine(text []byte, kind string) bool {
	hasKind := bytes.Contains(text, []byte(kind)) || (kind == "ConfigMap" || kind == "Secret") && bytes.Contains(text, []byte("Generator"))
	return hasKind && slices.ContainsFunc(topKind().FindAllSubmatch(text, -1), func(match [][]byte) bool {
		return len(match[1]) == 0 || string(match[1]) == kind
	})
}

// textOf leaves out the files of CRDs, which are large and name every kind.
func (d *declarer) textOf(path string) []byte {
	return lazy.Entry(d.texts, path, func() []byte {
		text, _ := d.Repository.ReadFile(path) // It is reported with its unit.
		if bytes.Contains(text, []byte("openAPIV3Schema")) {
			return nil
		}
		return text
	})
}

func (d *declarer) clusterSecrets() []*manifest.Resource {
	all := lists.FlatMap(d.defining(d.seeds, "Secret", release.SecretType), d.resourcesOf)
	isCluster := func(r *manifest.Resource) bool {
		return r.Is("", "Secret") && r.Labels()[release.SecretType] == "cluster"
	}
	return lists.UniqueBy(lists.Filter(all, isCluster), (*manifest.Resource).Name)
}

// generatedFrom returns the file of a unit's generator that holds a text, or "".
func (d *declarer) generatedFrom(u *unit.Unit, text string) string {
	if u == nil || u.Kustomization == nil {
		return ""
	}
	sources := lists.Unique(u.Kustomization.FilesUsedAs(render.GeneratorSource))
	found := lists.Filter(sources, func(path string) bool { return string(d.textOf(path)) == text })
	if len(found) != 1 {
		return ""
	}
	return found[0]
}
