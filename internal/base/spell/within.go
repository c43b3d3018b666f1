package spell

import "strings"

// Within reports whether two names are at most so many slips apart. Case does not count.
func Within(slips int, a, b string) bool {
	return max(len(a)-len(b), len(b)-len(a)) <= slips && distance(strings.ToLower(a), strings.ToLower(b)) <= slips
}
