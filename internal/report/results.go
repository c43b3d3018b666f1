// Package report writes findings for people and for tools.
package report

import (
	"encoding/json"
	"maps"
	"path/filepath"
	"strconv"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/fn/framework"
	"sigs.k8s.io/kustomize/kyaml/kio/kioutil"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	"meshpatch.dev/meshpatch/internal/engine/config"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/yaml/secret"
)

// Results turns findings into KRM results. Those have no field for the code, the line, the units, the change, the fix or its guess, so they are tags.
func Results(findings fn.Findings) framework.Results {
	results := make(framework.Results, len(findings))
	for i, finding := range WithoutSecrets(findings) {
		results[i] = result(finding)
	}
	return results
}

func result(finding *fn.Finding) *framework.Result {
	tags := map[string]string{"code": finding.Rule.Code, "change": finding.IstioChange, "unit": strings.Join(finding.Units, ",")}
	if finding.Fix != nil {
		tags["fix"], tags["guess"] = secret.Hide(config.Command(*finding.Fix)), finding.Fix.Guess()
	}
	maps.DeleteFunc(tags, func(_, value string) bool { return value == "" })
	out := &framework.Result{Message: finding.Text(), Severity: finding.Severity, Tags: tags}
	r, id := finding.Resource, finding.Subject
	if r == nil {
		return out
	}
	if id.Kind != "" {
		out.ResourceRef = &yaml.ResourceIdentifier{
			TypeMeta: yaml.TypeMeta{APIVersion: id.APIVersion, Kind: id.Kind},
			NameMeta: yaml.NameMeta{Name: id.Name, Namespace: id.Namespace},
		}
	}
	if !finding.Field.IsTop() {
		out.Field = &framework.Field{Path: finding.Field.String()}
	}
	origin := finding.Origin()
	if origin.Path != "" {
		out.File = &framework.File{Path: filepath.ToSlash(origin.Path)}
		out.File.Index, _ = strconv.Atoi(r.Annotation(kioutil.IndexAnnotation))
	}
	if origin.Line > 0 {
		out.Tags["line"] = strconv.Itoa(origin.Line)
	} else if lineUnknown(finding) {
		out.Tags["line-unknown"] = "true"
	}
	return out
}

// JSON gives a report as indented JSON. Those of this program are all of types that JSON can hold.
func JSON[T any](value T) string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(value); err != nil {
		panic(err)
	}
	return out.String()
}
