// Package deploy finds what .meshpatch.yaml, Argo CD and Flux deploy of a repository, and to which cluster.
package deploy

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/source/render"
	"meshpatch.dev/meshpatch/internal/source/renderer"
	"meshpatch.dev/meshpatch/internal/source/unit"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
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
	Plain    []unit.File
	// Strays gets the files whose deployers cannot be followed.
	Strays map[string]manifest.Source
}

// Declare returns the units that .meshpatch.yaml, Argo CD Applications and Flux objects name, and the resolved directories
// and plain files that those claim. They take the place of inferred ones.
func Declare(in Input) (declared []*unit.Unit, claimed map[string]bool, err error) {
	d := declarer{Input: in, claimed: map[string]bool{}, seen: map[string]bool{}}
	err = d.declare()
	return d.declared, d.claimed, err
}

type declarer struct {
	Input

	declared []*unit.Unit
	// claimed holds the resolved directories and plain files of the declared units.
	claimed map[string]bool
	// settled holds those that .meshpatch.yaml names, which no Application overrules.
	settled map[string]bool
	// seen holds a key for each declared unit, since an Application may deploy itself.
	seen map[string]bool
}

// deployment is one statement that a directory goes to a cluster.
type deployment struct {
	dir, cluster, namespace string
	// by names the Application or Flux object, and declaredIn is the resolved path of the file that says so.
	by, declaredIn string
	deployer       *manifest.Resource
	// parameterFiles are the resolved paths of the files from which an ApplicationSet generates.
	parameterFiles []string
	// shallow leaves out the subdirectories of plain manifests.
	shallow bool
	// asChart takes a directory that has both a kustomization and a chart for the chart.
	asChart bool
	// configure, if set, completes the unit.
	configure func(*unit.Unit) error
}

// appGroups are the API groups of the objects that deploy a directory.
var appGroups = []string{"argoproj.io/v1alpha1", "toolkit.fluxcd.io/"}

func (d *declarer) declare() error {
	for _, listed := range d.Listed {
		if err := d.fromSettings(listed); err != nil {
			return err
		}
	}
	d.settled = map[string]bool{}
	for path := range d.claimed {
		d.settled[path] = true
	}
	seeds := slices.Clone(d.Inferred)
	for _, f := range d.Plain {
		seeds = append(seeds, &unit.Unit{Files: []unit.File{f}, Inputs: []string{f.Real}})
	}
	// A seed that another deploys gets its cluster and patches from that one, so it must not be followed before it.
	trial := *d
	trial.declared, trial.claimed, trial.seen = slices.Clone(d.declared), maps.Clone(d.claimed), maps.Clone(d.seen)
	roots := trial.followAll(seeds)
	if !slices.ContainsFunc(roots, trial.isDeployed) {
		*d = trial
		return nil
	}
	early := slices.DeleteFunc(roots, func(seed *unit.Unit) bool { return !trial.isDeployed(seed) })
	d.followAll(append(slices.DeleteFunc(seeds, func(seed *unit.Unit) bool { return slices.Contains(early, seed) }), early...))
	return nil
}

func seedPath(seed *unit.Unit) string { return cmp.Or(seed.Spec.Dir, seed.Inputs[0]) }

func (d *declarer) isDeployed(seed *unit.Unit) bool { return d.claimed[seedPath(seed)] }

// followAll declares all that the seeds lead to. It returns the seeds that declared something, and were not deployed by then.
func (d *declarer) followAll(seeds []*unit.Unit) (roots []*unit.Unit) {
	followed := 0
	followDeclared := func() {
		for ; followed < len(d.declared); followed++ {
			d.follow(d.declared[followed], d.declared[followed].Cluster)
		}
	}
	followDeclared()
	// Flux keeps the entry point of each cluster in clusters/NAME, and all else follows from there.
	clusters := d.fluxClusters(seeds)
	for _, entryPoints := range []bool{true, false} {
		for _, seed := range seeds {
			cluster, before := clusters[seed], len(d.declared)
			if d.isDeployed(seed) || (cluster != "") != entryPoints {
				continue
			}
			d.follow(seed, cluster)
			if followDeclared(); len(d.declared) > before && !d.isDeployed(seed) {
				roots = append(roots, seed)
			}
		}
	}
	return roots
}

var clusterDirectory = regexp.MustCompile(`(?:^|/)clusters/((?:[^/]+/)+)`)

// belowClusters returns the directories between "clusters" and a seed, which may be none.
func (d *declarer) belowClusters(seed *unit.Unit) []string {
	below := strings.TrimPrefix(seedPath(seed), d.Repository.Roots[0])
	if seed.NeedsRender() {
		below += "/"
	}
	if parts := clusterDirectory.FindStringSubmatch(filepath.ToSlash(below)); parts != nil {
		return strings.Split(strings.TrimSuffix(parts[1], "/"), "/")
	}
	return nil
}

// fluxClusters returns the NAME of each seed in clusters/NAME. A cluster has each Kustomization once,
// so a directory whose subdirectories define the same one is a group of clusters, and NAME is GROUP/SUBDIRECTORY.
func (d *declarer) fluxClusters(seeds []*unit.Unit) map[*unit.Unit]string {
	type defined struct {
		parent string
		unit.Key
	}
	childOf, isGroup := map[defined]string{}, map[string]bool{}
	for _, seed := range seeds {
		dirs := d.belowClusters(seed)
		if len(dirs) < 2 {
			continue
		}
		for _, r := range d.resourcesOf(seed) {
			for depth := 1; depth < len(dirs) && r.Is("kustomize.toolkit.fluxcd.io", "Kustomization"); depth++ {
				key := defined{strings.Join(dirs[:depth], "/"), unit.KeyOf(r)}
				if other := childOf[key]; other != "" && other != dirs[depth] {
					isGroup[key.parent] = true
				}
				childOf[key] = dirs[depth]
			}
		}
	}
	names := map[*unit.Unit]string{}
	for _, seed := range seeds {
		for _, dir := range d.belowClusters(seed) {
			names[seed] = path.Join(names[seed], dir)
			if !isGroup[names[seed]] {
				break
			}
		}
	}
	return names
}

func (d *declarer) fromSettings(listed Listed) error {
	settings := filepath.Join(d.Home, unit.SettingsFile)
	dir, _ := d.Repository.Find(d.Home, listed.Path) // each path was found when the file was read
	if _, isChart := d.Layout.At(dir); !isChart && len(listed.Values) > 0 {
		return fmt.Errorf("%s: %s has values, but is no Helm chart", d.Repository.Name(settings), listed.Path)
	}
	d.deploy(deployment{dir: dir, cluster: listed.Cluster, namespace: listed.Namespace, declaredIn: settings, asChart: len(listed.Values) > 0, configure: func(u *unit.Unit) error {
		for _, name := range listed.Values {
			file, _ := d.Repository.Find(d.Home, name)
			u.Spec.Release.ValuesFiles, u.Name = append(u.Spec.Release.ValuesFiles, file), u.Name+" with "+filepath.Base(name)
		}
		return nil
	}})
	return nil
}

// resourcesOf returns those of a unit that may hold an Application or a Flux object.
func (d *declarer) resourcesOf(u *unit.Unit) []*manifest.Resource {
	if u.Err != nil || !d.Mentions(u, appGroups...) {
		return nil
	}
	files := u.Files
	if u.NeedsRender() {
		stream, _ := d.Renderer.Stream(u) // it is reported with the other units
		files = []unit.File{{Data: stream, Source: manifest.Source{Tracer: u.Output(d.Renderer.Sources, stream)}}}
	}
	var resources []*manifest.Resource
	for _, f := range files {
		set := &manifest.Set{}
		if set.Load(f.Path, f.Data) == nil {
			set.SetSources(map[string]manifest.Source{f.Path: f.Source})
			resources = append(resources, set.All()...)
		}
	}
	return resources
}

// follow declares what the Applications and Flux objects of a unit deploy. cluster is where the unit itself goes.
func (d *declarer) follow(u *unit.Unit, cluster string) {
	for _, r := range d.resourcesOf(u) {
		for _, each := range d.deploymentsOf(r, cluster) {
			each.by, each.deployer = cmp.Or(each.by, r.Name()), r
			each.declaredIn, _ = d.Repository.Disk.Resolve(r.Origin(r.Line(), "").Path)
			if !d.settled[each.dir] {
				d.deploy(each)
			}
		}
	}
}

// maxDeclared stops charts that go on declaring new Applications for themselves.
const maxDeclared = 10_000

func (d *declarer) deploy(each deployment) {
	k, isChart := d.Layout.At(each.dir)
	if d.Exclude.Match(each.dir) || len(d.declared) >= maxDeclared {
		return
	}
	u := &unit.Unit{Name: d.Repository.Name(each.dir), Namespace: d.Namespace}
	if isChart && each.asChart {
		u = d.NewChart(each.dir)
	} else if k != nil || isChart {
		u = d.New(each.dir)
	}
	u.Cluster, u.Namespace = each.cluster, cmp.Or(each.namespace, u.Namespace)
	if u.Deployer = each.deployer; u.Spec.IsChart {
		u.Spec.Release.Namespace = u.Namespace
	}
	if each.configure != nil {
		u.Err = each.configure(u)
	}
	key := node.JSON(node.From([]string{u.Cluster, u.Namespace, each.dir, renderer.Key(u.Spec), fmt.Sprint(u.Variables, u.Err)}))
	if d.seen[key] {
		return
	}
	d.seen[key] = true
	if u.NeedsRender() {
		d.claimed[each.dir] = true
	} else if d.takePlain(u, each); len(u.Files) == 0 {
		return
	}
	if u.Inputs = slices.Concat(u.Inputs, u.Spec.Release.ValuesFiles, each.parameterFiles, []string{each.declaredIn}); u.Spec.IsChart && each.by != "" {
		u.Name += " as " + each.by
	}
	d.declared = append(d.declared, u)
}

// takePlain gives a unit the manifests of its directory. As Flux does, it deploys the outermost kustomizations below it too.
func (d *declarer) takePlain(u *unit.Unit, each deployment) {
	if u.Err = nil; renderer.Key(u.Spec) != renderer.Key(new(unit.Unit).Spec) && u.Spec.Overrides.Namespace == "" || len(u.Spec.Overrides.Patches) > 0 {
		u.Gap = "gets patches or other changes from " + each.by + ", which meshpatch applies only to a directory with a kustomization"
	}
	for _, f := range d.Plain {
		below := render.Within(each.dir, f.Real) && !f.Source.Unlisted
		if below && !d.settled[f.Real] && (!each.shallow || filepath.Dir(f.Real) == each.dir) {
			u.Add(f)
			d.claimed[f.Real] = true
		}
	}
	for _, nested := range d.Inferred {
		if nested.Kustomization == nil || each.shallow || !render.Within(each.dir, nested.Spec.Dir) {
			continue
		}
		inner := each
		for dir := nested.Spec.Dir; dir != each.dir; dir = filepath.Dir(dir) {
			if k, _ := d.Layout.At(dir); k != nil {
				inner.dir = dir
			}
		}
		if inner.dir != each.dir && !d.settled[inner.dir] {
			d.deploy(inner)
		}
	}
}
