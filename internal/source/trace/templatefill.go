package trace

import (
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// scalar is a key or value of a rendered resource.
type scalar struct {
	*node.Node
	path  string
	isKey bool
}

func scalarsOf(n *node.Node, path string) []scalar {
	if node.IsScalar(n) {
		return []scalar{{Node: n, path: path}}
	}
	var all []scalar
	for key, value := range node.Fields(n) {
		all = append(all, scalar{node.Key(n, key), node.JoinPath(path, key), true})
		all = append(all, scalarsOf(value, node.JoinPath(path, key))...)
	}
	for i, item := range node.Items(n) {
		all = append(all, scalarsOf(item, itemPath(path, i))...)
	}
	return all
}

// Fills implements Output.
func (c *charted) Fills(resources []*manifest.Resource) []Fill {
	var fills []Fill
	for _, r := range resources {
		if s := c.sectionAt(r.Line()); s != nil && hasFills(r) {
			fills = append(fills, c.fillsOf(r, s)...)
		}
	}
	return fills
}

func (c *charted) fillsOf(r *manifest.Resource, s *section) []Fill {
	t, scalars := c.templateOf(s), scalarsOf(r.Root(), "")
	var fills []Fill
	for i, text := range s.lines {
		on := scalarsOn(scalars, s.start+i-r.FileLine(1)+1)
		if len(on) == 0 {
			continue
		}
		text = trimEnd(text)
		var found []capture
		explained := false
		if t != nil && s.placed[i] >= 0 {
			found, explained = t.captures(s.placed[i], text)
		}
		for _, each := range found {
			fill, located := locate(r, on, text, each, fills)
			if explained = explained && located; located && fill.Node != nil {
				fill.file = t.file
				fills = append(fills, fill)
			}
		}
		if !explained {
			fills = append(fills, printed(r, on, text, fills)...)
		}
	}
	return fills
}

// scalarsOn returns the scalars that start on a line, or else the one that may go on there.
func scalarsOn(scalars []scalar, line int) []scalar {
	start, _ := slices.BinarySearchFunc(scalars, line, func(s scalar, line int) int { return s.Line - line })
	end := start
	for end < len(scalars) && scalars[end].Line == line {
		end++
	}
	if start == end && start > 0 {
		return scalars[start-1 : start]
	}
	return scalars[start:end]
}

// captures returns what the actions of a line rendered to, or false if that cannot be told.
func (t *template) captures(line int, rendered string) ([]capture, bool) {
	var spans [][]int
	hasControl := false
	for _, a := range t.actionsOn(line) {
		if a.line != a.lastLine {
			return nil, false
		}
		hasControl = hasControl || a.keyword != ""
		spans = append(spans, []int{a.start - t.offsets[line], a.end - t.offsets[line]})
	}
	if len(spans) == 0 {
		return nil, true
	}
	if hasControl {
		spans = [][]int{{spans[0][0], spans[len(spans)-1][1]}}
	}
	return captures(trimEnd(t.lines[line]), spans, rendered)
}

// locate finds a capture in the scalars of its line. The fill has no Node if the action printed nothing.
func locate(r *manifest.Resource, on []scalar, line string, c capture, earlier []Fill) (Fill, bool) {
	if c.value == "" {
		return Fill{}, true
	}
	unquoted, err := strconv.Unquote(c.value)
	if err != nil {
		unquoted = strings.Trim(c.value, "'")
	}
	for _, s := range slices.Backward(on) {
		if (s.Value == c.value || s.Value == unquoted) && !isTaken(earlier, s.Node, 0) {
			fill := newFill(r, s.Node, s.path)
			fill.Expression = c.expression
			fill.quotes = s.Value == c.value && s.Style&(yaml.DoubleQuotedStyle|yaml.SingleQuotedStyle) != 0
			return fill, true
		}
	}
	var best Fill
	bestScore := -1
	for _, s := range on {
		for _, at := range occurrences(s.Value, c.value) {
			if score := commonSuffix(s.Value[:at], line[:c.offset]); score > bestScore && !isTaken(earlier, s.Node, at) {
				best, bestScore = newFill(r, s.Node, s.path), score
				best.Value, best.Expression, best.Offset = c.value, c.expression, at
			}
		}
	}
	return best, bestScore >= 0
}

// printed returns the values of a line that a helper or a function such as toYaml printed.
func printed(r *manifest.Resource, on []scalar, line string, earlier []Fill) []Fill {
	var fills []Fill
	for _, s := range on {
		fill := newFill(r, s.Node, s.path)
		if text := strings.TrimSpace(line); s.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 {
			free := slices.DeleteFunc(occurrences(s.Value, text), func(at int) bool { return isTaken(earlier, s.Node, at) })
			if len(free) == 0 {
				continue
			}
			fill.Value, fill.Offset = text, free[0]
		}
		if !s.isKey && !isTaken(earlier, s.Node, fill.Offset) && !blankOrComment().MatchString(line) {
			fills = append(fills, fill)
		}
	}
	return fills
}

var blankOrComment = lazy.NewRegexp(`^\s*(#.*)?\s*$`)

// isTaken relies on the fills of one scalar being together, and last.
func isTaken(fills []Fill, n *node.Node, offset int) bool {
	for _, fill := range slices.Backward(fills) {
		if fill.Node != n {
			break
		}
		if offset >= fill.Offset && offset < fill.Offset+len(fill.Value) {
			return true
		}
	}
	return false
}

func occurrences(text, part string) []int {
	var found []int
	for at := 0; part != ""; at += len(part) {
		skipped := strings.Index(text[at:], part)
		if skipped < 0 {
			break
		}
		at += skipped
		found = append(found, at)
	}
	return found
}

func commonSuffix(a, b string) int {
	n := 0
	for n < min(len(a), len(b)) && a[len(a)-1-n] == b[len(b)-1-n] {
		n++
	}
	return n
}
