package node

import "strings"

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
