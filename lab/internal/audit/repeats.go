package audit

import (
	"fmt"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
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
		// A rule's warning stays, and becomes the error that the lab shows it to be.
		for _, other := range earlier[f.Subject] {
			if f.Severity == fn.Error && other.Severity == fn.Warning && confirms(f, other) {
				other.Severity = fn.Error
			}
		}
		isRepeat := slices.ContainsFunc(earlier[f.Subject], func(other *fn.Finding) bool { return repeats(f, other) }) ||
			slices.ContainsFunc(known, func(other *fn.Finding) bool { return covers(other, f) && namesRival(f, other) }) ||
			changesNothing(f) && slices.ContainsFunc(kept, func(other *fn.Finding) bool { return covers(other, f) && namesRival(other, f) })
		if !isRepeat {
			kept, earlier[f.Subject] = append(kept, f), append(earlier[f.Subject], f)
		}
	}
	return kept
}

func covers(other, f *fn.Finding) bool {
	return other.Severity == f.Severity || other.Severity == fn.Error
}

func changesNothing(f *fn.Finding) bool {
	return f.Rule.Code == finding.PatchChangesNothing.Code || f.Rule.Code == finding.ResourceChangesNothing.Code
}

func repeats(f, other *fn.Finding) bool {
	if f.Resource == nil || f.Rule.Code == other.Rule.Code && f.Field != other.Field {
		return f.Message == other.Message && f.Field == other.Field
	}
	own, others := f.Field.FirstItem(), other.Field.FirstItem()
	// A rule that cannot tell whether a patch applies knows why, where the lab has assumed one answer, such as an order of creation.
	if changesNothing(f) && other.Rule.Verdict == fn.NotChecked && !own.IsTop() && own == others {
		return true
	}
	return covers(other, f) && (own.IsTop() || others.IsTop() || own == others || citesPatch(other, f))
}

// citesPatch is true if other gives a line of the patch of which f says that it changes nothing.
func citesPatch(other, f *fn.Finding) (cites bool) {
	for _, patch := range node.Items(f.Resource.Root(), "spec", "configPatches") {
		if !changesNothing(f) || fn.At(f.Resource, patch).Field != f.Field {
			continue
		}
		node.Walk(patch, func(n *node.Node) {
			origin := fn.At(f.Resource, n).Origin()
			cites = cites || strings.Contains(other.Message+" ", fmt.Sprintf("%s:%d ", origin.Path, origin.Line))
		})
	}
	return cites
}

// confirms is true if both find that a patch is not applied, or point into one object, such as a destination's host and subset.
func confirms(f, other *fn.Finding) bool {
	a, b := f.Field, other.Field
	switch {
	case a.FirstItem().IsTop() || a.FirstItem() != b.FirstItem():
		return false
	case changesNothing(f):
		return other.Rule.Verdict == fn.NotApplied
	}
	return a != a.FirstItem() && (objectOf(a) == b || a == objectOf(b) || objectOf(a) == objectOf(b))
}

// namesRival is true if f tells of a conflict with the resource of the other finding.
func namesRival(f, other *fn.Finding) bool {
	if other.Resource == nil || f.Subject.Kind != other.Subject.Kind || f.Subject == other.Subject {
		return false
	}
	words := strings.FieldsFunc(f.Message, func(c rune) bool { return strings.ContainsRune(" ,[]", c) })
	return slices.Contains(words, other.Resource.Namespace()+"/"+other.Subject.Name)
}

// objectOf returns the map that holds a field, or that holds the list of an item.
func objectOf(field node.Path) node.Path {
	for field.IsItem() {
		field = field.Parent()
	}
	return field.Parent()
}
