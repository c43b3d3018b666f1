package config

import (
	"errors"
	"reflect"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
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
		return fn.Step{}, faultf("", "unknown function %q%s", word, hintOrList(word, l.names()))
	case "kind":
		kinds = slices.Concat([]string{PipelineKind}, kinds, []string{CheckKind})
	}
	return fn.Step{}, faultf(path, "unknown kind %q%s", word, hintOrList(word, kinds))
}

// maxName leaves room for the prefixes of generated resources.
const maxName = 200

func (l *loader) add(step fn.Step, spec *node.Node, path, namePath string) error {
	if step.Name != "" && (!fn.IsDNSSubdomain(step.Name) || len(step.Name) > maxName) {
		return faultf(namePath, "%q must be a Kubernetes name: lower-case letters, digits, - and .", step.Name)
	}
	if err := l.decodeSpec(spec, step.Config, path); err != nil {
		return err
	}
	if l.job.Check != nil {
		return faultf(path, checkRunsAlone)
	}
	if slices.ContainsFunc(l.job.Steps, func(other fn.Step) bool { return other.Definition == step.Definition && other.Name == step.Name }) {
		return faultf(namePath, "two %s steps have the name %q; give each its own", step.Definition.Kind, step.Name)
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
		return &fault{strings.Trim(path+"."+invalid.Field, "."), invalid.Cause}
	} else if err != nil {
		return &fault{path, err.Error()}
	}
	return nil
}
