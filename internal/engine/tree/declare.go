package tree

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/engine/config"
	"meshpatch.dev/meshpatch/internal/source/render"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// declarer finds the units that .meshpatch.yaml, Argo CD Applications and Flux objects name. They take the place of inferred ones.
type declarer struct {
	*Tree
	inferred []*unit
	plain    []file

	declared []*unit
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
	configure func(*unit) error
}

// appGroups are the API groups of the objects that deploy a directory.
var appGroups = []string{"argoproj.io/v1alpha1", "toolkit.fluxcd.io/"}

func (d *declarer) declare() error {
	for _, cluster := range d.settings.Clusters {
		for _, listed := range cluster.Units {
			if err := d.fromSettings(cluster.Name, listed); err != nil {
				return err
			}
		}
	}
	d.settled = map[string]bool{}
	for path := range d.claimed {
		d.settled[path] = true
	}
	seeds := slices.Clone(d.inferred)
	for _, f := range d.plain {
		seeds = append(seeds, &unit{files: []file{f}, inputs: []string{f.real}})
	}
	// A seed that another deploys gets its cluster and patches from that one, so it must not be followed before it.
	trial := *d
	trial.declared, trial.claimed, trial.seen = slices.Clone(d.declared), maps.Clone(d.claimed), maps.Clone(d.seen)
	roots := trial.followAll(seeds)
	if !slices.ContainsFunc(roots, trial.isDeployed) {
		*d = trial
		return nil
	}
	early := slices.DeleteFunc(roots, func(seed *unit) bool { return !trial.isDeployed(seed) })
	d.followAll(append(slices.DeleteFunc(seeds, func(seed *unit) bool { return slices.Contains(early, seed) }), early...))
	return nil
}

func seedPath(seed *unit) string { return cmp.Or(seed.spec.Dir, seed.inputs[0]) }

func (d *declarer) isDeployed(seed *unit) bool { return d.claimed[seedPath(seed)] }

// followAll declares all that the seeds lead to. It returns the seeds that declared something, and were not deployed by then.
func (d *declarer) followAll(seeds []*unit) (roots []*unit) {
	followed := 0
	followDeclared := func() {
		for ; followed < len(d.declared); followed++ {
			d.follow(d.declared[followed], d.declared[followed].cluster)
		}
	}
	followDeclared()
	// Flux keeps the entry point of each cluster in clusters/NAME, and all else follows from there.
	for _, entryPoints := range []bool{true, false} {
		for _, seed := range seeds {
			cluster, before := d.fluxCluster(seedPath(seed)), len(d.declared)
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

var clusterDirectory = regexp.MustCompile(`(?:^|/)clusters/([^/]+)/`)

// fluxCluster returns the NAME of a path in clusters/NAME, or "".
func (d *declarer) fluxCluster(path string) string {
	below := strings.TrimPrefix(path, d.repository.Roots[0])
	if !strings.Contains(below, "clusters") {
		return ""
	}
	if k, _ := d.layout.At(path); k != nil {
		below += "/"
	}
	if parts := clusterDirectory.FindStringSubmatch(filepath.ToSlash(below)); parts != nil {
		return parts[1]
	}
	return ""
}

func (d *declarer) fromSettings(cluster string, listed config.Unit) error {
	settings := filepath.Join(d.home, config.RepositoryFile)
	dir, _ := d.repository.Find(d.home, listed.Path) // LoadRepository has found each path
	if _, isChart := d.layout.At(dir); !isChart && len(listed.Values) > 0 {
		return fmt.Errorf("%s: %s has values, but is no Helm chart", d.repository.Name(settings), listed.Path)
	}
	d.deploy(deployment{dir: dir, cluster: cluster, namespace: listed.Namespace, declaredIn: settings, asChart: len(listed.Values) > 0, configure: func(u *unit) error {
		for _, name := range listed.Values {
			file, _ := d.repository.Find(d.home, name)
			u.spec.Release.ValuesFiles, u.name = append(u.spec.Release.ValuesFiles, file), u.name+" with "+filepath.Base(name)
		}
		return nil
	}})
	return nil
}

// follow declares what the Applications and Flux objects of a unit deploy. cluster is where the unit itself goes.
func (d *declarer) follow(u *unit, cluster string) {
	if u.err != nil || !d.mentions(u, appGroups...) {
		return
	}
	files := u.files
	if u.needsRender() {
		stream, _ := d.streamOf(u) // it is reported with the other units
		files = []file{{data: stream, source: manifest.Source{Tracer: u.output(d.sources, stream)}}}
	}
	for _, f := range files {
		set := &manifest.Set{}
		if set.Load(f.path, f.data) != nil {
			continue
		}
		set.SetSources(map[string]manifest.Source{f.path: f.source})
		for _, r := range set.All() {
			for _, each := range d.deploymentsOf(r, cluster) {
				each.by, each.deployer = cmp.Or(each.by, r.Name()), r
				each.declaredIn, _ = d.repository.Disk.Resolve(r.Origin(r.Line(), "").Path)
				if !d.settled[each.dir] {
					d.deploy(each)
				}
			}
		}
	}
}

// maxDeclared stops charts that go on declaring new Applications for themselves.
const maxDeclared = 10_000

func (d *declarer) deploy(each deployment) {
	k, isChart := d.layout.At(each.dir)
	if d.Input.Exclude.Match(each.dir) || len(d.declared) >= maxDeclared {
		return
	}
	u := &unit{name: d.repository.Name(each.dir), namespace: d.Input.Set.DefaultNamespace}
	if isChart && each.asChart {
		u = d.newChartUnit(each.dir)
	} else if k != nil || isChart {
		u = d.newUnit(each.dir)
	}
	u.cluster, u.namespace = each.cluster, cmp.Or(each.namespace, u.namespace)
	if u.deployer = each.deployer; u.spec.IsChart {
		u.spec.Release.Namespace = u.namespace
	}
	if each.configure != nil {
		u.err = each.configure(u)
	}
	key := node.JSON(node.From([]string{u.cluster, u.namespace, each.dir, renderKey(u.spec), fmt.Sprint(u.variables, u.err)}))
	if d.seen[key] {
		return
	}
	d.seen[key] = true
	if u.needsRender() {
		d.claimed[each.dir] = true
	} else if d.takePlain(u, each); len(u.files) == 0 {
		return
	}
	if u.inputs = slices.Concat(u.inputs, u.spec.Release.ValuesFiles, each.parameterFiles, []string{each.declaredIn}); u.spec.IsChart && each.by != "" {
		u.name += " as " + each.by
	}
	d.declared = append(d.declared, u)
}

// takePlain gives a unit the manifests of its directory. As Flux does, it deploys the outermost kustomizations below it too.
func (d *declarer) takePlain(u *unit, each deployment) {
	if u.err = nil; renderKey(u.spec) != renderKey(new(unit).spec) && u.spec.Overrides.Namespace == "" || len(u.spec.Overrides.Patches) > 0 {
		u.gap = "gets patches or other changes from " + each.by + ", which meshpatch applies only to a directory with a kustomization"
	}
	for _, f := range d.plain {
		below := render.Within(each.dir, f.real) && !f.source.Unlisted
		if below && !d.settled[f.real] && (!each.shallow || filepath.Dir(f.real) == each.dir) {
			u.add(f)
			d.claimed[f.real] = true
		}
	}
	for _, nested := range d.inferred {
		if nested.kustomization == nil || each.shallow || !render.Within(each.dir, nested.spec.Dir) {
			continue
		}
		inner := each
		for dir := nested.spec.Dir; dir != each.dir; dir = filepath.Dir(dir) {
			if k, _ := d.layout.At(dir); k != nil {
				inner.dir = dir
			}
		}
		if inner.dir != each.dir && !d.settled[inner.dir] {
			d.deploy(inner)
		}
	}
}
