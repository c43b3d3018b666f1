package release

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/internal/yaml/secret"
	"meshpatch.dev/meshpatch/internal/yaml/values"
)

// lack notes a source of values that the input does not have.
func lack(release *values.Release, format string, args ...any) {
	release.Missing = append(release.Missing, secret.HideInput(fmt.Sprintf(format, args...)))
}

// fail notes a fault that stops the deployer too.
func fail(release *values.Release, err error) {
	release.Broken = cmp.Or(release.Broken, err)
	lack(release, "values that cannot be read (%v)", err)
}

// addInline adds the values that the declaration holds itself, even if it has none yet.
func addInline(release *values.Release) {
	whole := values.Layer{Resource: release.Resource, Root: release.Node, File: release.File}
	release.Layers = append(release.Layers, whole.Below(release.ValuesKeys...))
}

// addMap adds values that were computed from the declaration.
func addMap(release *values.Release, r *manifest.Resource, root *node.Node) {
	if node.IsMap(root) {
		release.Layers = append(release.Layers, values.Layer{Resource: r, Root: root})
	}
}

// addText adds the YAML in a string. at is the node that holds it.
func addText(release *values.Release, r *manifest.Resource, at *node.Node, text string) {
	root, err := manifest.ParseText(text)
	if err != nil {
		root, err = parseAsHelm([]byte(text))
	}
	switch {
	case err == nil:
		release.Layers = append(release.Layers, values.Layer{Resource: r, Root: root, Text: at})
	case strings.Contains(text, "${") || isOpen(text):
		// What has yet to be filled in may keep it from parsing.
		lack(release, "the values in %s", r)
	default:
		fail(release, fmt.Errorf("the values in %s: %s", r, secret.HideParsed(err.Error())))
	}
}

func (rd Reader) addFile(release *values.Release, path string) {
	layers, err := rd.open(path)
	if err != nil {
		fail(release, err)
	}
	release.Layers = append(release.Layers, layers...)
}

// addNamed adds a values file by the name that a declaration gives it.
func (rd Reader) addNamed(release *values.Release, dir, name string, optional bool) {
	path, err := rd.Files.Find(dir, name)
	switch {
	case dir == "" || strings.Contains(name, "://"):
		lack(release, "the values file %s", name)
	case err == nil:
		rd.addFile(release, path)
	case !optional:
		fail(release, fmt.Errorf("the values file %w", err))
	}
}

// addParameter adds a value as Helm's --set reads it. at is the node that holds the value.
func addParameter(release *values.Release, r *manifest.Resource, at *node.Node, parameter values.Parameter) {
	value := scalar(parameter.Value, parameter.IsString)
	if inner, isList := strings.CutPrefix(parameter.Value, "{"); isList && strings.HasSuffix(inner, "}") {
		value = node.List()
		for _, item := range splitUnescaped(strings.TrimSuffix(inner, "}"), ',') {
			node.Append(value, scalar(item, parameter.IsString))
		}
	}
	addAt(release, values.Layer{Resource: r, Text: at, Parameter: &parameter}, parameter.Name, value)
}

// maxIndex is Helm's limit on an index of --set.
const maxIndex = 65536

var indexed = lazy.NewRegexp(`^(.*)\[(\d+)\]$`)

// step is a key of a map, or if that is "" an index of a list.
type step struct {
	key   string
	index int
}

// addAt adds a layer that holds one value, at a path such as a.b[0].c. It keeps the other items of a list on the way.
func addAt(release *values.Release, layer values.Layer, path string, value *node.Node) {
	var steps []step
	for _, part := range splitUnescaped(path, '.') {
		var indexes []step
		for match := indexed().FindStringSubmatch(part); match != nil; match = indexed().FindStringSubmatch(part) {
			index, err := strconv.Atoi(match[2])
			if err != nil || index > maxIndex {
				fail(release, fmt.Errorf("the index in the parameter %s is above %d", path, maxIndex))
				return
			}
			part, indexes = match[1], slices.Insert(indexes, 0, step{index: index})
		}
		steps = append(append(steps, step{key: Unescape(part)}), indexes...)
	}
	var before *node.Node
	if strings.Contains(path, "[") {
		before = values.Merge(release.Layers).Get()
	}
	layer.Root = place(before, steps, value, false)
	release.Layers = append(release.Layers, layer)
}

// place returns the value below the steps. Within a list, which replaces the earlier one whole, it keeps what was there.
func place(before *node.Node, steps []step, value *node.Node, inList bool) *node.Node {
	if len(steps) == 0 {
		return value
	}
	if key := steps[0].key; key != "" {
		m := node.Map()
		if inList && node.IsMap(before) {
			m.Content = slices.Clone(before.Content)
		}
		node.Set(m, key, place(node.Get(before, key), steps[1:], value, inList))
		return m
	}
	items, index := slices.Clone(node.Items(before)), steps[0].index
	for len(items) <= index {
		items = append(items, node.Null())
	}
	items[index] = place(items[index], steps[1:], value, true)
	return node.List(items...)
}

// scalar types a value as Helm's strvals does.
func scalar(text string, isString bool) *node.Node {
	text = Unescape(text)
	number, err := strconv.Atoi(text)
	switch lower := strings.ToLower(text); {
	case isString:
	case lower == "true" || lower == "false":
		return node.Bool(lower == "true")
	case lower == "null":
		return node.Null()
	case err == nil && (text == "0" || text[0] != '0'):
		return node.Int(number)
	}
	return node.String(text)
}

func splitUnescaped(text string, separator byte) []string {
	var parts []string
	start := 0
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case separator:
			parts, start = append(parts, text[start:i]), i+1
		}
	}
	return append(parts, text[start:])
}

var escaped = lazy.NewRegexp(`(?s)\\(.)`)

// Unescape returns the text that a key or a value of --set stands for.
func Unescape(text string) string { return escaped().ReplaceAllString(text, "$1") }

// Overlay returns weaker with stronger merged over it, and changes neither. It shares their nodes, so that each keeps its place.
// A null stays, for Helm to unset a default by.
func Overlay(weaker, stronger *node.Node) *node.Node {
	if !node.IsMap(weaker) || !node.IsMap(stronger) {
		return cmp.Or(stronger, weaker)
	}
	both := *weaker
	both.Content = slices.Clone(weaker.Content)
	for key, value := range node.Fields(stronger) {
		node.Set(&both, key, Overlay(node.Get(weaker, key), value))
	}
	return &both
}
