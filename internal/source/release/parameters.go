package release

import (
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/internal/yaml/values"
)

// This file leads from a field of an ApplicationSet's template to the parameter that it passes on, so that findings and edits go there.

// passedKeys are the fields whose parameter may be edited.
var passedKeys = []string{"repoURL", "targetRevision", "values", "hub", "tag"}

var (
	onlyParameter = lazy.NewRegexp(`^\{\{\s*\.?([\w.]+)\s*\}\}$`)
	dottedWord    = lazy.NewRegexp(`\w+(\.\w+){0,9}`)
)

func (s *applicationSet) noteStrings(document values.Layer, root *node.Node) {
	node.Walk(root, func(n *node.Node) {
		if node.IsString(n) && n.Line > 0 {
			s.documents[n] = document
		}
	})
}

// passOn puts into a filled template the very node of each parameter that is used only as the whole value of passedKeys.
func (s *applicationSet) passOn(template, filled, parameters *node.Node) (given []values.Setting) {
	slots, otherUses := map[string][]**node.Node{}, node.Text(s.spec, "templatePatch")
	// A source without a chart may be of any repository.
	inGitSource := map[string]bool{}
	var walk func(template, filled *node.Node)
	walk = func(template, filled *node.Node) {
		for i := 0; template != filled && i < len(template.Content); i++ {
			own := template.Content[i]
			name := onlyParameter().FindStringSubmatch(own.Value)
			if name != nil && node.IsMap(template) && i%2 == 1 && slices.Contains(passedKeys, template.Content[i-1].Value) {
				slots[name[1]] = append(slots[name[1]], &filled.Content[i])
				inGitSource[name[1]] = inGitSource[name[1]] || node.Get(template, "repoURL") != nil && node.Get(template, "chart") == nil
			} else if strings.Contains(own.Value, "{{") {
				otherUses += own.Value
			}
			walk(own, filled.Content[i])
		}
	}
	walk(template, filled)
	others := namesIn(otherUses)
	for name, places := range slots {
		parameter := node.Get(parameters, strings.Split(name, ".")...)
		document, isWritten := s.documents[parameter]
		if !isWritten || parameter.Value != (*places[0]).Value || slices.Contains(others, name) || inGitSource[name] && len(places) > 1 {
			continue
		}
		for _, place := range places {
			*place = parameter
		}
		given = append(given, values.Setting{Layer: document, Node: parameter})
	}
	slices.SortFunc(given, func(a, b values.Setting) int { return strings.Compare(a.Node.Value, b.Node.Value) })
	return given
}

// namesIn returns the words in the actions of a template, and each run of the keys of a dotted one.
func namesIn(template string) (names []string) {
	for _, word := range dottedWord().FindAllString(strings.Join(action().FindAllString(template, -1), " "), -1) {
		keys := strings.Split(word, ".")
		for first := range keys {
			for last := first; last < len(keys); last++ {
				names = append(names, strings.Join(keys[first:last+1], "."))
			}
		}
	}
	return names
}

// useParameters gives each place of a release that is a parameter the document of that.
func useParameters(release *values.Release, parameters []values.Setting) {
	release.Parameters = parameters
	for _, p := range parameters {
		for _, place := range []*values.Setting{&release.VersionAt, &release.RepositoryAt} {
			if place.Node == p.Node {
				place.Resource, place.File = p.Resource, p.File
			}
		}
		for i := range release.Layers {
			if layer := &release.Layers[i]; layer.Text == p.Node {
				layer.Resource, layer.File = p.Resource, p.File
			}
		}
	}
}
