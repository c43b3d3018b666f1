package config

import (
	"slices"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/edit/setting"
	"meshpatch.dev/meshpatch/internal/engine/check"
	"meshpatch.dev/meshpatch/internal/engine/declared"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// Job is a loaded config: steps to run, or a check.
type Job struct {
	Steps []fn.Step
	// Check is not nil for the kind Check.
	Check *check.Config

	catalog fn.Catalog
}

// Run returns the findings, or an error if the input is unreadable. It refuses a change of what the input does not hold.
func (j *Job) Run(in fn.Input) (fn.Findings, error) {
	findings, edits, err := j.Edit(in, false)
	for _, edit := range edits {
		findings = append(findings, fn.EditRefused.At(fn.At(edit.Resource, nil), "this has to change too, which needs -w or --diff on its directory"))
	}
	return findings, err
}

// Edit is Run, but returns the edits of the documents outside the input that declare its charts. override is as in setting.Draft.
func (j *Job) Edit(in fn.Input, override bool) (fn.Findings, []setting.Edit, error) {
	if j.Check != nil {
		findings, err := j.Check.Run(j.catalog, in)
		return findings, nil, err
	}
	in.Definitions = j.catalog.Functions
	encrypted := sealedIn(in.Set)
	declared.Read(&in)
	draft := setting.Begin(in, override)
	findings, err := fn.Run(j.Steps, in)
	if err != nil || findings.Count(fn.Error) > 0 {
		draft.Discard()
		return findings, nil, err
	}
	edits, refusals := draft.End()
	return slices.Concat(findings, refusals, refuseEdits(encrypted, in.Set)), edits, nil
}

// InputFiles lists the files that the steps ask to have added to the input.
func (j *Job) InputFiles() []string {
	var files []string
	for _, step := range j.Steps {
		if reader, ok := step.Config.(fn.FileReader); ok {
			files = append(files, reader.InputFiles()...)
		}
	}
	return files
}

// sealed is a resource that SOPS has encrypted, as it was read. Its MAC covers the plain values too.
type sealed struct {
	resource *manifest.Resource
	place    fn.Place
	root     *node.Node
}

func sealedIn(set *manifest.Set) []sealed {
	var all []sealed
	for _, r := range set.All() {
		if r.Peek("sops", "mac") != nil {
			all = append(all, sealed{r, fn.At(r, nil), node.Clone(r.Root())})
		}
	}
	return all
}

// refuseEdits reports each of them that was changed or removed.
func refuseEdits(all []sealed, set *manifest.Set) fn.Findings {
	if len(all) == 0 {
		return nil
	}
	var findings fn.Findings
	present := lists.Set(set.All())
	for _, s := range all {
		if !present[s.resource] || !node.Equal(s.root, s.resource.Root()) {
			findings = append(findings, fn.EditRefused.At(s.place,
				"SOPS could no longer decrypt it after the change; decrypt the file, run meshpatch and encrypt it again"))
		}
	}
	return findings
}

const guardAnnotation = Group + "/guard"

// IsGuard reports whether a resource is the marker that fails a kustomize build in which meshpatch was skipped.
func IsGuard(r *manifest.Resource) bool {
	return r.Annotation(guardAnnotation) != ""
}
