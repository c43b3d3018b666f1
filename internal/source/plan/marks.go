package plan

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/source/trace"
	"meshpatch.dev/meshpatch/internal/source/unit"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// A function sees rendered values, and may copy one anywhere. To learn where it did, the job runs again on streams in which
// each value that rendering filled in has a stand-in. What changes with it comes from it.

// maxTrials bounds those runs.
const maxTrials = 64

// suspect is a filled value that has a word in common with the new text.
type suspect struct {
	value, standIn string
	// words holds the words that only the stand-in has.
	words []string
	fills map[*unit.Unit][]trace.Fill
}

// mark sets Marked and Fills in each change that holds a value which rendering filled into one of the units.
func (p *Planner) mark(desired Outputs, units []*unit.Unit) {
	words := map[string]bool{}
	for _, d := range desired {
		for _, change := range d.Changes {
			for _, text := range newScalars(change.Before, change.After) {
				for _, found := range word().FindAllString(strings.ToLower(text), -1) {
					words[found] = true
				}
			}
		}
	}
	if len(words) == 0 {
		return
	}
	t := &trial{Planner: p, desired: desired, latest: desired}
	t.settle(t.findSuspects(units, words))
	for u, d := range desired {
		for i := range d.Changes {
			m := marker{trial: t, unit: u, change: &d.Changes[i]}
			if marked := m.tree(m.change.After, t.latest[u].Changes[i].After, ""); len(m.change.Fills) > 0 {
				m.change.Marked = marked
			}
		}
	}
}

var word = lazy.NewRegexp(`[A-Za-z0-9]+`)

// newScalars returns the keys and values that a resource has in a field where it did not have them before.
func newScalars(before, after *node.Node) []string {
	type scalar struct{ path, text string }
	var walk func(n *node.Node, path string, visit func(scalar))
	walk = func(n *node.Node, path string, visit func(scalar)) {
		if node.IsScalar(n) {
			visit(scalar{path, n.Value})
		}
		for key, value := range node.Fields(n) {
			visit(scalar{path + ".", key})
			walk(value, path+"."+key, visit)
		}
		for _, item := range node.Items(n) {
			walk(item, path, visit)
		}
	}
	had := map[scalar]int{}
	walk(before, "", func(s scalar) { had[s]++ })
	var texts []string
	walk(after, "", func(s scalar) {
		had[s]--
		if had[s] < 0 {
			texts = append(texts, s.text)
		}
	})
	return texts
}

// marker marks one change.
type marker struct {
	*trial
	unit   *unit.Unit
	change *trace.Change
}

// tree returns a copy of a node with marks where its twin from the latest trial has stand-ins.
func (m marker) tree(n, twin *node.Node, path string) *node.Node {
	if n == nil {
		return nil
	}
	marked := *n
	marked.Content = nil
	if node.IsScalar(n) {
		marked.Value = m.text(n.Value, twin.Value, path)
	}
	for i, child := range n.Content {
		below := path
		if node.IsMap(n) {
			below = node.JoinPath(path, n.Content[i-i%2].Value)
		}
		marked.Content = append(marked.Content, m.tree(child, twin.Content[i], below))
	}
	return &marked
}

func (m marker) text(text, twin, path string) string {
	marked, restored := twin, twin
	for _, s := range m.accepted {
		if twin != text && strings.Contains(marked, s.standIn) {
			marked = strings.ReplaceAll(marked, s.standIn, m.add(m.nearest(s, path)))
			restored = strings.ReplaceAll(restored, s.standIn, s.value)
		}
	}
	if restored != text {
		return m.add(m.derived(text, twin, path))
	}
	for _, s := range m.undecided {
		if !strings.Contains(marked, s.value) || holdsWord(m.Config, s.value) {
			continue
		}
		fill := m.nearest(s, path)
		if !m.isNear(fill) && !fill.IsName && !fill.IsLabel {
			fill.Expression = ""
		}
		marked = replaceWord(marked, s.value, func() string { return m.add(fill) })
	}
	return marked
}

// derived returns the fill for a text that holds a part of a filled value, or holds one in another spelling.
func (m marker) derived(text, twin, path string) trace.Fill {
	for _, s := range m.accepted {
		if s.showsIn(twin, text) {
			from := m.nearest(s, path)
			return trace.Fill{Value: text, Where: from.Where, IsName: from.IsName, IsLabel: from.IsLabel, Foreign: from.Foreign, Derived: from.Expression}
		}
	}
	return trace.Fill{Value: text, Where: path}
}

func (m marker) add(fill trace.Fill) string {
	m.change.Fills = append(m.change.Fills, fill)
	return trace.Mark(len(m.change.Fills) - 1)
}

// isNear reports whether the value was filled into the changed resource, or into the origin of a new one.
func (m marker) isNear(fill trace.Fill) bool {
	return !fill.Foreign && fill.Resource.FileLine(1) <= m.change.Line && m.change.Line <= fill.Resource.Line()
}

// nearest picks, of the places that have the value, the one whose expression most likely means it.
func (m marker) nearest(s *suspect, path string) trace.Fill {
	if own := s.fills[m.unit]; len(own) > 0 {
		rank := func(fill trace.Fill) int {
			// A namespace is that of other resources, whatever else has its value.
			isSameField := fill.IsName && path == "metadata.namespace"
			return 8*count(m.isNear(fill)) + 4*count(isSameField) + 2*count(fill.Expression != "") + count(fill.IsName || fill.IsLabel)
		}
		return slices.MaxFunc(own, func(a, b trace.Fill) int { return rank(a) - rank(b) })
	}
	units := slices.SortedFunc(maps.Keys(s.fills), func(a, b *unit.Unit) int { return cmp.Compare(a.Name, b.Name) })
	fill := slices.MaxFunc(s.fills[units[0]], func(a, b trace.Fill) int {
		return 2*count(a.IsName) + count(a.IsLabel) - 2*count(b.IsName) - count(b.IsLabel)
	})
	fill.Foreign = true
	return fill
}

func count(holds bool) int {
	if holds {
		return 1
	}
	return 0
}

// replaceWord replaces a value where it is not a part of a longer name. A long one is replaced everywhere.
func replaceWord(text, value string, with func() string) string {
	const long = 8
	var out strings.Builder
	for {
		before, after, found := strings.Cut(text, value)
		if !found {
			return out.String() + text
		}
		out.WriteString(before)
		if len(value) >= long || !endsInName.MatchString(out.String()[max(out.Len()-1, 0):]) && !startsInName.MatchString(after) {
			out.WriteString(with())
		} else {
			out.WriteString(value)
		}
		text = after
	}
}

var endsInName, startsInName = regexp.MustCompile(`[\w.]$`), regexp.MustCompile(`^[\w.]`)

func holdsWord(text, value string) bool {
	return replaceWord(text, value, func() string { return "" }) != text
}

var fluxVariable = lazy.NewRegexp(`\$\{[^}\n]+\}`)

// strayVariable refuses new text that Flux would take for a variable, and blank out.
func strayVariable(u *unit.Unit, change trace.Change) error {
	if u.Variables == nil {
		return nil
	}
	for _, text := range newScalars(change.Before, cmp.Or(change.Marked, change.After)) {
		if found := fluxVariable().FindString(text); found != "" {
			return fmt.Errorf("would get the text %s, which Flux takes for a variable", found)
		}
	}
	return nil
}
