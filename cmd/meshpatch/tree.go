package main

import (
	"bytes"
	"context"

	"meshpatch.dev/meshpatch/functions"
	"meshpatch.dev/meshpatch/internal/engine"
	"meshpatch.dev/meshpatch/internal/source/driver"
	"meshpatch.dev/meshpatch/internal/source/render"
	"meshpatch.dev/meshpatch/internal/source/trace"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

// openTree renders the input if it is a source tree, and otherwise returns nil.
func (f *inputFlags) openTree(s streams, configFiles []string) (*engine.Tree, error) {
	paths, err := f.allPaths(s, configFiles)
	if err != nil || f.noRender {
		return nil, err
	}
	in, err := f.excluding()
	if err != nil {
		return nil, err
	}
	bar := newProgress(s, "rendered %d units")
	defer bar.clear()
	t, err := engine.Open(context.Background(), engine.Options{
		Paths: paths, Stdin: s.in, Input: in, Since: f.since, ToEdit: f.purpose == driver.ToEdit,
		Catalog: functions.All(), Progress: bar.update,
	})
	// A .meshpatch.yaml may exclude files of a directory that is no source tree.
	f.exclusions = in.Exclude
	return t, err
}

// placeByTemplate points the findings on a stream that Helm printed at the templates that it names.
func placeByTemplate(in *driver.Input) {
	for _, file := range in.Set.Files() {
		if file.Path != driver.StdinName || !bytes.Contains(file.Original(), []byte("---\n"+trace.SourceComment)) {
			continue
		}
		disk := render.Disk{MaxBytes: in.MaxBytes}
		here, _ := disk.Resolve(".") // without it no template is found
		sources := trace.NewSources(render.Repository{Disk: disk, Roots: []string{here}, Base: here})
		in.Set.AddSource(file.Path, manifest.Source{Tracer: sources.Piped(file.Path, here, file.Original())})
	}
}
