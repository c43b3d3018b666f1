package yieldcontrollerfields

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// step is a key of a map, or a choice among the items of a list.
type step struct {
	key string
	// items marks a choice: all items, the one at an index, or those whose key matches pattern.
	items   bool
	pattern string
}

type fieldPath []step

// ownName in a pattern stands for the name of the resource.
const ownName = "$name"

var (
	pathToken = lazy.NewRegexp(`^(?:\.([^.\[\]\s]+)|\[([^\[\]]+)\])`)
	index     = regexp.MustCompile(`^(0|[1-9]\d*)$`)
	plainKey  = lazy.NewRegexp(`^[A-Za-z_]\w*$`)
)

func parsePath(text string) (fieldPath, error) {
	if strings.HasPrefix(text, "/") {
		return nil, errors.New("write the path with dots, as in spec.replicas")
	}
	var steps fieldPath
	for rest := "." + strings.TrimPrefix(text, "."); rest != ""; {
		token := pathToken().FindStringSubmatch(rest)
		if token == nil {
			return nil, fmt.Errorf("cannot read the path from %q on", rest)
		}
		rest = rest[len(token[0]):]
		inner := token[2]
		key, pattern, choice := strings.Cut(inner, "=")
		switch {
		case strings.ContainsAny(inner, `"'`):
			return nil, errors.New("write what is in brackets without quotes")
		case token[1] == "*":
			return nil, errors.New("write [*] for every item of a list")
		case choice && (key == "" || !validPattern(pattern)):
			return nil, fmt.Errorf("[%s] is not a key and a valid pattern", inner)
		case choice:
			steps = append(steps, step{key: key, items: true, pattern: pattern})
		case inner == "*" || index.MatchString(inner):
			steps = append(steps, step{items: true, pattern: inner})
		default:
			steps = append(steps, step{key: token[1] + inner})
		}
	}
	if steps[len(steps)-1].items {
		return nil, errors.New("the path must end in a field, not in items of a list")
	}
	return steps, nil
}

// spot is one field of one resource, spelled for each reader. The field may be absent.
type spot struct {
	parent, value *node.Node
	key           string
	// label is for people, jq for Argo CD and pointer for Flux.
	label, jq, pointer string
}

// find returns the spots that the path leads to in the resource root.
func (p fieldPath) find(root *node.Node) []spot {
	spots := []spot{{value: root}}
	for _, each := range p {
		var next []spot
		for _, at := range spots {
			if each.items {
				next = append(next, at.items(each, node.Text(root, "metadata", "name"))...)
			} else {
				next = append(next, at.field(each.key))
			}
		}
		spots = next
	}
	return spots
}

var pointerEscapes = strings.NewReplacer("~", "~0", "/", "~1")

func (s spot) field(key string) spot {
	return spot{
		parent: s.value, value: node.Get(s.value, key), key: key,
		label: node.JoinPath(s.label, key), jq: jqField(s.jq, key), pointer: s.pointer + "/" + pointerEscapes.Replace(key),
	}
}

func (s spot) items(choice step, name string) []spot {
	var spots []spot
	for i, item := range node.Items(s.value) {
		position := strconv.Itoa(i)
		at := spot{value: item, label: s.label + "[" + position + "]", pointer: s.pointer + "/" + position}
		switch id := node.Get(item, choice.key); {
		case choice.key == "" && choice.pattern == "*":
			at.jq = s.jq + "[]?"
		case choice.key == "" && choice.pattern == position:
			at.jq = s.jq + "[" + position + "]"
		case choice.key != "" && node.IsScalar(id) && matches(strings.ReplaceAll(choice.pattern, ownName, name), id.Value):
			at.jq = fmt.Sprintf("%s[]? | select(%s == %s) | ", s.jq, jqField("", choice.key), node.JSON(id))
		default:
			continue
		}
		spots = append(spots, at)
	}
	return spots
}

func jqField(before, key string) string {
	if plainKey().MatchString(key) {
		return before + "." + key
	}
	return before + "." + node.JSON(node.String(key))
}

// jqStep matches one step of the paths that people write in ignore rules: a key, a quoted key, an item, a test of one key, or punctuation.
var jqStep = lazy.NewRegexp(`^(?:\.(\w+)|\.?\[?"([^"\\]*)"\]?|\.?(\[\d*\])|select\(\s*\.(\w+)\s*(==|!=)\s*(\d+|"[^"\\]*")\s*\)|[?|\s]+)`)

var pointerUnescapes = strings.NewReplacer("~1", "/", "~0", "~")

// isNamedBy reports whether a jq path leads to the field or to something that holds it.
// An expression that does more than that is taken at its word if it has the field's key.
func (c claim) isNamedBy(expression string) bool {
	if expression == c.jq {
		return true
	}
	rest, at := strings.Split(c.pointer, "/")[1:], c.resource.Root()
	for text := expression; text != ""; {
		step := jqStep().FindStringSubmatch(text)
		if step == nil {
			return strings.Contains(expression, c.key)
		}
		text = text[len(step[0]):]
		key, item := step[1]+step[2], step[3]
		switch {
		case step[4] != "":
			if (node.Text(at, step[4]) == strings.Trim(step[6], `"`)) != (step[5] == "==") {
				return false
			}
		case key == "" && item == "":
		case len(rest) == 0:
			return false
		case item != "":
			position, err := strconv.Atoi(rest[0])
			if err != nil || position >= len(node.Items(at)) || item != "[]" && item != "["+rest[0]+"]" {
				return false
			}
			at, rest = node.Items(at)[position], rest[1:]
		case key != pointerUnescapes.Replace(rest[0]):
			return false
		default:
			at, rest = node.Get(at, key), rest[1:]
		}
	}
	return at != c.resource.Root()
}

// isWithin reports whether a JSON pointer leads to the field or to something that holds it.
func (c claim) isWithin(pointer string) bool { return strings.HasPrefix(c.pointer+"/", pointer+"/") }
