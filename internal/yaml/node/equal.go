package node

import (
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"
)

// booleans are the plain scalars that kubectl, a YAML 1.1 reader, takes for true or false.
var booleans = map[string]bool{
	"y": true, "Y": true, "yes": true, "Yes": true, "YES": true,
	"on": true, "On": true, "ON": true, "true": true, "True": true, "TRUE": true,
	"n": false, "N": false, "no": false, "No": false, "NO": false,
	"off": false, "Off": false, "OFF": false, "false": false, "False": false, "FALSE": false,
}

// Equal reports whether kubectl reads a and b as the same value. Key order and style do not count.
// An absent node equals only another absent node.
func Equal(a, b *Node) bool {
	if a == b || a == nil || b == nil {
		return a == b
	}
	if a.Kind != b.Kind || len(a.Content) != len(b.Content) {
		return false
	}
	switch a.Kind {
	case yaml.MappingNode:
		return equalMaps(a, b)
	case yaml.SequenceNode:
		return slices.EqualFunc(a.Content, b.Content, Equal)
	default:
		return equalScalars(a, b)
	}
}

func equalMaps(a, b *Node) bool {
	var byKey map[string]*Node
	for i := 0; i+1 < len(a.Content); i += 2 {
		key, other := a.Content[i].Value, b.Content[i+1]
		if b.Content[i].Value != key {
			if byKey == nil {
				byKey = make(map[string]*Node, len(b.Content)/2)
				for j := 0; j+1 < len(b.Content); j += 2 {
					byKey[b.Content[j].Value] = b.Content[j+1]
				}
			}
			other = byKey[key]
		}
		if !Equal(a.Content[i+1], other) {
			return false
		}
	}
	return true
}

func equalScalars(a, b *Node) bool {
	if a.Tag == b.Tag && (a.Value == b.Value || a.Tag == yaml.NodeTagNull) {
		return true
	}
	if a.Tag == yaml.NodeTagBool && b.Tag == yaml.NodeTagBool {
		return booleans[a.Value] == booleans[b.Value]
	}
	x, isNumber := canonicalNumber(a)
	y, _ := canonicalNumber(b)
	return isNumber && x == y
}

// canonicalNumber spells 0x50, 80 and 80.0 alike.
func canonicalNumber(n *Node) (string, bool) {
	if value, ok := Number(n); ok {
		return strconv.Itoa(value), true
	}
	if n.Tag != yaml.NodeTagFloat {
		return "", false
	}
	value, err := strconv.ParseFloat(strings.ReplaceAll(n.Value, "_", ""), 64)
	return strconv.FormatFloat(value, 'f', -1, 64), err == nil
}

// ParseBool reads text as a boolean in any YAML 1.1 spelling.
func ParseBool(text string) (value, ok bool) {
	value, ok = booleans[text]
	return value, ok
}
