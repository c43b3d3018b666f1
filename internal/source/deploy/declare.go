// Package deploy finds what .meshpatch.yaml, Argo CD, Flux and helmfile deploy of a repository, and to which cluster.
package deploy

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/source/build"
	"meshpatch.dev/meshpatch/internal/source/release"
	"meshpatch.dev/meshpatch/internal/source/renderer"
	"meshpatch.dev/meshpatch/internal/source/unit"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

// Listed is a unit that .meshpatch.yaml names. Its paths start at that file's directory.
type Listed struct {
	Cluster, Path, Namespace string
	Values                   []string
}

// Input is what a repository holds before its deployers are read.
type Input struct {
	*unit.Catalog
	Renderer *renderer.Renderer
	// Named holds the resolved paths that the user named.
	Named []string
	// Listed is from the .meshpatch.yaml in the directory Home.
	Listed   []Listed
	Home     string
	Inferred []*unit.Unit
	// Plain gets, in each file that nothing deploys, the remote charts that it declares.
	Plain []unit.File
	// Helmfiles holds resolved paths.
	Helmfiles []string
	// Strays holds the patches and templates that no unit uses, and gets the files whose deployers cannot be followed.
	Strays map[string]manifest.Source
}

// Declare returns the units that .meshpatch.yaml and the deployers name, and the resolved directories
// and plain files that those claim. They take the place of inferred ones.
func Declare(in Input) (declared []*unit.Unit, claimed map[string]bool, err error) {
	d := declarer{
		Input: in, claimed: map[string]bool{}, seen: map[string]bool{}, deployments: map[*unit.Unit]deployment{}, plainIndex: map[*unit.Unit]int{},
		objects: newObjects(), roots: map[string]string{}, absent: map[*unit.Unit]unit.SourcePath{},
	}
	err = d.declare()
	return d.declared, d.claimed, err
}

// IsDeployer reports whether a resource is an Argo CD or Flux object that deploys something.
func IsDeployer(r *manifest.Resource) bool {
	return r.Is("argoproj.io", "Application") || r.Is("argoproj.io", "ApplicationSet") ||
		isFluxKustomization(r) || release.IsHelmRelease(r) || generatesFluxDeployers(r)
}

type declarer struct {
	Input
	objects

	// seeds holds the inferred units, and one for each plain file, whose place in Plain is in plainIndex.
	seeds      []*unit.Unit
	plainIndex map[*unit.Unit]int
	// kustomizations, manifests and inputs hold those that the inferred units are made of.
	kustomizations, manifests, inputs []use
	// strays holds the resolved paths of the patches and templates that no unit uses.
	strays []string
	// clusters holds the cluster of each seed that is an entry point of Flux.
	clusters map[*unit.Unit]string

	declared    []*unit.Unit
	deployments map[*unit.Unit]deployment
	joining     []joining
	searches    map[searchKey]*search
	// claimed holds the resolved directories and plain files of the declared units.
	claimed map[string]bool
	// settled holds those that .meshpatch.yaml names, which no Application overrules.
	settled map[string]bool
	// seen holds keys for each declared unit, since an Application may deploy itself.
	seen map[string]bool
	// roots holds this repository's root for each source of which a path is here, and absent the paths that are not.
	roots  map[string]string
	absent map[*unit.Unit]unit.SourcePath
}

func (d *declarer) declare() error {
	d.findUses()
	for _, listed := range d.Listed {
		if err := d.fromSettings(listed); err != nil {
			return err
		}
	}
	d.settled = maps.Clone(d.claimed)
	for _, file := range d.Helmfiles {
		d.fromHelmfile(file)
	}
	d.seeds = slices.Clone(d.Inferred)
	for i, f := range d.Plain {
		seed := &unit.Unit{Namespace: d.Namespace, Files: []unit.File{f}, Inputs: []string{f.Real}}
		d.seeds, d.plainIndex[seed] = append(d.seeds, seed), i
	}
	d.clusters = d.fluxClusters(d.seeds)
	// A seed that another deploys gets its cluster and patches from that one, so it must not be followed before it.
	trial := *d
	trial.declared, trial.claimed, trial.seen = slices.Clone(d.declared), maps.Clone(d.claimed), maps.Clone(d.seen)
	roots := trial.followAll(d.seeds)
	if early := lists.Filter(roots, trial.isDeployed); len(early) > 0 {
		d.followAll(append(slices.DeleteFunc(slices.Clone(d.seeds), func(seed *unit.Unit) bool { return slices.Contains(early, seed) }), early...))
	} else {
		*d = trial
	}
	d.markAbsent()
	d.join()
	d.placeEntryPoints()
	return nil
}

func seedPath(seed *unit.Unit) string { return cmp.Or(seed.Spec.Dir, seed.Inputs[0]) }

func (d *declarer) isDeployed(seed *unit.Unit) bool { return d.claimed[seedPath(seed)] }

// followAll declares all that the seeds lead to. It returns the seeds that declared something, and were not deployed by then.
func (d *declarer) followAll(seeds []*unit.Unit) (roots []*unit.Unit) {
	followed := 0
	d.searches = map[searchKey]*search{}
	// A HelmRelease waits for the units that may hold its repository and its values.
	followDeclared := func(waiting []func()) {
		for followed < len(d.declared) || len(waiting) > 0 {
			if followed == len(d.declared) {
				waiting[0]()
				waiting = waiting[1:]
				continue
			}
			u := d.declared[followed]
			each := d.deployments[u]
			if followed++; each.postBuild != nil {
				u.VariablesFrom = d.variablesFrom(each)
				u.Variables = Variables(u.VariablesFrom)
			}
			waiting = append(waiting, d.follow(origin{u, u.Cluster, each.root, each.through})...)
		}
	}
	followDeclared(nil)
	// Flux keeps the entry point of each cluster in clusters/NAME, and all else follows from there.
	for _, entryPoints := range []bool{true, false} {
		for _, seed := range seeds {
			cluster, before := d.clusters[seed], len(d.declared)
			if d.isDeployed(seed) || (cluster != "") != entryPoints {
				continue
			}
			followDeclared(d.follow(origin{unit: seed, cluster: cluster, root: seedPath(seed) + seed.Name}))
			if len(d.declared) > before && !d.isDeployed(seed) {
				roots = append(roots, seed)
			}
		}
	}
	return roots
}

// follow declares what the Applications and Flux Kustomizations of a unit deploy. It returns the steps that declare its HelmReleases.
func (d *declarer) follow(from origin) (waiting []func()) {
	for _, r := range d.deployersIn(from.unit) {
		switch {
		case release.IsHelmRelease(r):
			waiting = append(waiting, func() { d.fromHelmRelease(from, r) })
		case isFluxKustomization(r):
			d.fromFluxKustomization(from, r)
		case generatesFluxDeployers(r):
			d.fromResourceSet(from, r)
		case IsDeployer(r):
			d.fromApplications(from, r)
		}
	}
	return waiting
}

func (d *declarer) fromSettings(listed Listed) error {
	settings := filepath.Join(d.Home, unit.SettingsFile)
	dir, _ := d.Repository.Find(d.Home, listed.Path) // each path was found when the file was read
	each := deployment{cluster: listed.Cluster, namespace: listed.Namespace, index: len(d.declared), inputs: []string{settings}}
	each.root = settings
	switch k, isChart := d.Layout.At(dir); {
	case !isChart && len(listed.Values) > 0:
		return fmt.Errorf("%s: %s has values, but is no Helm chart", d.Repository.Name(settings), listed.Path)
	case k != nil && len(listed.Values) == 0:
		d.add(each, dir, d.New(dir))
	case isChart:
		u := d.NewChart(dir)
		u.Spec.Release.Namespace = cmp.Or(listed.Namespace, d.Namespace)
		for _, name := range listed.Values {
			file, _ := d.Repository.Find(d.Home, name)
			u.Spec.Release.ValuesFiles, u.Inputs = append(u.Spec.Release.ValuesFiles, file), append(u.Inputs, file)
			u.Name += " with " + filepath.Base(name)
		}
		d.add(each, dir, u)
	default:
		d.fromFluxDirectory(each, build.Spec{Dir: dir}, nil)
	}
	return nil
}
