package argocd

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"meshpatch.dev/meshpatch/internal/base/spell"
)

// defaultConfig is the file that makes Argo CD choose the plugin.
const defaultConfig = "meshpatch.yaml"

// Parameters are an Application's spec.source.plugin.parameters.
type Parameters struct {
	// Config is the config file, relative to the Application's directory.
	Config string
	// Strict makes warnings fail the run.
	Strict bool

	releaseName, values string
	valuesFiles         []string
	set                 map[string]string

	given []string
}

// parameter is one entry of ARGOCD_APP_PARAMETERS.
type parameter struct {
	Name   string            `json:"name"`
	String *string           `json:"string"`
	Array  []string          `json:"array"`
	Map    map[string]string `json:"map"`
}

// known holds the parameters that plugin.yaml announces.
var known = map[string]struct {
	// form is the field of a parameter that holds its value.
	form string
	// only is the one kind of source that the parameter means something for, or "".
	only sourceKind
}{
	"config":       {"string", ""},
	"strict":       {"string", ""},
	"release-name": {"string", chart},
	"values":       {"string", chart},
	"values-files": {"array", chart},
	"set":          {"map", chart},
}

func parseParameters(text string) (Parameters, error) {
	parameters := Parameters{Config: defaultConfig}
	var entries []parameter
	if text != "" {
		if err := json.Unmarshal([]byte(text), &entries); err != nil {
			return parameters, fmt.Errorf("ARGOCD_APP_PARAMETERS: %w", err)
		}
	}
	for _, entry := range entries {
		if err := parameters.add(entry); err != nil {
			return parameters, fmt.Errorf("plugin parameter %q: %w", entry.Name, err)
		}
	}
	return parameters, nil
}

func (p *Parameters) add(entry parameter) error {
	switch form := known[entry.Name].form; {
	case form == "":
		return fmt.Errorf("unknown%s", spell.Hint(entry.Name, slices.Sorted(maps.Keys(known))))
	case slices.Contains(p.given, entry.Name):
		return errors.New("given twice")
	case entry.String != nil && form != "string", entry.Array != nil && form != "array", entry.Map != nil && form != "map":
		return fmt.Errorf(`give it as "%s:"`, form)
	}
	p.given = append(p.given, entry.Name)
	// An empty string leaves the default in place. That is what a cleared field in the UI sends.
	switch text := *cmp.Or(entry.String, new("")); entry.Name {
	case "config":
		p.Config = cmp.Or(text, p.Config)
	case "strict":
		var err error
		if p.Strict, err = strconv.ParseBool(cmp.Or(text, "false")); err != nil {
			return fmt.Errorf("%q is neither true nor false", text)
		}
	case "release-name":
		p.releaseName = text
	case "values":
		p.values = text
	case "values-files":
		p.valuesFiles = entry.Array
	case "set":
		p.set = entry.Map
	}
	return nil
}

// suit refuses a parameter that would have no effect on this kind of source.
func (p *Parameters) suit(kind sourceKind) error {
	for _, name := range p.given {
		if only := known[name].only; only != "" && only != kind {
			return fmt.Errorf("plugin parameter %q is for %s, and this Application is %s", name, only, kind)
		}
	}
	return nil
}
