package settings

import (
	"slices"
	"strconv"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/facts/istio/settings"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

const schemaRejects = "Helm refuses the release, because the chart's schema"

// hasSchema is false where Helm has judged the values already or is told not to, and for a mirror's chart under another name.
func (r release) hasSchema() bool {
	declared := r.chart.Release
	for above := declared; above != nil; above = above.Parent {
		if above.WithoutSchema {
			return false
		}
	}
	return !declared.Rendered && declared.Deployer != install.Sail && declared.Chart == string(r.chart.Name) && r.minors != 0 &&
		r.planned().Within(settings.Read())
}

// checkSchema returns the values without the keys at the top that it has reported.
func (r release) checkSchema() *node.Node {
	rest := node.Map()
	for key, value := range node.Fields(r.values.Get()) {
		switch {
		case !r.hasSchema():
		case r.minors.Within(r.chart.Name.SchemaRejects(key)):
			r.report(invalid, value, "%s has no key %s on Istio %s%s", schemaRejects, key, r.minors, r.remedyFor(key))
			continue
		case !r.checkType(value, key, []string{key}):
			continue
		}
		rest.Content = append(rest.Content, node.Key(r.values.Get(), key), value)
	}
	return rest
}

func (r release) remedyFor(key string) string {
	path := []string{key}
	switch place, near, reader := r.placeOf(path), r.nearKey(path), r.otherReader(path); {
	case near != "" && near != key:
		return "; did you mean " + near + "?"
	case reader != "" && reader != r.chart.Name:
		return "; give it only to the chart " + string(reader)
	case place != "":
		return "; it belongs under " + place
	}
	return ""
}

// checkType reports whether a value fits the schema. name is the path as the user has it.
func (r release) checkType(value *node.Node, name string, path []string) bool {
	types, allowed := r.chart.Name.Schema(r.minors, path)
	switch own := jsonType(value); {
	case node.IsNull(value):
		return true
	case types != nil && !slices.Contains(types, own) && (own != "integer" || !slices.Contains(types, "number")):
		wanted := lists.First(types, func(name string) bool { return name != "null" })
		r.report(invalid, value, "%s says that %s takes %s, not %s", schemaRejects, name, typeWords[wanted], typeWords[own])
		return false
	case allowed != nil && !slices.Contains(allowed, node.JSON(value)):
		r.report(invalid, value, "%s says that %s takes one of %s", schemaRejects, name, strings.Join(allowed, ", "))
		return false
	}
	fits := true
	for key, field := range node.Fields(value) {
		below := append(slices.Clip(path), key)
		if own, _ := r.chart.Name.Schema(r.minors, below); own == nil {
			below[len(path)] = settings.AnyKey
		}
		fits = r.checkType(field, name+"."+key, below) && fits
	}
	for i, item := range node.Items(value) {
		fits = r.checkType(item, name+"["+strconv.Itoa(i)+"]", append(slices.Clip(path), settings.AnyItem)) && fits
	}
	return fits
}

var typeWords = map[string]string{
	"object": "a map", "array": "a list", "string": "a string", "boolean": "true or false", "integer": "a whole number", "number": "a number",
}

func jsonType(value *node.Node) string {
	switch {
	case node.IsMap(value):
		return "object"
	case node.IsList(value):
		return "array"
	}
	switch text := node.JSON(value); {
	case strings.HasPrefix(text, `"`):
		return "string"
	case text == "true" || text == "false":
		return "boolean"
	case strings.Contains(text, "."):
		return "number"
	}
	return "integer"
}
