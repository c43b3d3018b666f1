package deploy

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/source/build"
	"meshpatch.dev/meshpatch/internal/source/release"
	"meshpatch.dev/meshpatch/internal/source/render"
	"meshpatch.dev/meshpatch/internal/source/unit"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// https://github.com/fluxcd/pkg/blob/main/kustomize/kustomize_generator.go

func isFluxKustomization(r *manifest.Resource) bool {
	return r.Is("kustomize.toolkit.fluxcd.io", "Kustomization")
}

// generatesFluxDeployers reports whether a resource is a ResourceSet of the Flux Operator with a template for a Kustomization or a HelmRelease.
func generatesFluxDeployers(r *manifest.Resource) bool {
	if !r.Is("fluxcd.controlplane.io", "ResourceSet") {
		return false
	}
	templates := node.JSON(r.Peek("spec", "resources")) + node.Text(r.Peek("spec", "resourcesTemplate"))
	return strings.Contains(templates, "kustomize.toolkit.fluxcd.io/") || strings.Contains(templates, "helm.toolkit.fluxcd.io/")
}

// takesDirectory matches a Kustomization, and the sources that may give a HelmRelease a chart of this repository.
var takesDirectory = lazy.NewRegexp(`kustomize\.toolkit\.fluxcd\.io/|GitRepository|Bucket|ExternalArtifact|HelmChart\b`)

// fromResourceSet does not run its templates, so it may deploy any directory, unless it has only charts from elsewhere.
func (d *declarer) fromResourceSet(from origin, r *manifest.Resource) {
	each := deployment{origin: from, deployer: r, by: r.Name(), cluster: cmp.Or(from.cluster, InCluster)}
	u := d.addAbsent(each, build.Missing{Kind: build.MissingSetting, Text: "what the ResourceSet " + r.Name() + " generates"})
	u.Revision = node.JSON(r.Peek("spec"))
	u.Unfollowed = takesDirectory().MatchString(u.Revision)
}

// remoteCluster names the cluster of a Flux object that deploys to another than its own, or is "".
func remoteCluster(spec *node.Node) string {
	return cmp.Or(node.Text(spec, "kubeConfig", "secretRef", "name"), node.Text(spec, "kubeConfig", "configMapRef", "name"))
}

func (d *declarer) fromHelmRelease(from origin, r *manifest.Resource) {
	declared := d.reader(from).HelmRelease(r)
	other := remoteCluster(declared.Node)
	each := deployment{origin: from, deployer: r, by: r.Name(), cluster: cmp.Or(other, from.cluster, InCluster), joins: other == ""}
	chart := node.Get(declared.Node, "chart", "spec")
	_, id := d.fluxSource(from, r, node.Get(chart, "sourceRef"))
	each.at = unit.SourcePath{Source: id, Dir: node.Text(chart, "chart")}
	d.addRelease(each, declared)
}

// fluxSource returns the spec of a sourceRef's object, or nil. id is "" unless all its files are those of one Git repository.
func (d *declarer) fluxSource(from origin, r *manifest.Resource, sourceRef *node.Node) (spec *node.Node, id string) {
	ref := release.ReferenceIn(r, sourceRef)
	if source := d.lookup(from, ref).Resource; source != nil {
		spec = source.Peek("spec")
	}
	if ref.Kind != "GitRepository" || ref.Name == "" || len(node.Items(spec, "include")) > 0 {
		return spec, ""
	}
	return spec, cmp.Or(from.cluster, InCluster) + " " + ref.Namespace + "/" + ref.Name
}

func (d *declarer) fromFluxKustomization(from origin, r *manifest.Resource) {
	spec := r.Peek("spec")
	each := deployment{
		origin: from, deployer: r, by: r.Name(), cluster: cmp.Or(remoteCluster(spec), from.cluster, InCluster),
		namespace: node.Text(spec, "targetNamespace"), postBuild: node.Get(spec, "postBuild"),
	}
	path, reader := cmp.Or(node.Text(spec, "path"), "."), d.reader(from)
	dir, root := reader.Directory(path)
	ref := node.Get(spec, "sourceRef")
	source, id := d.fluxSource(from, r, ref)
	each.at, d.roots[id] = unit.SourcePath{Source: id, Dir: path}, cmp.Or(d.roots[id], root)
	// An artifact's root is seldom that of the repository.
	if dir == "" || dir == root && node.Text(ref, "kind") != "GitRepository" {
		d.addElsewhere(each, node.Text(ref, "name"), node.JSON(spec)+node.JSON(source))
		return
	}
	each.ignores = d.sourceIgnore(root, node.Text(source, "ignore"))
	overrides, err := d.fluxOverrides(dir, spec)
	switch k, isChart := d.Layout.At(dir); {
	case k == nil && isChart:
		u := d.NewChart(dir)
		u.Err = errors.New("a Flux Kustomization deploys it, and would not render the chart")
		d.add(each, dir, u)
	case k != nil && (!each.isIgnored(k.File) || len(d.leftBeside(each, dir)) == 0):
		d.addKustomized(each, build.Spec{Dir: dir, Overrides: overrides}, err)
	default:
		d.fromFluxDirectory(each, build.Spec{Dir: dir, Overrides: overrides}, err)
	}
}

func (d *declarer) fluxOverrides(dir string, spec *node.Node) (types.Kustomization, error) {
	patches := node.List(node.Items(spec, "patches")...)
	if patch := release.MetadataPatch(node.Get(spec, "commonMetadata")); patch != nil {
		node.Append(patches, patch)
	}
	k, err := build.FluxPatches(node.JSON(release.Overlay(cmp.Or(spec, node.Map()), node.Map(node.Entry("patches", patches)))))
	k.Namespace, k.NamePrefix, k.NameSuffix = node.Text(spec, "targetNamespace"), node.Text(spec, "namePrefix"), node.Text(spec, "nameSuffix")
	k.Components, k.BuildMetadata = node.Texts(spec, "components"), node.Texts(spec, "buildMetadata")
	if node.IsTrue(spec, "ignoreMissingComponents") {
		k.Components = lists.Filter(k.Components, func(name string) bool { return d.Repository.Has(dir, name) })
	}
	// Flux keeps the fields of an image that it does not set.
	if own, _ := d.Layout.At(dir); own != nil {
		for i := range k.Images {
			image := &k.Images[i]
			old := lists.First(own.Images, func(old types.Image) bool { return old.Name == image.Name })
			image.NewName = cmp.Or(image.NewName, old.NewName)
			if image.NewTag == "" && image.Digest == "" {
				image.NewTag, image.Digest = old.NewTag, old.Digest
			}
		}
	}
	return k, err
}

func (d *declarer) addKustomized(each deployment, spec build.Spec, err error) {
	u := d.kustomized(each, spec)
	isLost := func(path string) bool {
		return each.isIgnored(path) && (path != u.Kustomization.File || !u.Kustomization.Generated)
	}
	if at := slices.IndexFunc(u.Inputs, isLost); at >= 0 && err == nil {
		err = fmt.Errorf("it needs %s, which .sourceignore or the source's ignore keeps from Flux", d.Repository.Name(u.Inputs[at]))
	}
	u.Err = err
	d.add(each, spec.Dir, u)
}

// fromFluxDirectory deploys the manifests of a directory without a kustomization, and the outermost kustomizations below it.
// Flux builds them as one. They are units of their own here, so that one fault hides no other, unless a component needs them together or they overlap.
func (d *declarer) fromFluxDirectory(each deployment, spec build.Spec, err error) {
	var nested []string
	var uncovered []unit.File
	found := lists.Map(d.below(each, spec.Dir, d.kustomizations), func(dir string) string { return d.outermost(spec.Dir, dir, nil) })
	for _, dir := range lists.Unique(append(found, spec.Dir)) {
		switch k, _ := d.Layout.At(dir); {
		case k == nil:
		case each.isIgnored(k.File):
			d.claimed[dir], uncovered = true, append(uncovered, d.leftBeside(each, dir)...)
		default:
			nested = append(nested, dir)
		}
	}
	plain := &unit.Unit{Name: d.Repository.Name(spec.Dir)}
	isLoose := func(path string) bool { return d.outermost(spec.Dir, filepath.Dir(path), each.ignores) == "" }
	loose, whole := d.manifestsBelow(each, spec.Dir, isLoose), each
	whole.takes = func(path string) bool { return render.Within(spec.Dir, path) && isLoose(path) && !each.isIgnored(path) }
	for _, f := range lists.UniqueBy(slices.Concat(loose, uncovered), func(f unit.File) string { return f.Real }) {
		if dir := d.outermost(spec.Dir, filepath.Dir(f.Real), each.ignores); dir != "" {
			// Only an ignored kustomization may have listed it.
			nested = lists.AppendNew(nested, dir)
			continue
		}
		if each.deployer != nil && filepath.Ext(f.Real) == ".json" || render.HasKustomizationName(f.Real) {
			continue
		}
		if d.claimed[f.Real] = true; !each.isIgnored(f.Real) {
			plain.Add(f)
		}
	}
	listed := slices.Clone(plain.Inputs)
	together := len(spec.Overrides.Components) > 0 || d.overlap(each, spec, plain, nested)
	if together {
		for _, dir := range nested {
			d.claimed[dir] = true
		}
		listed, nested = append(listed, nested...), nil
	}
	for _, path := range listed {
		name, _ := filepath.Rel(spec.Dir, path) // Both are absolute.
		spec.Listed = append(spec.Listed, name)
	}
	hasVariables := each.postBuild != nil && slices.ContainsFunc(plain.Files, func(f unit.File) bool { return strings.Contains(string(f.Data), "${") })
	if len(spec.Listed) > 0 && (together || hasVariables || node.JSON(node.From(spec.Overrides)) != "{}") {
		d.addKustomized(whole, spec, err)
	} else {
		d.add(whole, spec.Dir, plain)
	}
	for _, dir := range nested {
		d.addKustomized(each, build.Spec{Dir: dir, Overrides: spec.Overrides}, err)
	}
}

// overlap reports whether two parts of a directory give one resource, or one is a component, which Flux lists as a resource.
// Flux refuses all of it then. A path that any repository has may be meant for another, and shows nothing.
func (d *declarer) overlap(each deployment, spec build.Spec, plain *unit.Unit, nested []string) bool {
	if each.deployer == nil || isOpenPath(each.at.Dir) || len(nested)+min(len(plain.Files), 1) < 2 {
		return false
	}
	// The names meet before they get these, which the plain part lacks.
	spec.Overrides.NamePrefix, spec.Overrides.NameSuffix = "", ""
	parts := []*unit.Unit{plain}
	for _, dir := range nested {
		parts = append(parts, d.kustomized(each, build.Spec{Dir: dir, Overrides: spec.Overrides}))
	}
	givenBy := map[unit.Key]*unit.Unit{}
	for _, part := range parts {
		if part.Kustomization != nil && part.Kustomization.IsComponent() {
			return true
		}
		for _, r := range d.resourcesOf(part) {
			key := unit.KeyOf(r)
			key.Namespace = cmp.Or(each.namespace, key.Namespace, "default")
			if givenBy[key] = cmp.Or(givenBy[key], part); givenBy[key] != part {
				return true
			}
		}
	}
	return false
}

// leftBeside returns the manifests and kustomizations that Flux still gets of a directory whose own kustomization it does not get.
func (d *declarer) leftBeside(each deployment, dir string) []unit.File {
	var files []unit.File
	for _, path := range d.Repository.Glob(dir, "**/*.{yaml,yml}") {
		if each.isIgnored(path) || d.Exclude.Match(path) {
			continue
		}
		data, _ := d.Repository.ReadFile(path) // Then it is no manifest.
		f := unit.File{Path: d.Repository.Name(path), Real: path, Data: data}
		isManifest := manifest.LooksLikeManifest(data) && new(manifest.Set).Load(f.Path, data) == nil
		if isManifest || render.HasKustomizationName(path) {
			files = append(files, f)
		}
	}
	return files
}

// outermost returns the first directory with a kustomization on the way from below one directory down to another, or "".
// It passes over those that are ignored, if that test is not nil.
func (d *declarer) outermost(above, dir string, ignores func(path string) bool) (found string) {
	for ; len(dir) > len(above); dir = filepath.Dir(dir) {
		if k, _ := d.Layout.At(dir); k != nil && (ignores == nil || !ignores(k.File)) {
			found = dir
		}
	}
	return found
}

// variablesFrom returns the objects that a Flux Kustomization's postBuild names, and then the Kustomization.
func (d *declarer) variablesFrom(each deployment) []unit.Object {
	var all []unit.Object
	for _, from := range node.Items(each.postBuild, "substituteFrom") {
		ref := release.Reference{Kind: node.Text(from, "kind"), Namespace: each.deployer.Namespace(), Name: node.Text(from, "name")}
		all = append(all, d.lookup(each.origin, ref))
	}
	return append(all, unit.Object{Resource: each.deployer, Unit: each.unit})
}

// Variables returns those that a unit gets from its VariablesFrom.
func Variables(objects []unit.Object) *unit.Variables {
	all := &unit.Variables{Known: map[string]string{}, Hidden: map[string]bool{}}
	for _, from := range objects {
		switch r := from.Resource; {
		case r == nil:
			all.AreOpen = true
		case isFluxKustomization(r):
			for name, value := range node.TextMap(r.Peek("spec"), "postBuild", "substitute") {
				// The Kustomization above has not filled it in.
				all.Set(name, value, !strings.Contains(value, "${"))
			}
		default:
			for name, entry := range release.Data(r) {
				all.Set(name, entry.Text, !entry.Encrypted)
			}
		}
	}
	return all
}
