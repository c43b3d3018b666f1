package argocd

import (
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
	// only is the one kind of source that the parameter means something for, or "".
	only sourceKind
	read func(parameter, *Parameters) error
}{
	"config":       {"", func(p parameter, to *Parameters) error { return p.text(&to.Config) }},
	"strict":       {"", func(p parameter, to *Parameters) error { return p.boolean(&to.Strict) }},
	"release-name": {chart, func(p parameter, to *Parameters) error { return p.text(&to.releaseName) }},
	"values":       {chart, func(p parameter, to *Parameters) error { return p.text(&to.values) }},
	"values-files": {chart, func(p parameter, to *Parameters) error { return p.list(&to.valuesFiles) }},
	"set":          {chart, func(p parameter, to *Parameters) error { return p.pairs(&to.set) }},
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
	definition, ok := known[entry.Name]
	switch {
	case !ok:
		return fmt.Errorf("unknown%s", spell.Hint(entry.Name, slices.Sorted(maps.Keys(known))))
	case slices.Contains(p.given, entry.Name):
		return errors.New("given twice")
	}
	p.given = append(p.given, entry.Name)
	return definition.read(entry, p)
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

// text leaves the default in place for an empty string, which is what a cleared field in the UI sends.
func (p parameter) text(to *string) error {
	if p.Array != nil || p.Map != nil {
		return errors.New(`give it as "string:"`)
	}
	if p.String != nil && *p.String != "" {
		*to = *p.String
	}
	return nil
}

func (p parameter) boolean(to *bool) error {
	text := strconv.FormatBool(*to)
	if err := p.text(&text); err != nil {
		return err
	}
	value, err := strconv.ParseBool(text)
	if err != nil {
		return fmt.Errorf("%q is neither true nor false", text)
	}
	*to = value
	return nil
}

func (p parameter) list(to *[]string) error {
	if p.String != nil || p.Map != nil {
		return errors.New(`give it as "array:"`)
	}
	*to = p.Array
	return nil
}

func (p parameter) pairs(to *map[string]string) error {
	if p.String != nil || p.Array != nil {
		return errors.New(`give it as "map:"`)
	}
	*to = p.Map
	return nil
}
