package engine

import (
	"maps"
	"slices"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/engine/config"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/source/plan"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

// reviser joins the steps of a job that are Revisers, and keeps what they say of lines.
type reviser struct {
	steps    []fn.Reviser
	findings fn.Findings
}

// newReviser returns nil for a job without such a step.
func newReviser(job *config.Job) *reviser {
	r := &reviser{}
	for _, step := range job.Steps {
		if own, ok := step.Config.(fn.Reviser); ok {
			r.steps = append(r.steps, own)
		}
	}
	if len(r.steps) == 0 {
		return nil
	}
	return r
}

// Successors implements plan.Reviser.
func (r *reviser) Successors(value string) map[string]string {
	all := map[string]string{}
	for _, step := range r.steps {
		maps.Copy(all, step.Successors(value))
	}
	return all
}

// Revise implements plan.Reviser.
func (r *reviser) Revise(file string, number int, line string, isEdited bool) string {
	for _, step := range r.steps {
		var finding *fn.Finding
		if line, finding = step.Revise(line, isEdited); finding != nil {
			finding.Place = fn.Place{Resource: manifest.StandIn(file), Line: number}
			r.findings = append(r.findings, finding)
		}
	}
	return line
}

// Owns implements plan.Reviser.
func (r *reviser) Owns(variable, value string) bool {
	return slices.ContainsFunc(r.steps, func(step fn.Reviser) bool { return step.Owns(variable, value) })
}

func (r *reviser) nameReaders(unseen plan.Unseen) *fn.Finding {
	finding := r.steps[0].Unseen(unseen.Variable, lists.Map(unseen.Readers, (*manifest.Resource).String))
	finding.Place = fn.At(unseen.Readers[0], nil)
	return finding
}

// beside returns the findings on lines of which no other finding speaks.
func (r *reviser) beside(others fn.Findings) fn.Findings {
	return slices.DeleteFunc(r.findings, func(own *fn.Finding) bool {
		return own.Change == "" && slices.ContainsFunc(others, func(other *fn.Finding) bool { return other.Origin() == own.Origin() })
	})
}
