package manifest

import (
	"fmt"
	"strings"

	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/internal/yaml/splice"
)

// ParseText reads YAML or JSON that is embedded in a string. Text without content gives an empty map.
func ParseText(text string) (*node.Node, error) {
	_, root, err := parseText(text)
	return root, err
}

// parseText returns no source for text without content.
func parseText(text string) (*splice.Source, *node.Node, error) {
	source, err := splice.Parse([]byte(text))
	if err != nil {
		return nil, nil, err
	}
	root, err := source.Value(&node.Budget{})
	if err == nil && root == nil {
		return nil, node.Map(), nil
	}
	return source, root, err
}

// EditText lets edit change embedded YAML or JSON, and returns the text with only those changes.
func EditText(text string, edit func(root *node.Node) error) (string, error) {
	source, root, err := parseText(text)
	if err == nil {
		err = edit(root)
	}
	if err != nil || source == nil && len(root.Content) == 0 || source != nil && source.Holds(root) {
		return text, err
	}
	unterminated := text != "" && !strings.HasSuffix(text, "\n")
	var edited []byte
	if source == nil {
		edited, err = splice.Write(root, splice.Form{Newline: newlineOf([]byte(text))})
		if unterminated {
			text += "\n"
		}
		return text + string(edited), err
	}
	if edited, err = source.Rewrite(root); err != nil {
		return text, fmt.Errorf("cannot edit the embedded text: %w", err)
	}
	if cut := strings.TrimRight(string(edited), "\r\n"); unterminated {
		if again, err := ParseText(cut); err == nil && node.Equal(again, root) {
			return cut, nil
		}
	}
	return string(edited), nil
}
