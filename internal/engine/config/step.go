package config

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/engine/check"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

func (l *loader) names() []string {
	return lists.Map(l.job.catalog.Functions, (*fn.Definition).Name)
}

// resolve takes a kind or a function's name.
func (l *loader) resolve(word, path string) (fn.Step, error) {
	var kinds []string
	for _, definition := range l.job.catalog.Functions {
		if word == definition.Kind || word == definition.Name() {
			return fn.Step{Definition: definition, Config: definition.New()}, nil
		}
		kinds = append(kinds, definition.Kind)
	}
	switch path {
	case "function":
		return fn.Step{}, fn.Invalid("", "unknown function %q%s", word, hintOrList(word, l.names()))
	case "kind":
		kinds = slices.Concat([]string{PipelineKind}, kinds, []string{CheckKind})
	}
	return fn.Step{}, fn.Invalid(path, "unknown kind %q%s", word, hintOrList(word, kinds))
}

// maxName leaves room for the prefixes of generated resources.
const maxName = 200

func (l *loader) add(step fn.Step, spec *node.Node, path, namePath string) error {
	if step.Name != "" && (!fn.IsDNSSubdomain(step.Name) || len(step.Name) > maxName) {
		return fn.Invalid(namePath, "%q must be a Kubernetes name: lower-case letters, digits, - and .", step.Name)
	}
	if err := l.decodeSpec(spec, step.Config, path); err != nil {
		return err
	}
	if l.job.Check != nil {
		return fn.Invalid(path, checkRunsAlone)
	}
	if slices.ContainsFunc(l.job.Steps, func(other fn.Step) bool { return other.Definition == step.Definition && other.Name == step.Name }) {
		return fn.Invalid(namePath, "two %s steps have the name %q; give each its own", step.Definition.Kind, step.Name)
	}
	l.job.Steps = append(l.job.Steps, step)
	return nil
}

// decodeSpec fills the struct that into points at, and places an error of Validate below the path of the spec.
func (d *decoder) decodeSpec(spec *node.Node, into Spec, path string) error {
	if !node.IsNull(spec) {
		if err := d.decode(spec, reflect.ValueOf(into).Elem(), path, nil); err != nil {
			return err
		}
	}
	err := into.Validate()
	if invalid, ok := errors.AsType[*fn.FieldError](err); ok {
		return fn.Invalid(strings.Trim(path+"."+invalid.Field, "."), "%s", invalid.Cause)
	} else if err != nil {
		return fn.Invalid(path, "%v", err)
	}
	return nil
}

const checkRunsAlone = "a Check runs alone; give it a config of its own"

// isCheck takes the kind, or the word that stands in the place of a function's name.
func isCheck(word string) bool { return word == CheckKind || word == "check" }

func (l *loader) check(spec *node.Node, path string) error {
	if l.job.Check != nil || len(l.job.Steps) > 0 {
		return fn.Invalid(path, checkRunsAlone)
	}
	l.job.Check = &check.Config{}
	return l.decodeSpec(spec, &checkSpec{l.job.Check, l.job.catalog}, path)
}

// checkSpec is a Check with the catalog whose codes it may name.
type checkSpec struct {
	*check.Config
	catalog fn.Catalog
}

func (s *checkSpec) Validate() error { return s.Config.Validate(s.catalog) }

type pipeline struct {
	Steps []struct {
		Kind string     `json:"kind"`
		Name string     `json:"name"`
		Spec *node.Node `json:"spec"`
	} `json:"steps"`
}

func (p *pipeline) Validate() error {
	if len(p.Steps) == 0 {
		return fn.Invalid("steps", "a Pipeline needs at least one step")
	}
	return nil
}

func (l *loader) pipeline(name string, spec *node.Node) error {
	var p pipeline
	if err := l.decodeSpec(spec, &p, "spec"); err != nil {
		return err
	}
	unnamed := map[string]int{}
	for i, written := range p.Steps {
		path := fmt.Sprintf("spec.steps[%d]", i)
		if isCheck(written.Kind) {
			if err := l.check(written.Spec, path+".spec"); err != nil {
				return err
			}
			continue
		}
		step, err := l.resolve(written.Kind, path+".kind")
		if err != nil {
			return err
		}
		step.Pipeline, step.Name = name, written.Name
		if step.Name == "" {
			unnamed[step.Definition.Kind]++
			step.Name = stepName(name, unnamed[step.Definition.Kind])
		}
		if err := l.add(step, written.Spec, path+".spec", path+".name"); err != nil {
			return err
		}
	}
	return nil
}

// stepName names the nth step of one kind that has no name of its own.
func stepName(pipeline string, nth int) string {
	if nth == 1 {
		return pipeline
	}
	return fmt.Sprintf("%s-%d", cmp.Or(pipeline, "step"), nth)
}
