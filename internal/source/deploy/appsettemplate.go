package deploy

import (
	"cmp"
	"fmt"
	"path"
	"strconv"
	"strings"
	"text/template"

	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// fill returns a copy of a part of an ApplicationSet with the parameters put into each string.
func (s *applicationSet) fill(part, parameters *node.Node) (*node.Node, error) {
	fillText := plainTemplate(parameters)
	if s.isGo {
		fillText = goTemplate(parameters)
	}
	var failure error
	filled := node.Clone(part)
	node.Walk(filled, func(n *node.Node) {
		if node.IsScalar(n) && strings.Contains(n.Value, "{{") && failure == nil {
			var text string
			text, failure = fillText(n.Value)
			node.SetText(n, text)
		}
	})
	return filled, failure
}

// plainTemplate knows each parameter by its dotted path, and leaves other tags as they are.
func plainTemplate(parameters *node.Node) func(string) (string, error) {
	var pairs []string
	var add func(name string, value *node.Node)
	add = func(name string, value *node.Node) {
		for key, field := range node.Fields(value) {
			add(strings.TrimPrefix(name+"."+key, "."), field)
		}
		for i, item := range node.Items(value) {
			add(name+"."+strconv.Itoa(i), item)
		}
		if segments := node.Texts(value, "segments"); segments != nil {
			add(name, node.Get(value, "path"))
			for i, segment := range segments {
				add(fmt.Sprintf("%s[%d]", name, i), node.String(segment))
			}
		}
		if node.IsScalar(value) {
			pairs = append(pairs, "{{"+name+"}}", value.Value, "{{ "+name+" }}", value.Value)
		}
	}
	add("", parameters)
	replacer := strings.NewReplacer(pairs...)
	return func(text string) (string, error) { return replacer.Replace(text), nil }
}

// goTemplate has those of Argo CD's functions that names and paths are usually made with. Another is an error.
func goTemplate(parameters *node.Node) func(string) (string, error) {
	var data map[string]any
	invalid := node.Decode(parameters, &data)
	functions := template.FuncMap{
		"lower": strings.ToLower, "upper": strings.ToUpper, "trim": strings.TrimSpace, "base": path.Base, "dir": path.Dir, "normalize": normalize,
		"trimPrefix": func(prefix, text string) string { return strings.TrimPrefix(text, prefix) },
		"trimSuffix": func(suffix, text string) string { return strings.TrimSuffix(text, suffix) },
		"replace":    func(from, to, text string) string { return strings.ReplaceAll(text, from, to) },
		"default": func(fallback, value any) any {
			if given, _ := template.IsTrue(value); given {
				return value
			}
			return fallback
		},
	}
	return func(text string) (string, error) {
		parsed, err := template.New("").Funcs(functions).Parse(text)
		if err = cmp.Or(invalid, err); err != nil {
			return "", err
		}
		var out strings.Builder
		err = parsed.Execute(&out, data)
		return out.String(), err
	}
}

// normalize makes a DNS name of a text.
func normalize(text string) string {
	return strings.Trim(strings.Map(func(c rune) rune {
		if c >= 'a' && c <= 'z' || c >= '0' && c <= '9' || c == '.' {
			return c
		}
		return '-'
	}, strings.ToLower(text)), "-.")
}
