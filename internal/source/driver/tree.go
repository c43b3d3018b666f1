package driver

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/source/render"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

// Purpose is what the files of a source tree are read for.
type Purpose int

// The purposes.
const (
	// AsRendered takes every file for a plain manifest, as kubectl and Argo CD's directory source do.
	AsRendered Purpose = iota
	// ToStream prints every manifest, so a template that does not parse stays an error.
	ToStream
	// ToCheck gives a verdict, which has to name all that it does not cover.
	ToCheck
	// ToEdit changes files in place, which is worth a search of the whole repository for what uses them.
	ToEdit
	// BesideUnits reads what the kustomizations and charts of a source tree leave over, which may be nothing.
	BesideUnits
)

// StrayTemplate is the source of a file that holds "{{", does not parse, and is in no chart.
var StrayTemplate = manifest.Source{Unrendered: "is a template that belongs to no chart", Remedy: "render it and pipe the result to meshpatch, or leave it out with --exclude"}

// treeFile is a YAML or JSON file that the user named, or that is in a directory that the user named.
type treeFile struct {
	path, real string
	// templated is true if the file holds "{{".
	templated bool
	loaded    bool
	// err is why it did not load, although it should have if it is a manifest.
	err error
}

// MarkSources tells the patches and templates among the files read so far from the resources.
// It returns the first error that AddPath put off until it was known whether the file is a manifest.
// Files that are added afterwards are taken as rendered.
func (in *Input) MarkSources() error {
	if in.Purpose == AsRendered {
		return nil
	}
	files, purpose := in.treeFiles, in.Purpose
	in.treeFiles, in.Purpose = nil, AsRendered
	layout := render.NewLayout(render.Disk{MaxBytes: in.MaxBytes})
	var reals []string
	for _, file := range files {
		// A symlink may be listed by a kustomization above either of its ends.
		if absolute, err := filepath.Abs(file.path); err == nil {
			layout.AddParents(absolute)
		}
		layout.AddParents(file.real)
		reals = append(reals, file.real)
	}
	if purpose == ToEdit {
		layout.AddRepositories(reals)
	}
	given := map[*render.Kustomization]bool{}
	for _, file := range files {
		given[layout.KustomizationAt(file.path)] = true
	}
	sources := map[string]manifest.Source{}
	for _, file := range files {
		source := layout.Source(file.real, file.templated)
		isTemplate := source.Unrendered != "" && source.Owner != ""
		switch k := layout.KustomizationAt(file.path); {
		case k != nil:
			source = manifest.Source{Unrendered: whyUnrendered(k, purpose, given)}
		case file.err != nil && source.Unrendered == "" && purpose == BesideUnits && file.templated:
			source = StrayTemplate
		case file.err != nil && source.Unrendered == "" && purpose == BesideUnits && !in.named[file.real]:
			in.Unreadable = append(in.Unreadable, file.err)
			continue
		case file.err != nil && (source.Unrendered == "" || purpose == ToStream):
			return file.err
		case !file.loaded && file.err == nil && !isTemplate && !layout.IsPatch(file.real):
			continue
		}
		if source.Owner != "" || source.Unrendered != "" {
			sources[file.path] = source
		}
	}
	in.Set.SetSources(sources)
	if unrendered := in.Set.Unrendered(); len(unrendered) > 0 && len(in.Set.All()) == 0 && purpose != BesideUnits {
		return &OnlySourcesError{First: unrendered[0]}
	}
	return nil
}

// OnlySourcesError is for an input of nothing but kustomizations, patches and templates.
type OnlySourcesError struct{ First *manifest.Resource }

func (e *OnlySourcesError) Error() string {
	return fmt.Sprintf("the input holds no resource, only sources to render: %s %s; give check, -w or --diff the directory, or pipe in the output of kustomize build or helm template",
		e.First.Path(), e.First.Source().Unrendered)
}

// whyUnrendered returns what a kustomization does that the files of the input do not show, or "".
func whyUnrendered(k *render.Kustomization, purpose Purpose, given map[*render.Kustomization]bool) string {
	absent := slices.IndexFunc(k.Includes, func(included *render.Kustomization) bool { return !given[included] })
	switch fields := k.Transformations(); {
	case k.Err != nil:
		return "cannot be read as a kustomization (" + k.Err.Error() + ")"
	case k.HasInlinePatch():
		return render.HoldsPatch
	case purpose != ToCheck:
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
