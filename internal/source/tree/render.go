package tree

import (
	"bytes"
	"slices"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/source/unit"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

// renderSelected renders the units that the user asked for, and all that can be their context. An edit may reach any cluster.
func (t *Tree) renderSelected() (err error) {
	wanted := map[string]bool{"": true}
	for _, u := range t.Units {
		if t.Cluster != "" && u.Cluster != t.Cluster {
			u.Unchanged, u.Elsewhere = true, true
		}
		wanted[u.Cluster] = wanted[u.Cluster] || !u.Elsewhere || t.Mode == Edit
	}
	t.Renderer.Render(lists.Filter(t.Units, func(u *unit.Unit) bool { return wanted[u.Cluster] }))
	t.dropUnusableDefaults()
	t.readUnrendered()
	for _, u := range t.Units {
		if wanted[u.Cluster] && !u.IsRendered() && err == nil {
			u.Set, err = t.Renderer.Load(u)
		}
	}
	return err
}

// dropUnusableDefaults leaves out a chart's defaults if they do not render and its values files do: nobody deploys them.
func (t *Tree) dropUnusableDefaults() {
	usable := map[string]bool{}
	for _, u := range t.Units {
		usable[u.Spec.Dir] = usable[u.Spec.Dir] || u.Err == nil && len(u.Spec.Release.ValuesFiles) > 0
	}
	// A cause that lies in the chart is the same with each values file.
	reported := map[string]bool{}
	t.Units = slices.DeleteFunc(t.Units, func(u *unit.Unit) bool {
		if !u.Spec.IsChart || u.Err == nil || u.Deployed {
			return false
		}
		cause := u.Spec.Dir + ": " + u.Err.Error()
		repeated := reported[cause]
		reported[cause] = true
		return repeated || usable[u.Spec.Dir] && len(u.Spec.Release.ValuesFiles) == 0
	})
}

// readUnrendered gives each unit that did not render those of its files that are manifests as they stand, unless another unit covers them.
func (t *Tree) readUnrendered() {
	covered := lists.Set(unit.InputsOf(lists.Filter(t.Units, func(u *unit.Unit) bool { return u.Err == nil })))
	for _, u := range t.Units {
		if u.Err == nil {
			continue
		}
		u.Files, u.Apart = nil, true
		if u.Elsewhere {
			continue
		}
		for _, path := range u.Manifests() {
			data, err := t.Repository.ReadFile(path)
			templated := bytes.Contains(data, []byte("{{"))
			source := t.Layout.Source(path, templated)
			if err != nil || covered[path] || t.Exclude.Match(path) || source.Unrendered != "" || !manifest.LooksLikeManifest(data) {
				continue
			}
			covered[path] = true
			f := unit.File{Path: t.Repository.Name(path), Real: path, Data: data, Source: source}
			// The unit's own error tells of a file that does not parse.
			if parses(f) == nil {
				u.Files = append(u.Files, f)
			}
		}
	}
}
