package yieldcontrollerfields

import (
	"strconv"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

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
		step := jqStep.FindStringSubmatch(text)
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
