// Package config reads what users ask for: a typed config, a Pipeline, a ConfigMap or key=value pairs.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/spell"
	"meshpatch.dev/meshpatch/internal/engine/check"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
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

// loader builds one Job.
type loader struct {
	decoder
	job *Job
}

func newLoader(catalog fn.Catalog) *loader {
	return &loader{decoder{lines: map[string]int{}}, &Job{catalog: catalog}}
}

// Load reads a config file. Several documents run in order.
func Load(path string, data []byte, catalog fn.Catalog) (*Job, error) {
	roots, err := manifest.ParseFile(path, data)
	if err != nil {
		return nil, err
	}
	if len(roots) == 0 {
		return nil, &manifest.Error{Path: path, Cause: "the config file is empty"}
	}
	l := newLoader(catalog)
	for _, root := range roots {
		l.lines = map[string]int{"": root.Line}
		if err := l.document(root); err != nil {
			return nil, l.inFile(path, err)
		}
	}
	return l.job, nil
}

// FromNode reads the functionConfig of a ResourceList.
func FromNode(root *node.Node, catalog fn.Catalog) (*Job, error) {
	if node.IsNull(root) {
		return nil, errors.New("the ResourceList has no functionConfig; give the function a config, or a ConfigMap with the key \"function\"")
	}
	l := newLoader(catalog)
	if err := l.document(root); err != nil {
		return nil, fmt.Errorf("%s %s: %w", node.Text(root, "kind"), node.Text(root, "metadata", "name"), err)
	}
	return l.job, nil
}

// FromPairs reads a function's name and its key=value arguments.
func FromPairs(function string, pairs []string, catalog fn.Catalog) (*Job, error) {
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
	l := newLoader(catalog)
	return l.job, l.pairs(function, "", data)
}

func (l *loader) document(root *node.Node) error {
	name := node.Text(root, "metadata", "name")
	if node.Text(root, "kind") == "ConfigMap" {
		return l.configMap(root, name)
	}
	if version := node.Text(root, "apiVersion"); version != APIVersion {
		return fn.Invalid("", "this is no meshpatch config: apiVersion must be %s, not %q", APIVersion, version)
	}
	var e envelope
	if err := l.decode(root, reflect.ValueOf(&e).Elem(), "", nil); err != nil {
		return err
	}
	if err := l.metadata(e.Metadata); err != nil {
		return err
	}
	if e.Kind == PipelineKind {
		return l.pipeline(name, e.Spec)
	}
	if isCheck(e.Kind) {
		return l.check(e.Spec, "spec")
	}
	step, err := l.resolve(e.Kind, "kind")
	if err != nil {
		return err
	}
	step.Name = name
	return l.add(step, e.Spec, "spec", "metadata.name")
}

var metadataKeys = []string{
	"name", "namespace", "labels", "annotations", "generateName", "uid", "resourceVersion", "generation", "selfLink",
	"creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds", "ownerReferences", "finalizers", "managedFields",
}

// metadata refuses what Kubernetes does not have there, such as a spec that is indented too far.
func (l *loader) metadata(metadata *node.Node) error {
	if !node.IsNull(metadata) && !node.IsMap(metadata) {
		return fn.Invalid("metadata", "must be a map, not %s", node.Describe(metadata))
	}
	for key := range node.Fields(metadata) {
		path := node.JoinPath("metadata", key)
		if l.lines[path] = node.Key(metadata, key).Line; !slices.Contains(metadataKeys, key) {
			return fn.Invalid(path, "unknown key%s", cmp.Or(spell.Hint(key, metadataKeys), "; check its indentation"))
		}
	}
	return nil
}

func (l *loader) configMap(root *node.Node, name string) error {
	data := node.Clone(node.Get(root, "data"))
	function := node.Delete(data, "function")
	if node.Text(function) == "" {
		return fn.Invalid("", "the ConfigMap needs the key \"function\" under data%s", hintOrList("", l.names()))
	}
	l.lines["function"] = function.Line
	if name == kptName {
		name = ""
	}
	return l.pairs(function.Value, name, data)
}

func (l *loader) pairs(function, name string, data *node.Node) error {
	if given := node.Delete(data, "name"); given != nil {
		name = node.Text(given)
	}
	if isCheck(function) {
		spec, err := l.specFromPairs(data, reflect.TypeFor[check.Config]())
		if err != nil {
			return err
		}
		return l.check(spec, "")
	}
	step, err := l.resolve(function, "function")
	if err != nil {
		return err
	}
	step.Name = name
	spec, err := l.specFromPairs(data, reflect.TypeOf(step.Config).Elem())
	if err != nil {
		return err
	}
	return l.add(step, spec, "", "name")
}

func (l *loader) specFromPairs(data *node.Node, config reflect.Type) (*node.Node, error) {
	spec := node.Map()
	for key, value := range node.Fields(data) {
		l.lines[""] = value.Line
		if err := setPair(spec, config, key, value); err != nil {
			return nil, err
		}
	}
	return spec, nil
}
