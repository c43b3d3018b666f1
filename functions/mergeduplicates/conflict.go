package mergeduplicates

import (
	"cmp"
	"fmt"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	hide "meshpatch.dev/meshpatch/internal/yaml/secret"
)

var conflicting = rules.Add(fn.Rule{
	Code: "merge-conflict", Severity: fn.Error,
	Summary: "Two copies of a resource disagree, so one value would be lost.",
	Effect:  "Whichever copy is applied last decides, or the GitOps tool refuses both.",
	Advice:  "Make the copies agree, or set `onConflict` to `first` or `last`, in the order of the `-f` flags and then of the file names.",
})

var dropped = rules.Add(fn.Rule{
	Code: "merge-value-dropped", Severity: fn.Warning,
	Summary: "One copy's value was dropped by `onConflict`.",
	Advice:  "If the right value was kept, remove the other from its copy to end the warning.",
})

// side is one copy's value in a conflict.
type side struct {
	// value is nil when the copy leaves the field out.
	value *node.Node
	// at is the node to point at.
	at *node.Node
}

func stated(value *node.Node) side { return side{value, value} }

// fieldOf returns the side for a key, which the map may lack.
func fieldOf(object *node.Node, key string) side {
	if value := node.Get(object, key); !node.IsNull(value) {
		return stated(value)
	}
	return side{at: object}
}

// choose settles a conflict between two values, and returns the winner.
func (m *merger) choose(p node.Path, ours, theirs *node.Node) *node.Node {
	winner := ours
	if m.conflict(p, stated(ours), stated(theirs)) {
		winner = theirs
	}
	m.wonConflict[winner] = true
	return winner
}

// conflict reports that the copies disagree on a field, and returns whether theirs wins.
// After an error the merge goes on with ours, to find the other conflicts.
func (m *merger) conflict(field node.Path, ours, theirs side) bool {
	return m.conflictOver(field, "", ours, theirs)
}

// conflictOver is conflict, with words for what a path does not describe.
func (m *merger) conflictOver(field node.Path, what string, ours, theirs side) bool {
	kept, lost := ours, theirs
	if m.onConflict == keepLast {
		kept, lost, m.changed = theirs, ours, true
	}
	keptText, lostText := m.show(field, kept.value, lost.value), m.show(field, lost.value, kept.value)
	keptSource, lostSource := m.sourceOf(kept.at), m.sourceOf(lost.at)
	at := m.place(lostSource)
	subject := cmp.Or(what, relative(field, at.Field))
	if m.onConflict == refuse {
		m.failed, m.noSafeFix = true, m.noSafeFix || guardsAccess(m.id, field)
		m.conflicts = append(m.conflicts, m.pass.Report(conflicting, at,
			"%s is %s %s, but %s in %s; make them agree, or set onConflict to first (that value) or last (this one)",
			subject, lostText, m.here(lostSource), keptText, m.describe(keptSource)))
		return false
	}
	m.pass.Report(dropped, at, "%s was %s %s, and is now %s as in %s", subject, lostText, m.here(lostSource), keptText, m.describe(keptSource))
	return m.onConflict == keepLast
}

// here names the finding's own copy under kpt and kustomize, which print no file and line.
func (m *merger) here(own source) string {
	if m.place(own).Line > 0 {
		return "here"
	}
	return "in " + m.describe(own)
}

// relative names a field in a message, as far as the finding's place does not.
func relative(field, place node.Path) string {
	switch keys := field.Keys(); {
	case place.Is(keys...) && place.IsItem() == field.IsItem():
		return "the value"
	case place == field.Parent() && !field.IsItem():
		return keys[len(keys)-1]
	}
	return field.String()
}

func (m *merger) fail(rule *fn.Rule, at source, format string, args ...any) {
	m.failed, m.noSafeFix = true, true
	m.pass.Report(rule, m.place(at), format, args...)
}

func (m *merger) sourceOf(n *node.Node) source {
	if from, copied := m.sources[n]; copied {
		return from
	}
	return source{0, n}
}

func (m *merger) place(s source) fn.Place { return fn.At(m.copies[s.index], s.node) }

// describe names a place. kpt gives no lines and kustomize no files, so there it counts the copies.
func (m *merger) describe(s source) string {
	switch at := m.place(s); {
	case at.Line > 0:
		return at.String()
	case at.Resource.Path() != "":
		return fmt.Sprintf("copy %d (%s)", s.index+1, at.Resource.Path())
	default:
		return fmt.Sprintf("copy %d", s.index+1)
	}
}

// A value longer than shownLength is cut to the part where it departs from the other.
const shownLength, shownLead = 100, 30

func (m *merger) show(field node.Path, value, other *node.Node) string {
	if value == nil {
		return "(unset)"
	}
	// Annotations count as secret, since kubectl keeps a copy of the data in one.
	if m.kind == secret && !field.Is("type") && !field.Within(node.PathOf("metadata", "labels")) {
		return hide.Hidden
	}
	// Before the cut, which could part a credential from its name.
	known := lists.FlatMap(m.copies, func(r *manifest.Resource) []string { return hide.Of(r.Root()) })
	text, otherText := []rune(hide.Hide(node.JSON(value), known...)), []rune(hide.Hide(node.JSON(other), known...))
	if len(text) <= shownLength {
		return string(text)
	}
	same := 0
	for same < min(len(text), len(otherText)) && text[same] == otherText[same] {
		same++
	}
	start := max(0, same-shownLead)
	end := min(len(text), start+shownLength)
	shown := string(text[start:end])
	if start > 0 {
		shown = "..." + shown
	}
	if end < len(text) {
		shown += "..."
	}
	return shown
}
