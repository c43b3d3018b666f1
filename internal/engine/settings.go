package engine

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"slices"

	"meshpatch.dev/meshpatch/internal/edit/setting"
	"meshpatch.dev/meshpatch/internal/engine/config"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/source/plan"
	"meshpatch.dev/meshpatch/internal/source/trace"
	"meshpatch.dev/meshpatch/internal/source/unit"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// joinEdits makes one edit of those that the groups have for a declaration or a values file.
// It refuses one that a release of the readers would read otherwise than its own group wants.
func joinEdits(outcomes []outcome, readers []*unit.Unit) ([]setting.Edit, *fn.Finding) {
	var joined []setting.Edit
	own := map[*unit.Unit][]setting.Edit{}
	for _, o := range outcomes {
		for _, u := range o.units {
			own[u] = o.edits
		}
		for _, edit := range o.edits {
			i := slices.IndexFunc(joined, func(other setting.Edit) bool { return setting.SameDocument(other.Resource, edit.Resource) })
			if i < 0 {
				edit.After = node.Clone(edit.After)
				joined = append(joined, edit)
			} else if !setting.Merge(edit.Before, edit.After, joined[i].After) {
				return nil, fn.EditRefused.At(fn.At(edit.Resource, nil), "two clusters or overlays need different settings here; give each values of its own")
			}
		}
	}
	for _, edit := range joined {
		isDocument := func(r *manifest.Resource) bool { return setting.SameDocument(r, edit.Resource) }
		for _, u := range readers {
			wanted := edit.Before
			if i := slices.IndexFunc(own[u], func(other setting.Edit) bool { return isDocument(other.Resource) }); i >= 0 {
				wanted = own[u][i].After
			}
			for _, release := range u.Releases {
				if !setting.ReadsAlike(release, isDocument, wanted, edit.After) {
					return nil, fn.EditRefused.At(fn.At(edit.Resource, nil), "%s reads this too, and is not to get the change; include it in the run, or give it values of its own", u.Name)
				}
			}
		}
	}
	return joined, nil
}

// spareOthers refuses an upgrade's edit of a values file that a chart outside the run reads too, unless that is a part of Istio.
func (t *Tree) spareOthers(job *config.Job, files map[string]trace.Edit) *fn.Finding {
	if len(files) == 0 || newReviser(job) == nil {
		return nil
	}
	for _, r := range install.Unrelated(t.ReleasesAround(slices.Sorted(maps.Keys(files)))) {
		for _, layer := range r.Layers {
			// Values in a declaration or a generator's file may stand beside Istio's.
			whole, _ := layer.Whole()
			if _, edited := files[layer.File]; edited && whole.Resource != nil && whole.Root == whole.Resource.Root() {
				return fn.EditRefused.At(fn.At(layer.Resource, nil),
					"the chart %s in %s, which is no part of Istio, would change too; give Istio's charts their own values",
					r.Chart, r.Resource.Home().Path)
			}
		}
	}
	return nil
}

// withDeclarers adds an outcome without changes for each named unit that was not run, but declares a release that was.
func (t *Tree) withDeclarers(job *config.Job, outcomes []outcome, edits []setting.Edit) []outcome {
	for _, edit := range edits {
		for _, u := range t.Units {
			holds := slices.ContainsFunc(u.Files, func(f unit.File) bool {
				return f.Path == edit.Resource.Path() && t.IsNamed(cmp.Or(f.Real, u.Spec.Dir))
			})
			if !holds || slices.ContainsFunc(outcomes, func(o outcome) bool { return slices.Contains(o.units, u) }) {
				continue
			}
			if o, err := t.runSteps(job, nil, group{units: []*unit.Unit{u}}, false); err == nil {
				outcomes = append(outcomes, o)
			}
		}
	}
	return outcomes
}

// takeEdits makes each edit of a manifest in the outcome that holds that, and returns the edits of the other files.
func (t *Tree) takeEdits(outcomes []outcome, edits []setting.Edit) (map[string]trace.Edit, *fn.Finding) {
	files := map[string]trace.Edit{}
	for _, edit := range edits {
		var err error
		if edit.File != "" {
			err = t.editFile(files, edit)
		} else {
			err = editManifest(outcomes, edit)
		}
		if err != nil {
			return nil, fn.EditRefused.At(fn.At(edit.Resource, nil), "this has to change, but %v", err)
		}
	}
	return files, nil
}

func editManifest(outcomes []outcome, edit setting.Edit) error {
	err := errors.New("it is a template, or is not among the inputs; name its directory with -f, or make the change by hand")
	for _, o := range outcomes {
		r := o.twinOf(edit.Resource)
		switch {
		case r == nil:
			continue
		case node.Equal(r.Root(), edit.Before):
			*r.Root() = *node.Clone(edit.After)
		case !setting.Merge(edit.Before, edit.After, r.Root()):
			return errors.New("a function has changed it in another way")
		}
		err = nil
	}
	return err
}

// twinOf returns the outcome's own reading of a document, or nil.
func (o outcome) twinOf(r *manifest.Resource) *manifest.Resource {
	var twin *manifest.Resource
	for _, own := range o.order {
		if own.Implied() == nil && own.Path() == r.Path() && o.before[own].Identity() == r.Identity() && (twin == nil || setting.SameDocument(own, r)) {
			twin = own
		}
	}
	return twin
}

func (t *Tree) editFile(files map[string]trace.Edit, edit setting.Edit) error {
	file, known := files[edit.File]
	if !known {
		data, err := t.Repository.Disk.ReadFile(edit.File)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		file = trace.Edit{Original: data, Data: data, Creates: err != nil}
	}
	data, err := withDocument(file.Data, edit.Before, edit.After)
	if err != nil && edit.Resource.Source().Tracer != nil || errors.As(err, new(*manifest.Error)) {
		data, err = plan.EditTemplate(file.Data, edit.Resource, edit.Before, edit.After)
	}
	if err == nil && !bytes.Equal(data, file.Original) {
		file.Data = data
		files[edit.File] = file
	}
	return err
}

// withDocument returns a file in which the document that read as before reads as after.
func withDocument(data []byte, before, after *node.Node) ([]byte, error) {
	set, documents, err := manifest.OpenSource("", data)
	if err != nil {
		return nil, err
	}
	for _, document := range documents {
		if node.Equal(document.Root(), before) {
			*document.Root() = *after
			contents, err := set.Contents()
			if err != nil {
				return nil, err
			}
			return contents[0], nil
		}
	}
	if len(before.Content) > 0 {
		return nil, errors.New("it has a repeated key, or something else changed it after meshpatch read it")
	}
	text, err := manifest.EditText(string(data), func(root *node.Node) error {
		root.Content = append(root.Content, after.Content...)
		return nil
	})
	return []byte(text), err
}
