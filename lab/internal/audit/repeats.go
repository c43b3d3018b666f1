package audit

import (
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/lab/internal/finding"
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
		// Where a rule suspects the very field that the lab shows to fail, the rule's finding stays, and becomes the error.
		for _, other := range earlier[f.Subject] {
			if f.Severity == fn.Error && other.Severity == fn.Warning && f.Field != "" && isSameObject(other.Field, f.Field) {
				other.Severity = fn.Error
			}
		}
		if f.Rule.Code == finding.ResourceChangesNothing.Code && slices.ContainsFunc(kept, namesAsRival(f.Resource)) {
			continue
		}
		if !slices.ContainsFunc(earlier[f.Subject], func(other *fn.Finding) bool { return repeats(f, other) }) {
			kept, earlier[f.Subject] = append(kept, f), append(earlier[f.Subject], f)
		}
	}
	return kept
}

// namesAsRival matches a conflict that is reported on another resource of the same kind. The loser of it changes nothing.
func namesAsRival(r *manifest.Resource) func(*fn.Finding) bool {
	return func(f *fn.Finding) bool {
		words := strings.FieldsFunc(f.Message, func(c rune) bool { return c == ' ' || c == ',' })
		return f.Severity == fn.Error && f.Subject.Kind == r.Kind() && slices.Contains(words, r.Namespace()+"/"+r.Name())
	}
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

// isSameObject is true of two fields of one object, such as a destination's host and subset, and of a field and its object.
func isSameObject(a, b string) bool {
	parent := func(field string) string { return field[:max(strings.LastIndex(field, "."), 0)] }
	return itemOf(a) != "" && (a == b || parent(a) == b || a == parent(b) || parent(a) == parent(b) && parent(a) != "spec")
}

// itemOf cuts a field's path after its first list item, such as a patch, a route or a rule. It is "" outside a list.
func itemOf(field string) string { return field[:strings.Index(field, "]")+1] }
