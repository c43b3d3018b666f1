// Package fieldtype finds values of the wrong type in the fields that functions read.
//
// The readers in package node take such a value for an absent one, so without this check a fault behind it would go unseen.
// types.yaml lists the fields. A function that reads a new field adds it there.
package fieldtype

import (
	_ "embed"
	"fmt"
	"strings"
	"sync"

	"sigs.k8s.io/kustomize/kyaml/yaml"

	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

//go:embed types.yaml
var typesText string

// table holds the types of types.yaml by KIND.GROUP, and under "" those of any other kind. Each is the node that spells it.
// Its aliases are expanded on first use: doing that for all kinds takes longer than patching a small file.
type table map[string]func() *node.Node

var types = sync.OnceValue(func() table {
	root := yaml.MustParse(typesText).YNode()
	t := table{}
	add := func(fields *node.Node) func() *node.Node {
		return sync.OnceValue(func() *node.Node {
			both, err := node.Expand(node.List(fields, node.Get(root, "metadata")), &node.Budget{})
			if err != nil {
				panic("types.yaml: " + err.Error())
			}
			node.Set(both.Content[0], "metadata", both.Content[1])
			return both.Content[0]
		})
	}
	t[""] = add(node.Map())
	for names, fields := range node.Fields(root, "kinds") {
		typed := add(fields)
		for name := range strings.FieldsSeq(names) {
			t[name] = typed
		}
	}
	return t
})

func (t table) of(id manifest.Identity) *node.Node {
	if typed := t[strings.TrimSuffix(id.Kind+"."+id.Group(), ".")]; typed != nil {
		return typed()
	}
	return t[""]()
}

// Mismatch is a value of the wrong type.
type Mismatch struct {
	// Node is the value, or the string that holds it as YAML.
	Node *node.Node
	// Cause names the field and both types. It never holds the value, which may be a secret.
	Cause string
}

// Check returns the values of the wrong type in a resource, in order.
// A null field counts as absent, as it does for Kubernetes. A null item of a list does not.
func Check(r *manifest.Resource) []Mismatch {
	var c checker
	c.fields(r.Root(), types().of(r.Identity()))
	return c.found
}

// Fits reports whether Check would find nothing in value, which lies at keys in a resource.
func Fits(id manifest.Identity, keys []string, value *node.Node) bool {
	want := types().of(id)
	for _, key := range keys {
		want = typeOf(want, key)
	}
	var c checker
	c.field("", value, want)
	return len(c.found) == 0
}

type checker struct{ found []Mismatch }

func (c *checker) field(name string, value, want *node.Node) {
	if want != nil && !node.IsNull(value) {
		c.value(name, value, want)
	}
}

func (c *checker) value(name string, value, want *node.Node) {
	if wanted, fits := compare(value, want); !fits {
		if !IsFilledInLater(value) {
			c.found = append(c.found, Mismatch{value, fmt.Sprintf("%s is %s, not %s", name, describe(value), wanted)})
		}
		return
	}
	switch embedded := node.Get(want, "$yaml"); {
	case embedded != nil:
		c.embedded(name, value, embedded)
	case node.IsMap(want):
		c.fields(value, want)
	case node.IsList(want):
		for _, item := range value.Content {
			c.value("an item of "+name, item, want.Content[0])
		}
	}
}

func (c *checker) fields(m, want *node.Node) {
	for key, value := range node.Fields(m) {
		c.field(key, value, typeOf(want, key))
	}
}

// embedded leaves text that is not a YAML map alone, since any ConfigMap may use the same key for something else.
func (c *checker) embedded(name string, text, want *node.Node) {
	root, err := manifest.ParseText(text.Value)
	if err != nil {
		return
	}
	var inner checker
	inner.fields(root, want)
	for _, m := range inner.found {
		c.found = append(c.found, Mismatch{text, fmt.Sprintf("on line %d of %s, %s", m.Node.Line, name, m.Cause)})
	}
}

// typeOf also takes a key in snake case, as Istio does.
func typeOf(want *node.Node, key string) *node.Node {
	if exact := node.Get(want, key); exact != nil {
		return exact
	}
	if strings.Contains(key, "_") {
		for name, wanted := range node.Fields(want) {
			if strings.EqualFold(name, strings.ReplaceAll(key, "_", "")) {
				return wanted
			}
		}
	}
	return node.Get(want, "*")
}

// compare names the wanted type, and reports whether value has it.
func compare(value, want *node.Node) (wanted string, fits bool) {
	switch {
	case node.IsList(want):
		return "a list", node.IsList(value)
	case node.IsMap(want) && node.Get(want, "$yaml") == nil:
		return "a map", node.IsMap(value)
	case want.Value == "integer":
		// Kubernetes reads YAML through JSON, where 80.0 is 80.
		return "a number", value.Tag == "!!int" || value.Tag == "!!float"
	case want.Value == "boolean":
		return "true or false", value.Tag == "!!bool"
	default:
		return "a single value", node.IsScalar(value)
	}
}

func describe(value *node.Node) string {
	if node.IsString(value) {
		return "a string"
	}
	return node.Describe(value)
}

// IsFilledInLater reports whether value is a variable of Flux or envsubst, or a directive of a kustomize patch.
// The input does not show what will stand in its place.
func IsFilledInLater(value *node.Node) bool {
	return strings.Contains(node.Text(value), "${") || node.Get(value, "$patch") != nil
}
