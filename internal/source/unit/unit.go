// Package unit defines what one render gives, and infers the units of a repository from its kustomizations and charts.
package unit

import (
	"cmp"
	"errors"
	"net/url"
	"path/filepath"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/source/build"
	"meshpatch.dev/meshpatch/internal/source/render"
	"meshpatch.dev/meshpatch/internal/source/trace"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/internal/yaml/values"
)

// Unit is what one render gives, or some manifests that need none.
type Unit struct {
	Name string
	// StreamName keeps the path of its stream when the unit is renamed. It is the name that it was declared under, or "".
	StreamName string
	// Cluster is "" if nothing says where the unit goes.
	Cluster   string
	Namespace string
	// Spec has no Dir if the unit is plain manifests.
	Spec          build.Spec
	Kustomization *render.Kustomization
	// Variables are what Flux substitutes after the build, or nil.
	Variables *Variables
	// VariablesFrom holds the objects that give them, the weakest first.
	VariablesFrom []Object
	// Unfilled names those that its stream still has, since their values are unknown.
	Unfilled []string
	// Releases holds the Helm releases that it is or declares, with their dependencies.
	Releases []*values.Release
	// IsStock, if set, picks the rendered values that an edit may copy, since they come from a well-known chart and not from its user.
	IsStock func(in *manifest.Resource, value string) bool
	// Inputs holds the resolved path of each file that decides what the unit is.
	Inputs []string
	// Deployer is the Application or Flux object that deploys the unit, or nil. It is context wherever it runs itself.
	Deployer *manifest.Resource
	// DeclaredIn is the unit that renders the Deployer, or nil if that is in a plain file.
	DeclaredIn *Unit
	// Deployed is true if a deployer or .meshpatch.yaml names it.
	Deployed bool
	// Unfollowed is true if it stands for what a deployer may deploy of this repository.
	Unfollowed bool
	// Absent is the absolute path that its deployer names, if that does not exist although its source seems to be this repository.
	Absent string
	// From is where its deployer found it. NotFound holds the paths that deployers name in it or for it, and that are not here.
	From     SourcePath
	NotFound []SourcePath
	// Revision differs if its deployer asks for something else of another repository, or of a template that is not run.
	Revision string
	// Takes, if set, reports whether its deployer would apply a new manifest at a resolved path, although nothing lists it.
	Takes func(path string) bool
	// Tolerated holds the resolved paths of its files that do not parse here, and that need not stop its deployer.
	Tolerated []string
	// AnyCluster is true if it stands for what a deployer may put on any cluster.
	AnyCluster bool
	// Namespaces holds those that its deployer creates, or that of a remote chart in it.
	Namespaces []*manifest.Resource
	// Missing holds the parts that it lacks. With any, Err may be no fault for its deployer.
	Missing []build.Missing
	// Apart is true if it is not known to be deployed as meshpatch sees it, so that it is no context for others.
	Apart bool
	// Unchanged is true if it is only context: --since leaves it out, or it is elsewhere than the paths that the user named.
	Unchanged, Elsewhere bool

	// Err says why the unit cannot be rendered. Files then holds those of its files that are manifests as they stand.
	Err   error
	Files []File
	// Set holds the files. It is the context of other units, and is never edited.
	Set *manifest.Set
}

// Object is a resource with the unit that holds it. Resource is nil for one that is not in the repository.
type Object struct {
	Resource *manifest.Resource
	Unit     *Unit
}

// SourcePath is a directory of a Git repository, as the deployer By names it. Source tells that repository and its revision from others.
type SourcePath struct{ By, Source, Dir string }

// File is a plain manifest, or the stream that a unit rendered to.
type File struct {
	// Path is the name for messages and Real the resolved path, which is "" for a stream.
	Path, Real string
	// Data is nil for one that does not parse.
	Data   []byte
	Source manifest.Source
	// Remote holds the remote charts that a plain manifest declares.
	Remote []*Unit
}

// StreamPath differs from the path of every other file, and tells by its directory which Application deploys it.
func (u *Unit) StreamPath() string {
	return filepath.Join(u.Spec.Dir, "<"+url.PathEscape(cmp.Or(u.StreamName, u.Name))+">")
}

// NeedsRender reports whether the unit is a kustomization or a chart.
func (u *Unit) NeedsRender() bool { return u.Spec.Dir != "" }

// IsRendered reports whether it is one, and has not failed.
func (u *Unit) IsRendered() bool { return u.NeedsRender() && u.Err == nil }

// State is how much of a unit is known.
type State string

// The states. What a missing part might hold or change is unknown.
const (
	Checked State = "checked"
	Partial State = "partial"
	Failed  State = "failed"
)

// State returns how much of the unit is known.
func (u *Unit) State() State {
	switch {
	case u.Err != nil:
		return Failed
	case len(u.Missing) > 0:
		return Partial
	}
	return Checked
}

// Definition returns the resolved path of the kustomization or of Chart.yaml.
func (u *Unit) Definition() string {
	switch k := u.Kustomization; {
	case k != nil && k.Generated:
		return k.Dir()
	case k != nil:
		return k.File
	case !u.NeedsRender() && len(u.Inputs) > 0:
		// That is the file which declares it.
		return u.Inputs[len(u.Inputs)-1]
	}
	return filepath.Join(u.Spec.Dir, render.ChartFile)
}

// Output leads from the stream of a rendered unit to its sources.
func (u *Unit) Output(sources *trace.Sources, stream []byte) trace.Output {
	if u.Spec.IsChart {
		return sources.Charted(u.Spec.Dir, u.Spec.Release.ValuesFiles, stream)
	}
	return sources.Kustomized(u.Kustomization, stream)
}

// Manifests returns the files that hold the unit's resources before any patch.
func (u *Unit) Manifests() []string {
	if u.Kustomization != nil {
		return u.Kustomization.FilesUsedAs(render.Resource)
	}
	return lists.Filter(u.Inputs, func(path string) bool {
		return render.Within(filepath.Join(u.Spec.Dir, "templates"), path) || render.Within(filepath.Join(u.Spec.Dir, "crds"), path)
	})
}

// InputsOf joins the Inputs of some units.
func InputsOf(units []*Unit) []string {
	return lists.FlatMap(units, func(u *Unit) []string { return u.Inputs })
}

// Add gives the unit a plain manifest.
func (u *Unit) Add(f File) {
	if f.Data == nil {
		u.Lack(build.Missing{Kind: build.MissingFile, Text: "the unreadable file " + f.Path})
	}
	u.Files, u.Inputs = append(u.Files, f), append(u.Inputs, f.Real)
	for _, remote := range f.Remote {
		u.Join(remote)
	}
}

// Key is what makes two resources one on a cluster.
type Key struct{ Group, Kind, Namespace, Name string }

// KeyOf returns the key of a resource.
func KeyOf(r *manifest.Resource) Key {
	id := r.Identity()
	return Key{id.Group(), id.Kind, r.Namespace(), r.Name()}
}

// AtSource moves an error in a rendered stream to the place where that text was written.
func AtSource(units []*Unit, err error) error {
	fault, ok := errors.AsType[*manifest.Error](err)
	for _, u := range units {
		if ok && len(u.Files) == 1 && u.Files[0].Path == fault.Path && u.Files[0].Source.Tracer != nil {
			origin := u.Files[0].Source.Tracer.Trace(fault.Line, node.Path{})
			return &manifest.Error{Path: origin.Path, Line: origin.Line, Cause: fault.Cause}
		}
	}
	return err
}
