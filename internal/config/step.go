package config

import (
	"errors"
	"reflect"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/check"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/node"
)

// checkStep lets the kind Check go through the same decoding as a function.
type checkStep struct{ check.Config }

func (*checkStep) Validate() error { return nil }
func (*checkStep) Run(*fn.Pass)    {}

var checkDefinition = &fn.Definition{Kind: CheckKind, New: func() fn.Function { return &checkStep{} }}

func (l *loader) names() []string {
	var names []string
	for _, definition := range l.job.definitions {
		names = append(names, definition.Name())
	}
	return names
}

// resolve takes a kind or a function's name.
func (l *loader) resolve(word, path string) (fn.Step, error) {
	kinds := []string{PipelineKind}
	for _, definition := range append(slices.Clip(l.job.definitions), checkDefinition) {
		if word == definition.Kind || word == definition.Name() {
			return fn.Step{Definition: definition, Config: definition.New()}, nil
		}
		kinds = append(kinds, definition.Kind)
	}
	switch {
	case path == "function":
		return fn.Step{}, faultf("", "unknown function %q%s", word, hintOrList(word, l.names()))
	case path != "kind":
		kinds = kinds[1 : len(kinds)-1]
	}
	return fn.Step{}, faultf(path, "unknown kind %q%s", word, hintOrList(word, kinds))
}

// maxName leaves room for the prefixes of generated resources.
const maxName = 200

func (l *loader) add(step fn.Step, spec *node.Node, path, namePath string) error {
	if step.Name != "" && (!fn.IsDNSSubdomain(step.Name) || len(step.Name) > maxName) {
		return faultf(namePath, "%q must be a Kubernetes name: lower-case letters, digits, - and .", step.Name)
	}
	if err := l.decodeSpec(step.Config, spec, path); err != nil {
		return err
	}
	asCheck, isCheck := step.Config.(*checkStep)
	if l.job.Check != nil || isCheck && len(l.job.Steps) > 0 {
		return faultf(path, "a Check runs alone; give it a config of its own")
	}
	if isCheck {
		l.job.Check = &asCheck.Config
		return inSpec(path, asCheck.Config.Validate(l.job.definitions))
	}
	if slices.ContainsFunc(l.job.Steps, func(other fn.Step) bool { return other.Definition == step.Definition && other.Name == step.Name }) {
		return faultf(namePath, "two %s steps have the name %q; give each its own", step.Definition.Kind, step.Name)
	}
	l.job.Steps = append(l.job.Steps, step)
	return nil
}

func (l *loader) decodeSpec(config fn.Function, spec *node.Node, path string) error {
	if !node.IsNull(spec) {
		if err := l.decode(spec, reflect.ValueOf(config).Elem(), path, nil); err != nil {
			return err
		}
	}
	return inSpec(path, config.Validate())
}

// inSpec places an error of Validate below the path of the spec.
func inSpec(path string, err error) error {
	var invalid *fn.FieldError
	switch {
	case err == nil:
		return nil
	case errors.As(err, &invalid):
		return &fault{strings.Trim(path+"."+invalid.Field, "."), invalid.Cause}
	}
	return &fault{path, err.Error()}
}
