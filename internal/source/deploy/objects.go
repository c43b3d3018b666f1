package deploy

import (
	"bytes"
	"net/url"
	"path/filepath"
	"slices"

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
	texts   map[string][]byte
	// naming holds for a kind and a word the files that may define such an object.
	naming map[[2]string]map[string]bool
	opened release.Opened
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
		Files: d.Repository, Starts: d.Named, Opened: d.opened,
		Lookup: func(ref release.Reference) (found *manifest.Resource) {
			found, holder = d.lookup(from, ref)
			return found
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
		path := filepath.Join(u.Spec.Dir, "<"+url.PathEscape(u.Name)+">")
		files = []unit.File{{Path: path, Data: stream, Source: manifest.Source{Tracer: u.Output(d.Renderer.Sources, stream)}}}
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

// lookup prefers the unit that refers to the object, then its cluster. Elsewhere, all copies have to agree.
func (d *declarer) lookup(from origin, ref release.Reference) (*manifest.Resource, *unit.Unit) {
	if from.unit == nil || ref.Name == "" {
		return nil, nil
	}
	if r := ref.Among(d.resourcesOf(from.unit)); r != nil {
		return r, from.unit
	}
	for _, u := range d.defining(d.declared, ref.Kind, ref.Name) {
		if u.Cluster != from.cluster && (from.cluster != "" || u.Cluster != InCluster) {
			continue
		}
		if r := ref.Among(d.resourcesOf(u)); r != nil {
			return r, u
		}
	}
	for _, cluster := range slices.Compact([]string{from.cluster, ""}) {
		var found *manifest.Resource
		var holder *unit.Unit
		for _, seed := range d.defining(d.seeds, ref.Kind, ref.Name) {
			if d.clusters[seed] != cluster {
				continue
			}
			switch r := ref.Among(d.resourcesOf(seed)); {
			case r == nil:
			case found == nil:
				found, holder = r, seed
			case !node.Equal(content(found), content(r)):
				return nil, nil
			}
		}
		if found != nil {
			return found, holder
		}
	}
	return nil, nil
}

func content(r *manifest.Resource) *node.Node {
	return node.Map(node.Entry("spec", r.Peek("spec")), node.Entry("data", r.Peek("data")), node.Entry("stringData", r.Peek("stringData")))
}

// defining returns the units with a file that holds a kind and a word. Only those are rendered to look for an object.
func (d *declarer) defining(units []*unit.Unit, kind, word string) []*unit.Unit {
	key := [2]string{kind, word}
	if d.naming[key] == nil {
		d.naming[key] = map[string]bool{}
	}
	defines := func(path string) bool {
		answer, asked := d.naming[key][path]
		if !asked {
			text := d.textOf(path)
			isKind := bytes.Contains(text, []byte(kind)) || (kind == "ConfigMap" || kind == "Secret") && bytes.Contains(text, []byte("Generator:"))
			answer = isKind && bytes.Contains(text, []byte(word))
			d.naming[key][path] = answer
		}
		return answer
	}
	var found []*unit.Unit
	for _, u := range units {
		if !u.Spec.IsChart && slices.ContainsFunc(u.Inputs, defines) {
			found = append(found, u)
		}
	}
	return found
}

// textOf leaves out the files of CRDs, which are large and name every kind.
func (d *declarer) textOf(path string) []byte {
	text, read := d.texts[path]
	if !read {
		text, _ = d.Repository.ReadFile(path) // It is reported with its unit.
		if bytes.Contains(text, []byte("openAPIV3Schema")) {
			text = nil
		}
		d.texts[path] = text
	}
	return text
}

func (d *declarer) clusterSecrets() []*manifest.Resource {
	var secrets []*manifest.Resource
	seen := map[string]bool{}
	for _, seed := range d.defining(d.seeds, "Secret", release.SecretType) {
		for _, r := range d.resourcesOf(seed) {
			if r.Is("", "Secret") && r.Labels()[release.SecretType] == "cluster" && !seen[r.Name()] {
				secrets, seen[r.Name()] = append(secrets, r), true
			}
		}
	}
	return secrets
}

// generatedFrom returns the file of a unit's generator that holds a text, or "".
func (d *declarer) generatedFrom(u *unit.Unit, text string) string {
	if u == nil || u.Kustomization == nil {
		return ""
	}
	var found []string
	for _, k := range u.Kustomization.Closure() {
		for _, read := range k.Reads {
			if read.Role == render.GeneratorSource && string(d.textOf(read.Path)) == text && !slices.Contains(found, read.Path) {
				found = append(found, read.Path)
			}
		}
	}
	if len(found) != 1 {
		return ""
	}
	return found[0]
}
