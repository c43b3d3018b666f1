package header

import (
	"fmt"
	"unicode/utf8"

	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// LimitError points at a field that has no room for a change.
type LimitError struct {
	Node  *node.Node
	Cause string
}

func (e *LimitError) Error() string { return e.Cause }

// The Gateway API's limits on a rule.
const (
	maxListItems       = 16
	maxValueCharacters = 4096
)

func (b *Block) checkLimits() error {
	if !b.Changed || !b.gatewayAPI {
		return nil
	}
	if filters := node.Get(b.parent, "filters"); len(node.Items(filters)) > maxListItems {
		return &LimitError{filters, fmt.Sprintf("the rule would have more than the %d filters that the API allows", maxListItems)}
	}
	for _, action := range Actions {
		entries := b.Entries(action)
		if len(entries) > maxListItems {
			return &LimitError{b.operations, fmt.Sprintf("%s would have %d headers, and the API allows %d", action, len(entries), maxListItems)}
		}
		for _, entry := range entries {
			if utf8.RuneCountInString(node.Text(entry.Value)) > maxValueCharacters {
				return &LimitError{entry.Value, fmt.Sprintf(
					"the value of %s would have more than the %d characters that the API allows", entry.Name.Value, maxValueCharacters)}
			}
		}
	}
	return nil
}
