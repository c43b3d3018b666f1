// Package replaceenvoyfilters replaces the patches of EnvoyFilters with Istio's own APIs, where these behave the same.
package replaceenvoyfilters

import (
	"fmt"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/base/spell"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/match"
)

var rules fn.Rules

// Definition describes ReplaceEnvoyFilters to the drivers.
var Definition = &fn.Definition{
	Kind:    "ReplaceEnvoyFilters",
	Summary: "Replace EnvoyFilters with Istio's own APIs, where these behave the same",
	New:     func() fn.Function { return &Config{} },
	Rules:   &rules,
	Check:   check,
	Topic:   fn.EnvoyFilters,

	NextStep: "meshpatch run replace-envoy-filters version=VERSION -f DIR --diff",
}

// Config is the spec of a ReplaceEnvoyFilters.
type Config struct {
	Version  string   `json:"version,omitempty" doc:"The Istio version, or a range such as 1.28-1.31. Omitted means that of the istiod in the input."`
	Targets  []Target `json:"targets,omitempty" doc:"The EnvoyFilters to replace. Omitted means every EnvoyFilter."`
	Accept   []string `json:"accept,omitempty" doc:"Names of the differences in behaviour that you accept. A filter with any other difference stays."`
	Optional bool     `json:"optional,omitempty" doc:"Whether a target may match nothing."`
}

// Target picks the EnvoyFilters that have all that it sets.
type Target struct {
	Kind      string            `json:"kind,omitempty" enum:"EnvoyFilter" doc:"Always EnvoyFilter, so it can be left out."`
	Name      string            `json:"name,omitempty" doc:"The EnvoyFilter's name."`
	Namespace string            `json:"namespace,omitempty" doc:"Its namespace."`
	Labels    map[string]string `json:"labels,omitempty" doc:"Labels that it must have."`
}

// Validate refuses what is not a version, and a difference that has no such name.
func (c *Config) Validate() error {
	if _, err := istio.ParseRange(c.Version); err != nil && c.Version != "" {
		return fn.Invalid("version", "%v", err)
	}
	names := lists.Map(differences, func(d difference) string { return string(d) })
	for i, name := range c.Accept {
		if !slices.Contains(names, name) {
			return fn.Invalid(fmt.Sprintf("accept[%d]", i), "no difference has the name %q%s", name, spell.Hint(name, names))
		}
	}
	return nil
}

// Given tells the other steps of a Pipeline the version.
func (c *Config) Given() mesh.Given { return mesh.Given{Version: c.Version} }

func (t Target) picks(namespace, name string, labels match.Labels) bool {
	return (t.Name == "" || t.Name == name) && (t.Namespace == "" || t.Namespace == namespace) && labels.Includes(t.Labels)
}

func (t Target) String() string {
	return strings.TrimSpace(strings.TrimPrefix(t.Namespace+"/"+t.Name, "/") + " " + match.Labels(t.Labels).String())
}
