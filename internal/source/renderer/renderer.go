// Package renderer gives each unit of a source tree its stream of resources, or the reason why it has none.
package renderer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"

	"meshpatch.dev/meshpatch/internal/base/crash"
	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/source/build"
	"meshpatch.dev/meshpatch/internal/source/release"
	"meshpatch.dev/meshpatch/internal/source/render"
	"meshpatch.dev/meshpatch/internal/source/trace"
	"meshpatch.dev/meshpatch/internal/source/unit"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// rendering is one render, which the units of several clusters may share.
type rendering struct {
	once   sync.Once
	stream []byte
	err    error
	// asked holds each path that it looked for.
	asked sync.Map
	// omitted holds the parts that it left out.
	omitted []build.Missing
}

// Renderer renders the units of one repository, each Spec once.
type Renderer struct {
	Catalog *unit.Catalog
	Options
	ctx context.Context
	// Sources leads from what was rendered back to the files.
	Sources *trace.Sources
	// Opened holds the files that declare releases and their values.
	Opened release.Opened
	// read holds the units whose releases have been read.
	read     map[*unit.Unit]bool
	renders  map[string]*rendering
	rendered int
}

// Options are what rendering needs from its caller.
type Options struct {
	// APIVersions are the APIs that Helm is told the cluster has.
	APIVersions []string
	// Apply runs a meshpatch config that the kustomization in dir lists as a transformer or generator.
	Apply func(repository render.Repository, config *node.Node, dir string, stream []byte) ([]byte, error)
	// Progress, if set, gets the number of units rendered so far.
	Progress func(units int)
	// Later, if set, gives the renders that need not be repeated.
	Later *Later
}

// New returns a Renderer that has rendered nothing yet.
func New(ctx context.Context, catalog *unit.Catalog, options Options) *Renderer {
	return &Renderer{
		Catalog: catalog, Options: options, ctx: ctx, Sources: trace.NewSources(catalog.Repository),
		Opened: release.Opened{}, read: map[*unit.Unit]bool{}, renders: map[string]*rendering{},
	}
}

// Key is the same for two Specs that render alike.
func Key(spec build.Spec) string { return node.JSON(node.From(spec)) }

func (r *Renderer) renderingOf(u *unit.Unit) *rendering {
	key := Key(u.Spec)
	return lazy.Entry(r.renders, key, func() *rendering { return cmp.Or(r.Later.renderingOf(u, key), &rendering{}) })
}

var errComponent = errors.New("it is a component that no kustomization lists")

// run also returns the variables that stay unfilled.
func (shared *rendering) run(r *Renderer, u *unit.Unit, edits map[string][]byte) ([]byte, []string, error) {
	shared.once.Do(func() { shared.stream, shared.err = r.build(u, edits, shared) })
	if shared.err != nil {
		return nil, nil, shared.err
	}
	return substitute(shared.stream, u.Variables)
}

// Stream returns what a unit renders to.
func (r *Renderer) Stream(u *unit.Unit) ([]byte, error) {
	stream, _, err := r.renderingOf(u).run(r, u, nil)
	return stream, err
}

// Afresh renders a unit again, as it would be after some edits, which may be nil.
func (r *Renderer) Afresh(u *unit.Unit, edits map[string][]byte) ([]byte, error) {
	stream, _, err := new(rendering).run(r, u, edits)
	return stream, err
}

// build notes in a rendering what it asks for and leaves out.
func (r *Renderer) build(u *unit.Unit, edits map[string][]byte, notes *rendering) (stream []byte, err error) {
	switch k := u.Kustomization; {
	case k != nil && k.Err != nil:
		return nil, k.Err
	case k != nil && k.IsComponent():
		return nil, errComponent
	}
	b := build.Renderer{Repository: r.Catalog.Repository, APIVersions: r.APIVersions, InflateCharts: true, KeepSchemaText: true}
	b.Edits, b.Asked = edits, &notes.asked
	b.Omit = func(part build.Missing) { notes.omitted = append(notes.omitted, part) }
	b.Apply = func(config *node.Node, dir string, stream []byte) ([]byte, error) {
		return r.Apply(b.Repository, config, dir, stream)
	}
	spec := u.Spec
	guessed := spec.IsChart && spec.Release.Namespace == ""
	if guessed {
		spec.Release.Namespace = standIn
	}
	err = crash.Guard(func() error {
		stream, err = b.Render(r.ctx, spec)
		return err
	})
	if guessed {
		stream = r.withoutStandIn(u, stream)
	}
	return stream, err
}

// InParallel does some work for each unit, on all cores.
func (r *Renderer) InParallel(units []*unit.Unit, work func(i int, u *unit.Unit)) {
	if len(lists.Filter(units, func(u *unit.Unit) bool { return u.Kustomization != nil })) > 1 {
		build.PrepareConcurrent()
	}
	var workers sync.WaitGroup
	var progress sync.Mutex
	slots := make(chan struct{}, runtime.GOMAXPROCS(0))
	for i, u := range units {
		slots <- struct{}{}
		workers.Go(func() {
			work(i, u)
			progress.Lock()
			if r.rendered++; r.Progress != nil {
				r.Progress(r.rendered)
			}
			progress.Unlock()
			<-slots
		})
	}
	workers.Wait()
}

// Render gives each unit that needs one its stream, or its error.
func (r *Renderer) Render(units []*unit.Unit) {
	for _, u := range units {
		r.readReleases(u)
	}
	units = lists.Filter(units, (*unit.Unit).IsRendered)
	renderings := lists.Map(units, r.renderingOf)
	r.InParallel(units, func(i int, u *unit.Unit) {
		u.Err = crash.Guard(func() error {
			stream, unfilled, err := renderings[i].run(r, u, nil)
			if noteMissing(u, renderings[i].omitted, unfilled); err != nil {
				return err
			}
			// Findings go by the tracer.
			path := u.StreamPath()
			u.Files = []unit.File{{Path: path, Data: stream, Source: manifest.Source{Owner: "part of " + u.Name, Tracer: u.Output(r.Sources, stream)}}}
			// Helm prints some YAML that kubectl would reject, and kustomize none.
			if u.Set, err = r.Load(u); err == nil && u.Spec.IsChart {
				err = u.Set.ParseAll()
			}
			return err
		})
	})
	for _, u := range units {
		for _, each := range u.Releases {
			each.Rendered = u.Err == nil && each.Dir+each.Packed != ""
		}
		if u.Err != nil && len(u.Files) > 0 {
			u.Err = fmt.Errorf("its output cannot be read: %w", unit.AtSource([]*unit.Unit{u}, u.Err))
		}
	}
}

// Load reads the files of some units into a new set.
func (r *Renderer) Load(units ...*unit.Unit) (*manifest.Set, error) {
	set, sources := &manifest.Set{DefaultNamespace: r.Catalog.Namespace}, map[string]manifest.Source{}
	for _, u := range units {
		for _, f := range u.Files {
			if err := set.Load(f.Path, f.Data); err != nil {
				return nil, err
			}
			// Copies in different units are never duplicates.
			if u.Cluster != "" {
				f.Source.Owner = cmp.Or(f.Source.Owner, "part of "+u.Name)
			}
			f.Source.Unit, f.Source.Namespace, f.Source.Partial = u.Name, u.Namespace, u.MayChange()
			f.Source.IsInput = !u.Unchanged
			sources[f.Path] = f.Source
		}
		if u.Err != nil {
			sources[r.Catalog.Repository.Name(u.Definition())] = manifest.Source{Unit: u.Name, Unrendered: "cannot be rendered: " + u.Err.Error(), Remedy: Remedy(u)}
		}
	}
	set.SetSources(sources)
	return set, nil
}

// Remedy says what to do about a unit that cannot be rendered.
func Remedy(u *unit.Unit) string {
	switch err := u.Err; {
	case errors.Is(err, build.ErrRemote):
		return `commit a copy, made with "kustomize localize" or "helm pull --untar", or pipe "kustomize build" to meshpatch`
	case errors.Is(err, build.ErrNoHelm):
		return "install Helm 3.16 or later"
	case errors.Is(err, build.ErrDependency):
		return `run "helm dependency build" in the chart first`
	case errors.Is(err, build.ErrPlugin):
		return `pipe "kustomize build --enable-alpha-plugins --enable-exec" to meshpatch`
	case errors.Is(err, render.ErrOutside):
		return "run meshpatch from a directory that holds both, or move it into the repository"
	case errors.Is(err, errComponent):
		return "list it under components, or leave it out with --exclude"
	case u.Spec.IsChart:
		return "give it the values that it needs in " + unit.SettingsFile + ", or leave it out with --exclude"
	}
	return "correct it, or leave it out with --exclude"
}
