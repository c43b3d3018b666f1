package header

import "strings"

// Action is what happens to a header. Both route APIs use these words as field names.
type Action string

// Set overwrites a header, Add appends a value to it, and Remove deletes it.
const (
	Set    Action = "set"
	Add    Action = "add"
	Remove Action = "remove"
)

// Actions lists every action.
var Actions = []Action{Set, Add, Remove}

// Change is one action on one header. The value is plain text.
type Change struct {
	Action      Action
	Name, Value string
}

// Describe gives the likes of "set a, b and remove c". It leaves the values out.
func Describe(changes []Change) string {
	var parts []string
	for _, action := range Actions {
		var names []string
		for _, change := range changes {
			if change.Action == action {
				names = append(names, change.Name)
			}
		}
		if len(names) > 0 {
			parts = append(parts, string(action)+" "+strings.Join(names, ", "))
		}
	}
	return strings.Join(parts, " and ")
}
