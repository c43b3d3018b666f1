package mergeduplicates

import (
	"fmt"
	"strings"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/node"
)

var conflicting = rules.Add(fn.Rule{
	Code: "merge-conflict", Severity: fn.Error,
	Summary: "Two copies of a resource disagree on a field.",
	Effect:  "Whichever copy is applied last decides, or the GitOps tool refuses both.",
	Advice:  "Make the copies agree, or set `onConflict` to `first` or `last` and read what that drops. The order is that of the `-f` flags, and within a directory that of the file names.",
})

var dropped = rules.Add(fn.Rule{
	Code: "merge-value-dropped", Severity: fn.Warning,
	Summary: "`onConflict` settled a conflict, and the value of one copy was dropped.",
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
func (m *merger) choose(p path, ours, theirs *node.Node) *node.Node {
	winner := ours
	if m.conflict(p.label, stated(ours), stated(theirs)) {
		winner = theirs
	}
	m.wonConflict[winner] = true
	return winner
}

// conflict reports that the copies disagree on what, and returns whether theirs wins.
// After an error the merge goes on with ours, to find the other conflicts.
func (m *merger) conflict(what string, ours, theirs side) bool {
	ourText, theirText := m.show(what, ours.value, theirs.value), m.show(what, theirs.value, ours.value)
	ourSource, theirSource := m.sourceOf(ours.at), m.sourceOf(theirs.at)
	if m.onConflict == refuse {
		m.failed, m.noSafeFix = true, m.noSafeFix || guardsAccess(m.id, what)
		m.conflicts = append(m.conflicts, m.pass.Report(conflicting, m.place(theirSource),
			"%s is %s in %s but %s in %s; make them agree, or set onConflict to first (the former) or last (the latter)",
			what, ourText, m.describe(ourSource), theirText, m.describe(theirSource)))
		return false
	}
	const message = "%s stays %s as in %s; dropped %s from %s"
	if m.onConflict == keepLast {
		m.pass.Report(dropped, m.place(ourSource), strings.Replace(message, "stays", "becomes", 1),
			what, theirText, m.describe(theirSource), ourText, m.describe(ourSource))
		m.changed = true
		return true
	}
	m.pass.Report(dropped, m.place(theirSource), message,
		what, ourText, m.describe(ourSource), theirText, m.describe(theirSource))
	return false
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

func (m *merger) show(what string, value, other *node.Node) string {
	if value == nil {
		return "(unset)"
	}
	// Annotations count as secret, since kubectl keeps a copy of the data in one.
	if m.kind == secret && what != "type" && !strings.HasPrefix(what, "metadata.labels") {
		return "(hidden)"
	}
	text, otherText := []rune(node.JSON(value)), []rune(node.JSON(other))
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
