package node

import (
	"strconv"
	"strings"
)

// Location says where a node sits in a tree.
type Location struct {
	// Path is the field path, such as spec.http[0].headers.
	Path string
	// Line is that of the field's key, or of its nearest ancestor that came from the input.
	Line int
}

// Locate finds target, a key or a value, below root.
func Locate(root, target *Node) (Location, bool) {
	if root == nil || target == nil {
		return Location{}, false
	}
	if root == target {
		return Location{Line: root.Line}, true
	}
	for i, child := range root.Content {
		found, ok := Locate(child, target)
		if !ok {
			continue
		}
		step := "[" + strconv.Itoa(i) + "]"
		if IsMap(root) {
			key := root.Content[i&^1]
			step = JoinPath("", key.Value)
			if found.Path == "" && key.Line > 0 {
				found.Line = key.Line
			}
		}
		if found.Path != "" && found.Path[0] != '[' {
			step += "."
		}
		if found.Line == 0 {
			found.Line = root.Line
		}
		found.Path = step + found.Path
		return found, true
	}
	return Location{}, false
}

// JoinPath adds a key to a field path. A key that holds a dot goes in brackets.
func JoinPath(path, key string) string {
	switch {
	case strings.ContainsAny(key, ".[] "):
		return path + "[" + key + "]"
	case path == "":
		return key
	default:
		return path + "." + key
	}
}
