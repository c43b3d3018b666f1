// Package match compares namespaces, labels and selectors, and finds what matches without a scan.
package match

// Answer is the reply to a question that the input may not settle.
// The values are in order, so min is "and" and max is "or".
type Answer int8

// Unknown is never a fault, and never counts as checked.
const (
	No Answer = iota
	Unknown
	Yes
)

// Is turns a settled question into an Answer.
func Is(yes bool) Answer {
	if yes {
		return Yes
	}
	return No
}

// Possible reports whether the answer is Yes or Unknown.
func (a Answer) Possible() bool { return a != No }

func (a Answer) String() string { return [...]string{"no", "unknown", "yes"}[a] }

// SameNamespace compares two namespaces, where "" is that of a resource that names none.
// Two such resources are deployed together, so they are in one namespace.
func SameNamespace(a, b string) Answer {
	if a != b && (a == "" || b == "") {
		return Unknown
	}
	return Is(a == b)
}
