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

// SetIfAbsent gives a header a value only where it has none. No route can say that.
const SetIfAbsent Action = "setIfAbsent"

// Direction is the message whose headers are meant.
type Direction string

// A VirtualService uses these words as field names.
const (
	Request  Direction = "request"
	Response Direction = "response"
)

// Actions lists the actions of routes.
var Actions = []Action{Set, Add, Remove}

// Change is one action on one header. The value is plain text.
type Change struct {
	Action      Action
	Name, Value string
}

// Describe joins one phrase for each action of the changes, such as "set a, b". It leaves the values out.
func Describe(changes []Change, separator string) string {
	var parts []string
	for _, action := range []Action{Set, SetIfAbsent, Add, Remove} {
		var names []string
		for _, change := range changes {
			if change.Action == action {
				names = append(names, change.Name)
			}
		}
		switch list := strings.Join(names, ", "); {
		case list == "":
		case action == SetIfAbsent:
			parts = append(parts, "set "+list+" if absent")
		default:
			parts = append(parts, string(action)+" "+list)
		}
	}
	return strings.Join(parts, separator)
}
