package deploy

import (
	"cmp"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/source/build"
	"meshpatch.dev/meshpatch/internal/source/render"
	"meshpatch.dev/meshpatch/internal/source/renderer"
	"meshpatch.dev/meshpatch/internal/source/unit"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/internal/yaml/secret"
	"meshpatch.dev/meshpatch/internal/yaml/values"
)

// This file makes a unit of what a deployer declares.

// origin is where a declaration was found.
type origin struct {
	// unit holds the declaration and goes to cluster. It is nil for a helmfile and for .meshpatch.yaml.
	unit    *unit.Unit
	cluster string
	// root is the path of the seed that all the deployers on the way follow from, and through holds the directories that they deploy.
	root    string
	through []string
}

// deployment is one statement that something goes to a cluster.
type deployment struct {
	origin
	cluster, namespace string
	// deployer is the Application or Flux object, or nil. by names it, and index tells its sources apart.
	deployer *manifest.Resource
	by       string
	index    int
	// inputs are the resolved paths of further files that decide on it.
	inputs     []string
	namespaces []*manifest.Resource
	// postBuild is that of a Flux Kustomization, or nil.
	postBuild *node.Node
	// at is where the deployer looks for it, if that is in Git.
	at unit.SourcePath
	// ignores tells the files that Flux leaves out of its artifact, or is nil.
	ignores func(path string) bool
	// takes is set for a directory of which the deployer applies what it finds.
	takes func(path string) bool
	// joins makes a remote chart a part of the unit that declares it. mayJoin does so if the cluster has no unit of this repository.
	joins, mayJoin bool
}

func (each deployment) isIgnored(path string) bool { return each.ignores != nil && each.ignores(path) }

// declaredIn returns the resolved path of the file that holds the deployer, or "".
func (d *declarer) declaredIn(each deployment) string {
	if each.deployer == nil {
		return ""
	}
	file, _ := d.Repository.Disk.Resolve(each.deployer.Home().Path) // Stdin is no file.
	return file
}

const (
	// maxDeclared is the most units that deployers may declare.
	maxDeclared = 10_000
	// maxRounds is how often a chart may deploy itself again, each time under a new name.
	maxRounds = 3
)

// isNew reports whether a deployment has yet to be declared. dir is "" for what is not in the repository.
func (d *declarer) isNew(each deployment, dir string, u *unit.Unit) bool {
	rounds := len(lists.Filter(each.through, func(other string) bool { return other == dir }))
	if len(d.declared) >= maxDeclared || rounds >= maxRounds {
		return false
	}
	// A cluster has one object of a name, even if a chart gives it other random values each time.
	object := fmt.Sprintln("object", each.root, each.cluster, each.by, each.index, dir)
	if each.deployer != nil {
		object += each.deployer.String()
	}
	content := fmt.Sprintln(u.Cluster, u.Namespace, dir, renderer.Key(u.Spec), node.JSON(each.postBuild), u.Err, u.Missing)
	for _, f := range u.Files {
		content += f.Real
	}
	if dir == "" {
		for _, r := range u.Releases {
			content += r.Name + node.JSON(values.Merge(r.Layers).Get())
		}
	}
	isNew := !d.seen[object] && !d.seen[content]
	d.seen[object], d.seen[content] = true, true
	return isNew
}

// add declares a unit, unless it is empty or has been declared.
func (d *declarer) add(each deployment, dir string, u *unit.Unit) {
	u.Cluster, u.Namespace = each.cluster, cmp.Or(each.namespace, d.Namespace)
	u.Deployed, u.Deployer, u.Namespaces = true, each.deployer, lists.Unique(slices.Concat(u.Namespaces, each.namespaces))
	u.Takes = each.takes
	isEmpty := !u.NeedsRender() && len(u.Files)+len(u.Missing) == 0 && u.Err == nil
	if isEmpty || d.settled[dir] || dir != "" && d.Exclude.Match(dir) || !d.isNew(each, dir, u) {
		return
	}
	if u.NeedsRender() && len(u.Spec.Listed) == 0 {
		d.claimed[dir] = true
	}
	if dir != "" {
		u.From = each.sought()
	}
	if u.NeedsRender() {
		u.StreamName = u.Name
		for number := 2; d.seen[u.StreamPath()]; number++ {
			u.StreamName = fmt.Sprintf("%s #%d", u.Name, number)
		}
		d.seen[u.StreamPath()] = true
	}
	if each.unit != nil && each.unit.NeedsRender() {
		u.DeclaredIn = each.unit
	}
	u.Inputs = slices.Concat(u.Inputs, each.inputs, []string{d.declaredIn(each)})
	u.Inputs = slices.DeleteFunc(u.Inputs, func(path string) bool { return path == "" })
	each.through = append(slices.Clip(each.through), dir)
	d.declared, d.deployments[u] = append(d.declared, u), each
}

// kustomized returns the unit of a kustomization with what its deployer sets in it.
func (d *declarer) kustomized(each deployment, spec build.Spec) *unit.Unit {
	k := d.Layout.Deployed(spec.Dir, spec.Listed, spec.Overrides, d.declaredIn(each))
	for _, name := range spec.Overrides.Components {
		if dir, err := d.Repository.Find(spec.Dir, name); err == nil {
			d.claimed[dir] = true
		}
	}
	return &unit.Unit{Name: d.Repository.Name(spec.Dir), Spec: spec, Kustomization: k, Inputs: d.KustomizationInputs(k)}
}

// addRelease declares a Helm release.
func (d *declarer) addRelease(each deployment, declared *values.Release, missing ...build.Missing) {
	each.namespace = declared.Namespace
	u := &unit.Unit{Name: declared.Chart}
	if declared.Dir != "" {
		u = d.NewChart(declared.Dir)
		u.Spec.Release, u.Err = u.Spec.Release.With(declared), declared.Broken
		for _, text := range declared.Missing {
			if declared.Broken == nil {
				u.Lack(build.Missing{Kind: build.MissingSetting, Text: text, Changes: true})
			}
		}
	} else {
		d.noteAbsent(each, u)
		u.Lack(build.MissingChart(declared))
		for _, text := range declared.Missing {
			kind := build.MissingSetting
			if strings.Contains(strings.ToLower(text), "secret") {
				kind = build.MissingSecret
			}
			u.Lack(build.Missing{Kind: kind, Text: text + " for " + declared.Chart, Remote: render.Remote{Chart: declared.Chart}})
		}
		if declared.Broken != nil {
			broken := each
			broken.by = "the values of " + each.by
			d.add(broken, "", &unit.Unit{Name: broken.by, Err: fmt.Errorf("the chart %s: %w", declared.Chart, declared.Broken)})
		}
	}
	if declared.Metadata == nil {
		u.Name = declared.Chart
	}
	u.Name += " as " + each.by
	u.Lack(missing...)
	u.Releases, u.Inputs = d.reader(each.origin).WithDependencies(declared), append(u.Inputs, declared.Inputs...)
	for _, layer := range declared.Layers {
		u.Inputs = append(u.Inputs, layer.File)
	}
	if declared.Dir == "" && (each.joins || each.mayJoin) {
		u.Namespaces = each.namespaces
		d.joining = append(d.joining, joining{each, u})
	} else {
		d.add(each, declared.Dir, u)
	}
}

// joining is a remote chart that may become a part of the unit that declares it.
type joining struct {
	deployment
	*unit.Unit
}

// join settles those. An overlay and its HelmReleases go to one cluster, even if nothing tells which.
func (d *declarer) join() {
	hasOwn := slices.ContainsFunc(d.declared, func(u *unit.Unit) bool { return u.Cluster == InCluster && !u.IsRemote() })
	for _, j := range d.joining {
		holder := j.unit
		switch _, isDeclared := d.deployments[holder]; {
		case !isDeclared && d.isDeployed(holder):
		case !j.joins && hasOwn:
			d.add(j.deployment, "", j.Unit)
		case isDeclared || holder.NeedsRender():
			holder.Join(j.Unit)
		default:
			f := &d.Plain[d.plainIndex[holder]]
			f.Remote = append(f.Remote, j.Unit)
		}
	}
}

// addAbsent declares a unit of which nothing is in the repository.
func (d *declarer) addAbsent(each deployment, missing build.Missing) *unit.Unit {
	u := &unit.Unit{Name: each.by}
	if each.deployer != nil {
		u.Name = each.deployer.Kind() + " " + each.by
	}
	u.Lack(missing)
	d.add(each, "", u)
	return u
}

// addElsewhere declares a directory that is not in the repository. name is that of its source, for messages.
func (d *declarer) addElsewhere(each deployment, name, revision string) {
	text := strings.TrimSuffix("the path "+each.at.Dir+" of "+secret.HideInput(name), " of ")
	u := d.addAbsent(each, build.Missing{Kind: build.MissingRemote, Text: text})
	u.Unfollowed, u.Revision = isOpenPath(each.at.Dir), revision
	d.noteAbsent(each, u)
}

// sought is zero unless the deployer names a directory of a Git repository.
func (each deployment) sought() unit.SourcePath {
	if each.at.Source == "" || isOpenPath(each.at.Dir) || strings.ContainsAny(each.at.Dir, "<{$") {
		return unit.SourcePath{}
	}
	return unit.SourcePath{By: each.by, Source: each.at.Source, Dir: path.Join(".", each.at.Dir)}
}

func (d *declarer) noteAbsent(each deployment, u *unit.Unit) {
	if sought := each.sought(); sought.Source != "" {
		u.NotFound, d.absent[u] = []unit.SourcePath{sought}, each.at
	}
}

// markAbsent finds the directories that are not here, while others of their source are.
func (d *declarer) markAbsent() {
	for u, at := range d.absent {
		if root := d.roots[at.Source]; root != "" {
			u.Absent = filepath.Join(root, at.Dir)
		}
	}
}

// isOpenPath reports whether a path that was not found may yet be of this repository.
func isOpenPath(dir string) bool { return strings.Contains(dir, "${") || path.Join(".", dir) == "." }
