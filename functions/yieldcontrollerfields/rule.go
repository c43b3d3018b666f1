package yieldcontrollerfields

import (
	"fmt"
	"path"
	"slices"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// The actions of a rule.
const (
	drop         = "drop"
	dropEmpty    = "drop-empty"
	ignore       = "ignore"
	ignoreOrDrop = "ignore-or-drop"
	freeze       = "freeze"
	keep         = "keep"
)

// Rule names fields that a controller writes, and what to do where a manifest has them.
type Rule struct {
	Group     string            `json:"group,omitempty" doc:"The API group. Omitted means any."`
	Kind      string            `json:"kind" doc:"The kind."`
	Name      string            `json:"name,omitempty" doc:"The name, in which * matches any text. Omitted means any."`
	Namespace string            `json:"namespace,omitempty" doc:"The namespace. Omitted means any."`
	Labels    map[string]string `json:"labels,omitempty" doc:"Labels that the resource must have."`
	Fields    []string          `json:"fields" doc:"Paths such as spec.replicas, webhooks[*].rules, webhooks[name=a.example.com].rules or metadata.annotations[example.com/status]."`
	Action    string            `json:"action,omitempty" enum:"drop,drop-empty,ignore,ignore-or-drop,freeze,keep" doc:"drop (the default) removes the field; drop-empty only a placeholder. ignore keeps it and tells the applier to leave it alone; ignore-or-drop drops it where the applier cannot. freeze stops all updates to the object. keep exempts the field from the catalogue."`
	Writer    string            `json:"writer,omitempty" doc:"The controller's name, for messages."`
}

// identityFields are what an applier finds an object by.
var identityFields = []string{"/apiVersion", "/kind", "/metadata", "/metadata/name", "/metadata/namespace"}

func (r *Rule) validate(at string) error {
	switch {
	case r.Kind == "":
		return fn.Invalid(at+".kind", "give the kind of the resources")
	case len(r.Fields) == 0:
		return fn.Invalid(at+".fields", "give at least one path, such as spec.replicas")
	case !validPattern(r.Name):
		return fn.Invalid(at+".name", "%q is not a valid pattern", r.Name)
	}
	for i, field := range r.Fields {
		at := fmt.Sprintf("%s.fields[%d]", at, i)
		steps, err := parsePath(field)
		if err != nil {
			return fn.Invalid(at, "%q: %v", field, err)
		}
		if slices.ContainsFunc(steps.find(node.Map()), func(s spot) bool { return slices.Contains(identityFields, s.pointer) }) {
			return fn.Invalid(at, "%s identifies the resource, so no controller can own it", field)
		}
	}
	return nil
}

// selects takes a resource of the right kind, and parses it only if the rule has labels and the rest fits.
func (r *Rule) selects(resource *manifest.Resource, id manifest.Identity) bool {
	if r.Group != "" && r.Group != id.Group() || r.Name != "" && !matches(r.Name, id.Name) ||
		r.Namespace != "" && r.Namespace != resource.Namespace() {
		return false
	}
	return (len(r.Labels) == 0 || match.Labels(resource.Labels()).Includes(r.Labels)) && !resource.LocalConfig()
}

func matches(pattern, text string) bool {
	matched, _ := path.Match(pattern, text) // validPattern has passed it
	return matched || pattern == "*"
}

func validPattern(pattern string) bool {
	_, err := path.Match(pattern, "")
	return err == nil
}
