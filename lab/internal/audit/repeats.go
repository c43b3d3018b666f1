package audit

import (
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

// withoutRepeats drops each finding on a part of a resource of which an earlier one, no less severe, speaks already.
// One fault shows in many ways: a missing subset is an analyzer's message, and a request that finds no cluster.
func withoutRepeats(known, found fn.Findings) fn.Findings {
	earlier := map[manifest.Identity]fn.Findings{}
	for _, f := range known {
		earlier[f.Subject] = append(earlier[f.Subject], f)
	}
	var kept fn.Findings
	for _, f := range found {
		if !slices.ContainsFunc(earlier[f.Subject], func(other *fn.Finding) bool { return repeats(f, other) }) {
			kept, earlier[f.Subject] = append(kept, f), append(earlier[f.Subject], f)
		}
	}
	return kept
}

func repeats(f, other *fn.Finding) bool {
	if f.Resource == nil || f.Rule.Code == other.Rule.Code && f.Field != other.Field {
		return f.Message == other.Message && f.Field == other.Field
	}
	if other.Severity != f.Severity && other.Severity != fn.Error {
		return false
	}
	own, others := itemOf(f.Field), itemOf(other.Field)
	return own == "" || others == "" || own == others
}

// itemOf cuts a field's path after its first list item, such as a patch, a route or a rule. It is "" outside a list.
func itemOf(field string) string { return field[:strings.Index(field, "]")+1] }
