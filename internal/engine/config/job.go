package config

import (
	"meshpatch.dev/meshpatch/internal/engine/check"
	"meshpatch.dev/meshpatch/internal/engine/declared"
	"meshpatch.dev/meshpatch/internal/fn"
)

// Job is a loaded config: steps to run, or a check.
type Job struct {
	Steps []fn.Step
	// Check is not nil for the kind Check.
	Check *check.Config

	catalog fn.Catalog
}

// Run returns the findings, or an error if the input is unreadable.
func (j *Job) Run(in fn.Input) (fn.Findings, error) {
	if j.Check != nil {
		return j.Check.Run(j.catalog, in)
	}
	in.Definitions = j.catalog.Functions
	encrypted := sealedIn(in.Set)
	declared.Read(&in)
	unwritten := declared.Guard(in.Set)
	findings, err := fn.Run(j.Steps, in)
	if findings.Count(fn.Error) == 0 {
		findings = append(findings, unwritten()...)
	}
	if len(encrypted) > 0 && findings.Count(fn.Error) == 0 {
		findings = append(findings, refuseEdits(encrypted, in.Set)...)
	}
	return findings, err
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
