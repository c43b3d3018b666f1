// Package config reads what users ask for: a typed config, a Pipeline, a ConfigMap or key=value pairs.
package config

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/check"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/manifest"
	"meshpatch.dev/meshpatch/internal/node"
)

// The API group and version of every config, and the kinds that are not functions.
const (
	Group        = "meshpatch.dev"
	APIVersion   = Group + "/v1alpha1"
	PipelineKind = "Pipeline"
	CheckKind    = "Check"
)

// kptName is what kpt calls every ConfigMap that it makes from configMap.
const kptName = "function-input"

type envelope struct {
	APIVersion string     `json:"apiVersion"`
	Kind       string     `json:"kind"`
	Metadata   *node.Node `json:"metadata"`
	Spec       *node.Node `json:"spec"`
}

type pipeline struct {
	Steps []struct {
		Kind string     `json:"kind"`
		Name string     `json:"name"`
		Spec *node.Node `json:"spec"`
	} `json:"steps"`
}

// loader builds one Job.
type loader struct {
	decoder
	job *Job
}

func newLoader(definitions []*fn.Definition) *loader {
	return &loader{decoder{lines: map[string]int{}}, &Job{definitions: definitions}}
}

// Load reads a config file. Several documents run in order.
func Load(path string, data []byte, definitions []*fn.Definition) (*Job, error) {
	roots, err := manifest.ParseFile(path, data)
	if err != nil {
		return nil, err
	}
	if len(roots) == 0 {
		return nil, &manifest.Error{Path: path, Cause: "the config file is empty"}
	}
	l := newLoader(definitions)
	for _, root := range roots {
		l.lines = map[string]int{"": root.Line}
		if err := l.document(root); err != nil {
			line, f := root.Line, (*fault)(nil)
			if errors.As(err, &f) {
				line = l.line(f.path)
			}
			return nil, &manifest.Error{Path: path, Line: line, Cause: err.Error()}
		}
	}
	return l.job, nil
}

// FromNode reads the functionConfig of a ResourceList.
func FromNode(root *node.Node, definitions []*fn.Definition) (*Job, error) {
	if node.IsNull(root) {
		return nil, errors.New("the ResourceList has no functionConfig; give the function a config, or a ConfigMap with the key \"function\"")
	}
	l := newLoader(definitions)
	if err := l.document(root); err != nil {
		return nil, fmt.Errorf("%s %s: %w", node.Text(root, "kind"), node.Text(root, "metadata", "name"), err)
	}
	return l.job, nil
}

// FromPairs reads a function's name and its key=value arguments.
func FromPairs(function string, pairs []string, definitions []*fn.Definition) (*Job, error) {
	data := node.Map()
	for _, pair := range pairs {
		key, value, found := strings.Cut(pair, "=")
		if !found {
			return nil, fmt.Errorf("%q is not key=value; input files go after -f", pair)
		}
		if err := setOnce(data, "", key, node.String(value)); err != nil {
			return nil, err
		}
	}
	l := newLoader(definitions)
	return l.job, l.pairs(function, "", data)
}

func (l *loader) document(root *node.Node) error {
	name := node.Text(root, "metadata", "name")
	if node.Text(root, "kind") == "ConfigMap" {
		return l.configMap(root, name)
	}
	if version := node.Text(root, "apiVersion"); version != APIVersion {
		return faultf("", "this is no meshpatch config: apiVersion must be %s, not %q", APIVersion, version)
	}
	var e envelope
	if err := l.decode(root, reflect.ValueOf(&e).Elem(), "", nil); err != nil {
		return err
	}
	if e.Kind == PipelineKind {
		return l.pipeline(name, e.Spec)
	}
	step, err := l.resolve(e.Kind, "kind")
	if err != nil {
		return err
	}
	step.Name = name
	return l.add(step, e.Spec, "spec", "metadata.name")
}

func (l *loader) configMap(root *node.Node, name string) error {
	data := node.Clone(node.Get(root, "data"))
	function := node.Delete(data, "function")
	if node.Text(function) == "" {
		return faultf("", "the ConfigMap needs the key \"function\" under data%s", hintOrList("", l.names()))
	}
	l.lines["function"] = function.Line
	if name == kptName {
		name = ""
	}
	return l.pairs(function.Value, name, data)
}

func (l *loader) pairs(function, name string, data *node.Node) error {
	step, err := l.resolve(function, "function")
	if err != nil {
		return err
	}
	if step.Name = name; node.Get(data, "name") != nil {
		step.Name = node.Text(node.Delete(data, "name"))
	}
	spec := node.Map()
	for key, value := range node.Fields(data) {
		l.lines[""] = value.Line
		if err := setPair(spec, reflect.TypeOf(step.Config).Elem(), key, value); err != nil {
			return err
		}
	}
	return l.add(step, spec, "", "name")
}

func (l *loader) pipeline(name string, spec *node.Node) error {
	var p pipeline
	if !node.IsNull(spec) {
		if err := l.decode(spec, reflect.ValueOf(&p).Elem(), "spec", nil); err != nil {
			return err
		}
	}
	if len(p.Steps) == 0 {
		return faultf("spec.steps", "a Pipeline needs at least one step")
	}
	unnamed := map[string]int{}
	for i, written := range p.Steps {
		path := fmt.Sprintf("spec.steps[%d]", i)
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
	switch {
	case nth == 1:
		return pipeline
	case pipeline == "":
		return fmt.Sprintf("step-%d", nth)
	}
	return fmt.Sprintf("%s-%d", pipeline, nth)
}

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

var validName = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`)

// maxName leaves room for the prefixes of generated resources.
const maxName = 200

func (l *loader) add(step fn.Step, spec *node.Node, path, namePath string) error {
	if step.Name != "" && (!validName.MatchString(step.Name) || len(step.Name) > maxName) {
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
