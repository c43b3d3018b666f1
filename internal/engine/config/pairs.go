package config

import (
	"reflect"
	"strconv"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var bracketIndex = lazy.NewRegexp(`\[(\d+)\]`)

// setPair puts value into spec at a dotted path. The config's type says where a key ends:
// all that follows a map is one key, dots included. In a list of structs a number picks the item,
// and without one it is the first.
func setPair(spec *node.Node, specType reflect.Type, key string, value *node.Node) error {
	parent, t, path := spec, specType, ""
	for rest := bracketIndex().ReplaceAllString(key, ".$1"); ; {
		name, after, more := strings.Cut(rest, ".")
		if t.Kind() == reflect.Map {
			return setOnce(parent, path, rest, value)
		}
		field, err := findField(t, path, name)
		if err != nil {
			return err
		}
		inner := node.JoinPath(path, name)
		owner := t
		if t = element(field.Type); isScalar(t) {
			if more {
				return fn.Invalid(inner, "has no key %q; write %s=VALUE", after, inner)
			}
			if value.Value == "" {
				return fn.Invalid(inner, "has no value")
			}
			return setOnce(parent, path, name, value)
		}
		if field.Type.Kind() == reflect.Slice {
			parent, after, err = listItem(parent, name, after)
		} else {
			parent, err = node.EnsureMap(parent, name)
		}
		if err != nil {
			return fn.Invalid(inner, "%v", err)
		}
		if after == "" {
			if plural, err := findField(owner, path, name+"s"); err == nil && isScalar(element(plural.Type)) {
				return fn.Invalid(inner, "has keys of its own; write %s.KEY=VALUE, or did you mean %q?", key, key+"s")
			}
			return fn.Invalid(inner, "has keys of its own; write %s.KEY=VALUE", key)
		}
		path, rest = inner, after
	}
}

func element(t reflect.Type) reflect.Type {
	for !IsText(t) && (t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice) {
		t = t.Elem()
	}
	return t
}

// maxIndex keeps a mistyped index from filling memory.
const maxIndex = 999

// listItem leaves the items that it skips null, which decoding refuses unless another pair fills them.
func listItem(parent *node.Node, name, rest string) (item *node.Node, after string, err error) {
	list, err := node.EnsureList(parent, name)
	if err != nil {
		return nil, "", err
	}
	first, after, _ := strings.Cut(rest, ".")
	index, notNumber := strconv.Atoi(first)
	if notNumber != nil || index < 0 || index > maxIndex {
		index, after = 0, rest
	}
	for len(list.Content) <= index {
		node.Append(list, node.Null())
	}
	if node.IsNull(list.Content[index]) {
		list.Content[index] = node.Map()
	}
	return list.Content[index], after, nil
}

func setOnce(m *node.Node, path, key string, value *node.Node) error {
	if node.Get(m, key) != nil {
		return fn.Invalid(node.JoinPath(path, key), "is given twice; for a list, separate the values with commas")
	}
	node.Set(m, key, value)
	node.Key(m, key).Line = value.Line
	return nil
}

// PairStarts lists how each pair of a config type begins, for a shell to complete.
func PairStarts(t reflect.Type) []string {
	var starts []string
	for _, field := range Fields(element(t)) {
		switch inner := element(field.Type); {
		case isScalar(inner):
			starts = append(starts, field.Key+"=")
		case inner.Kind() == reflect.Map:
			starts = append(starts, field.Key+".")
		default:
			for _, start := range PairStarts(inner) {
				starts = append(starts, field.Key+"."+start)
			}
		}
	}
	return starts
}
