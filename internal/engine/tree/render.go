package tree

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"meshpatch.dev/meshpatch/internal/base/crash"
	"meshpatch.dev/meshpatch/internal/engine/config"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/host/krm"
	"meshpatch.dev/meshpatch/internal/source/build"
	"meshpatch.dev/meshpatch/internal/source/render"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// rendering is one render, which the units of several clusters may share.
type rendering struct {
	once   sync.Once
	stream []byte
	err    error
}

func renderKey(spec build.Spec) string { return node.JSON(node.From(spec)) }

// meshAPIs are the APIs that Helm is told the cluster has. A chart that asks would otherwise leave out its Istio resources.
var meshAPIs = sync.OnceValue(func() []string {
	var all []string
	for _, api := range []struct{ group, versions, kinds string }{
		{"networking.istio.io", "v1alpha3 v1beta1 v1", "EnvoyFilter VirtualService Gateway DestinationRule ServiceEntry Sidecar"},
		{"security.istio.io", "v1beta1 v1", "AuthorizationPolicy RequestAuthentication PeerAuthentication"},
		{"gateway.networking.k8s.io", "v1beta1 v1", "Gateway HTTPRoute"},
	} {
		for version := range strings.FieldsSeq(api.versions) {
			all = append(all, api.group+"/"+version)
			for kind := range strings.FieldsSeq(api.kinds) {
				all = append(all, api.group+"/"+version+"/"+kind)
			}
		}
	}
	return all
})

func (t *Tree) renderer() build.Renderer { return t.rendererWith(nil) }

// rendererWith renders the tree as it would be after some edits.
func (t *Tree) rendererWith(edits map[string][]byte) build.Renderer {
	r := build.Renderer{Repository: t.repository, APIVersions: meshAPIs(), InflateCharts: true, KeepSchemaText: true}
	r.Edits = edits
	r.Apply = func(root *node.Node, dir string, stream []byte) ([]byte, error) {
		return t.applyConfig(r.Repository, root, dir, stream)
	}
	return r
}

// applyConfig does what meshpatch does as a transformer or generator of the kustomization in dir.
func (t *Tree) applyConfig(repository render.Repository, root *node.Node, dir string, stream []byte) ([]byte, error) {
	job, err := config.FromNode(root, t.Definitions)
	if err != nil {
		return nil, err
	}
	set := &manifest.Set{}
	err = set.Load(repository.Name(dir), stream)
	for _, name := range job.InputFiles() {
		path, notFound := repository.Find(dir, name)
		data, unread := repository.ReadFile(path)
		err = cmp.Or(err, notFound, unread, set.Load(repository.Name(path), data))
	}
	// What a Check finds is reported with the unit's other findings.
	var findings fn.Findings
	if err == nil && job.Check == nil {
		findings, err = job.Run(fn.Input{Set: set})
	}
	if i := slices.IndexFunc(findings, func(f *fn.Finding) bool { return f.Severity == fn.Error }); i >= 0 {
		err = fmt.Errorf("its %s fails with %s: %s", node.Text(root, "kind"), findings[i].Rule.Code, findings[i].Message)
	}
	if err != nil {
		return nil, err
	}
	for _, r := range set.All() {
		if krm.IsGuard(r) {
			set.Remove(r)
		}
	}
	pieces, err := set.Stream()
	return bytes.Join(pieces, nil), err
}

func (t *Tree) renderingOf(u *unit) *rendering {
	key := renderKey(u.spec)
	if t.renders[key] == nil {
		t.renders[key] = &rendering{}
	}
	return t.renders[key]
}

var errComponent = errors.New("it is a component that no kustomization lists")

func (r *rendering) run(t *Tree, u *unit) ([]byte, error) {
	r.once.Do(func() { r.stream, r.err = t.renderAfresh(u, nil) })
	return substitute(r.stream, u.variables), r.err
}

func (t *Tree) streamOf(u *unit) ([]byte, error) { return t.renderingOf(u).run(t, u) }

func (t *Tree) renderAfresh(u *unit, edits map[string][]byte) (stream []byte, err error) {
	switch k := u.kustomization; {
	case k != nil && k.Err != nil:
		return nil, k.Err
	case k != nil && k.IsComponent():
		return nil, errComponent
	}
	spec := u.spec
	guessed := spec.IsChart && spec.Release.Namespace == ""
	if guessed {
		spec.Release.Namespace = standIn
	}
	err = crash.Guard(func() error {
		stream, err = t.rendererWith(edits).Render(t.ctx, spec)
		return err
	})
	if guessed {
		stream = t.withoutStandIn(u, stream)
	}
	return stream, err
}

// inParallel does some work for each unit, on all cores.
func (t *Tree) inParallel(units []*unit, work func(i int, u *unit)) {
	if len(slices.DeleteFunc(slices.Clone(units), func(u *unit) bool { return u.kustomization == nil })) > 1 {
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
			if t.rendered++; t.Progress != nil {
				t.Progress(t.rendered)
			}
			progress.Unlock()
			<-slots
		})
	}
	workers.Wait()
}

// render gives each unit that needs one its stream, or its error.
func (t *Tree) render(units []*unit) {
	units = slices.DeleteFunc(slices.Clone(units), func(u *unit) bool { return !u.isRendered() })
	renderings := make([]*rendering, len(units))
	for i, u := range units {
		renderings[i] = t.renderingOf(u)
	}
	t.inParallel(units, func(i int, u *unit) {
		u.err = crash.Guard(func() error {
			stream, err := renderings[i].run(t, u)
			if err != nil {
				return err
			}
			// Findings go by the tracer. The path differs from that of every other file, and tells by its directory which Application deploys it.
			path := filepath.Join(u.spec.Dir, "<"+url.PathEscape(u.name)+">")
			u.files = []file{{path: path, data: stream, source: manifest.Source{Owner: "part of " + u.name, Tracer: u.output(t.sources, stream)}}}
			// Helm prints some YAML that kubectl would reject, and kustomize none.
			if u.set, err = t.load(u); err == nil && u.spec.IsChart {
				err = u.set.ParseAll()
			}
			return err
		})
	})
	for _, u := range units {
		if u.err != nil && len(u.files) > 0 {
			u.err = fmt.Errorf("its output cannot be read: %w", t.atSource(u.err))
		}
	}
}

// atSource moves an error in a rendered stream to the place where that text was written.
func (t *Tree) atSource(err error) error {
	fault, ok := errors.AsType[*manifest.Error](err)
	for _, u := range t.units {
		if ok && len(u.files) == 1 && u.files[0].path == fault.Path && u.files[0].source.Tracer != nil {
			origin := u.files[0].source.Tracer.Trace(fault.Line, "")
			return &manifest.Error{Path: origin.Path, Line: origin.Line, Cause: fault.Cause}
		}
	}
	return err
}

func (t *Tree) renderSelected() error {
	changed := slices.DeleteFunc(slices.Clone(t.units), func(u *unit) bool { return u.unchanged })
	waitForSearch := meanwhile(t.searchUnchanged)
	t.render(changed)
	if err := waitForSearch(); err != nil {
		return err
	}
	t.dropUnusableDefaults()
	if err := t.readUnrendered(); err != nil {
		return err
	}
	if err := t.loadPlain(changed); err != nil {
		return err
	}
	context := t.contextFor(changed)
	t.render(context)
	return t.loadPlain(context)
}

func (t *Tree) loadPlain(units []*unit) (err error) {
	for _, u := range units {
		if !u.isRendered() && err == nil {
			u.set, err = t.load(u)
		}
	}
	return err
}

// dropUnusableDefaults leaves out a chart's defaults if they do not render and its values files do: nobody deploys them.
func (t *Tree) dropUnusableDefaults() {
	usable := map[string]bool{}
	for _, u := range t.units {
		usable[u.spec.Dir] = usable[u.spec.Dir] || u.err == nil && len(u.spec.Release.ValuesFiles) > 0
	}
	// A cause that lies in the chart is the same with each values file.
	reported := map[string]bool{}
	t.units = slices.DeleteFunc(t.units, func(u *unit) bool {
		if !u.spec.IsChart || u.err == nil || u.cluster != "" {
			return false
		}
		cause := u.spec.Dir + ": " + u.err.Error()
		repeated := reported[cause]
		reported[cause] = true
		return repeated || usable[u.spec.Dir] && len(u.spec.Release.ValuesFiles) == 0
	})
}

// readUnrendered gives each unit that did not render those of its files that are manifests as they stand, unless another unit covers them.
func (t *Tree) readUnrendered() error {
	covered := map[string]bool{}
	for _, u := range t.units {
		for _, path := range u.inputs {
			covered[path] = covered[path] || u.err == nil
		}
	}
	for _, u := range t.units {
		if u.err == nil || u.unchanged {
			continue
		}
		u.files, u.apart = nil, true
		for _, path := range u.manifests() {
			data, err := t.repository.ReadFile(path)
			templated := bytes.Contains(data, []byte("{{"))
			source := t.layout.Source(path, templated)
			if err != nil || covered[path] || source.Unrendered != "" || !manifest.LooksLikeManifest(data) {
				continue
			}
			covered[path] = true
			f := file{path: t.repository.Name(path), real: path, data: data, source: source}
			set := &manifest.Set{}
			if err := cmp.Or(set.Load(f.path, data), set.ParseAll()); err == nil {
				u.files = append(u.files, f)
			} else if !templated {
				return err
			}
		}
	}
	return nil
}

// load reads the files of some units into a new set.
func (t *Tree) load(units ...*unit) (*manifest.Set, error) {
	set, sources := &manifest.Set{DefaultNamespace: t.Input.Set.DefaultNamespace}, map[string]manifest.Source{}
	for _, u := range units {
		for _, f := range u.files {
			if err := set.Load(f.path, f.data); err != nil {
				return nil, err
			}
			// Copies in different units are never duplicates.
			if u.cluster != "" {
				f.source.Owner = cmp.Or(f.source.Owner, "part of "+u.name)
			}
			f.source.Unit, f.source.Namespace = u.name, u.namespace
			sources[f.path] = f.source
		}
		if u.err != nil {
			sources[t.repository.Name(u.definition())] = manifest.Source{Unit: u.name, Unrendered: "cannot be rendered: " + u.err.Error(), Remedy: remedy(u)}
		}
	}
	set.SetSources(sources)
	return set, nil
}

func remedy(u *unit) string {
	switch err := u.err; {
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
	case u.spec.IsChart:
		return "give it the values that it needs in " + config.RepositoryFile + ", or leave it out with --exclude"
	}
	return "correct it, or leave it out with --exclude"
}
