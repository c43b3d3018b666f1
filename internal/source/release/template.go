package release

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"text/template"

	sprig "github.com/go-task/slim-sprig/v3"
	"sigs.k8s.io/yaml"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// unknown stands in a template's output for what the repository does not tell.
const unknown = "meshpatch-unknown"

// A filler puts parameters into a text.
type filler func(text string) (string, error)

// fill returns a tree with the parameters put into each key and string. It shares the parts that hold no template,
// so that they keep their places.
func (f filler) fill(n *node.Node) (*node.Node, error) {
	if n == nil {
		return nil, nil
	}
	filled := *n
	if node.IsScalar(n) && strings.Contains(n.Value, "{{") {
		text, err := f(n.Value)
		node.SetText(&filled, text)
		return &filled, err
	}
	filled.Content = nil
	for _, child := range n.Content {
		child, err := f.fill(child)
		if err != nil {
			return nil, err
		}
		filled.Content = append(filled.Content, child)
	}
	if slices.Equal(filled.Content, n.Content) {
		return n, nil
	}
	return &filled, nil
}

var plainTag = lazy.NewRegexp(`\{\{\s*(.*?)\s*\}\}`)

// plainTemplate knows each parameter by its dotted path, and leaves other tags as they are.
func plainTemplate(parameters *node.Node) filler {
	flat := flatten(parameters)
	return func(text string) (string, error) {
		return plainTag().ReplaceAllStringFunc(text, func(tag string) string {
			if value, given := flat[plainTag().FindStringSubmatch(tag)[1]]; given {
				return value
			}
			return tag
		}), nil
	}
}

func flatten(parameters *node.Node) map[string]string {
	flat := map[string]string{}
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
			flat[name] = value.Value
		}
	}
	add("", parameters)
	return flat
}

// functions are Sprig's, without those that read the machine or can fill its memory, and those that Argo CD and helmfile both add.
var functions = sync.OnceValue(func() template.FuncMap {
	all := sprig.HermeticTxtFuncMap()
	for _, name := range []string{"repeat", "seq", "until", "untilStep", "randInt", "ago"} {
		delete(all, name)
	}
	all["normalize"] = normalize
	all["toYaml"] = func(value any) (string, error) {
		text, err := yaml.Marshal(value)
		return strings.TrimSuffix(string(text), "\n"), err
	}
	all["fromYaml"] = func(text string) (value map[string]any, err error) {
		err = yaml.Unmarshal([]byte(text), &value)
		return value, err
	}
	return all
})

// goTemplate fills Go templates. A function that meshpatch lacks is an error.
func goTemplate(parameters *node.Node, more template.FuncMap, options ...string) filler {
	var data map[string]any
	invalid := node.Decode(parameters, &data)
	return func(text string) (string, error) {
		if invalid != nil {
			return "", invalid
		}
		parsed, err := template.New("").Option(options...).Funcs(functions()).Funcs(more).Parse(text)
		if err != nil {
			return "", err
		}
		var out limitedText
		err = parsed.Execute(&out, data)
		return out.String(), err
	}
}

// maxFilled is the most that one template may give.
const maxFilled = 4 << 20

type limitedText struct{ strings.Builder }

func (t *limitedText) Write(p []byte) (int, error) {
	if t.Len()+len(p) > maxFilled {
		return 0, fmt.Errorf("a template gives more than %d bytes", maxFilled)
	}
	return t.Builder.Write(p)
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
