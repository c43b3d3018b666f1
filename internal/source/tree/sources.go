package tree

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/source/driver"
	"meshpatch.dev/meshpatch/internal/source/render"
	"meshpatch.dev/meshpatch/internal/source/trace"
	"meshpatch.dev/meshpatch/internal/source/unit"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

var strayTemplate = manifest.Source{
	Unrendered: "is a template that belongs to no chart",
	Remedy:     "render it and pipe the result to meshpatch, or leave it out with --exclude",
}

// read adds the manifests at some paths to the input.
func (t *Tree) read(paths []string) error {
	for _, path := range paths {
		var err error
		if path == "-" {
			err = t.readStdin()
		} else {
			err = t.Input.AddPath(path)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// readStdin points the findings on a stream that Helm printed at the templates that it names.
func (t *Tree) readStdin() error {
	data := t.Stdin
	if bytes.Contains(data, []byte("---\n"+trace.SourceComment)) {
		here, _ := t.Repository.Disk.Resolve(".") // without it no template is found
		sources := trace.NewSources(render.Repository{Disk: t.Repository.Disk, Roots: []string{here}, Base: here})
		t.Input.Set.AddSource(driver.StdinName, manifest.Source{Tracer: sources.Piped(driver.StdinName, here, data)})
	}
	return t.Input.Set.Load(driver.StdinName, data)
}

// readFiles reads the files that no unit uses, and tells the patches and templates among them from the resources.
// It returns those that should be manifests and do not load.
func (t *Tree) readFiles() (broken []driver.Found, err error) {
	var files []driver.Found
	t.Input.Defer = func(file driver.Found) { files = append(files, file) }
	err = t.read(t.Paths)
	t.Input.Defer = nil
	if err != nil {
		return nil, err
	}
	layout := t.layoutAround(files)
	given := lists.Set(lists.Map(files, func(file driver.Found) *render.Kustomization { return layout.KustomizationAt(file.Path) }))
	sources := map[string]manifest.Source{}
	for _, file := range t.Input.Set.Files() {
		if file.Source().Tracer != nil {
			sources[file.Path] = file.Source()
		}
	}
	for _, file := range files {
		source := layout.Source(file.Real, file.Templated)
		isTemplate := source.Unrendered != "" && source.Owner != ""
		switch k := layout.KustomizationAt(file.Path); {
		case k != nil:
			source = manifest.Source{Unrendered: t.whyUnrendered(k, given)}
		case file.Err != nil && (source.Unrendered == "" || t.Mode == Print):
			broken = append(broken, file)
			continue
		case !file.Loaded && file.Err == nil && !isTemplate && !layout.IsPatch(file.Real):
			continue
		}
		if source.Owner != "" || source.Unrendered != "" {
			sources[file.Path] = source
		}
	}
	t.Input.Set.SetSources(sources)
	return broken, nil
}

// layoutAround reads the kustomizations and charts that may use the files.
func (t *Tree) layoutAround(files []driver.Found) *render.Layout {
	layout := render.NewLayout(t.Repository.Disk)
	layout.Roots = t.Repository.Roots
	for _, file := range files {
		// A symlink may be listed by a kustomization above either of its ends.
		if absolute, err := filepath.Abs(file.Path); err == nil {
			layout.AddParents(absolute)
		}
		layout.AddParents(file.Real)
	}
	if t.Mode == Edit && t.IsPlain {
		layout.AddRepositories(lists.Map(files, func(file driver.Found) string { return file.Real }))
	}
	return layout
}

// whyUnrendered returns what a kustomization does that the files of the input do not show, or "".
func (t *Tree) whyUnrendered(k *render.Kustomization, given map[*render.Kustomization]bool) string {
	absent := slices.IndexFunc(k.Includes, func(included *render.Kustomization) bool { return !given[included] })
	switch fields := k.Transformations; {
	case k.Err != nil:
		return "cannot be read as a kustomization (" + k.Err.Error() + ")"
	case k.HasInlinePatch():
		return render.HoldsPatch
	case t.Mode != Check || !t.IsPlain:
		return ""
	case len(fields) > 0:
		return "changes its resources with " + strings.Join(fields, ", ")
	case len(k.Missing) > 0:
		return "includes " + k.Missing[0] + ", which is not on the disk"
	case absent >= 0:
		return "includes " + k.Includes[absent].Name + ", which is not in the input"
	}
	return ""
}

// takeAsTheyAre makes the files one unit. Nothing is parsed for that, or read twice.
func (t *Tree) takeAsTheyAre(broken []driver.Found) error {
	if len(broken) > 0 {
		return broken[0].Err
	}
	if err := t.read(t.Rendered); err != nil {
		return err
	}
	u := &unit.Unit{Namespace: t.Namespace, Set: t.Input.Set}
	for _, f := range t.Input.Set.Files() {
		u.Add(t.fileOf(f))
	}
	t.Units = []*unit.Unit{u}
	return nil
}

func (t *Tree) fileOf(f *manifest.File) unit.File {
	return unit.File{Path: f.Path, Real: t.Input.RealPath(f), Data: f.Original(), Source: f.Source()}
}

// RequireManifests refuses plain files among which there is nothing to check or patch.
func (t *Tree) RequireManifests() error {
	set := t.Input.Set
	switch unrendered := set.Unrendered(); {
	case !t.IsPlain:
	case len(unrendered) > 0 && len(set.All()) == 0:
		return fmt.Errorf("the input holds no resource, only sources to render: %s %s; "+
			"give check, -w or --diff the directory, or pipe in the output of kustomize build or helm template",
			unrendered[0].Path(), unrendered[0].Source().Unrendered)
	case len(set.Files()) == 0:
		return fmt.Errorf("%s: no manifests in any .yaml, .yml or .json file", strings.Join(slices.Concat(t.Paths, t.Rendered), ", "))
	}
	return nil
}
