package report

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/yaml/secret"
)

const (
	// maxExcerptLines is how much is shown of a field whose value goes on below its key.
	maxExcerptLines = 3
	// maxExcerptBytes keeps out a line that holds a whole document, or data.
	maxExcerptBytes = 160
)

// excerpt shows the line that a finding points at, or is "". It never shows a line of a Secret, or a credential.
func (t Text) excerpt(f *fn.Finding, indent string) string {
	at := f.Origin()
	if at.Line == 0 || f.Field.IsTop() || f.Subject.Kind == "Secret" || t.Files[at.Path] == nil {
		return ""
	}
	lines := fieldLines(t.Files[at.Path](), at.Line)
	// In flow style one line can hold several resources.
	unfit := func(line string) bool {
		return len(line)-depth(line) > maxExcerptBytes || strings.Contains(line, "Secret")
	}
	if len(lines) == 0 || slices.ContainsFunc(lines, unfit) {
		return ""
	}
	lines = strings.Split(secret.HideLines(strings.Join(lines, "\n"), t.secrets.of(f)...), "\n")
	var out strings.Builder
	for i, line := range lines {
		number := fmt.Sprintf("%*d |", len(fmt.Sprint(at.Line+len(lines)-1)), at.Line+i)
		fmt.Fprintf(&out, "%s%s %s\n", indent, t.paint("2", number), Printable(line[min(depth(lines[0]), depth(line)):]))
	}
	return out.String()
}

// fieldLines returns the line of a number and, if it only opens a value, the first lines of that value.
func fieldLines(text []byte, number int) []string {
	// Counting the lines of a block is much faster than visiting them.
	const block = 1 << 16
	for len(text) > block {
		count := bytes.Count(text[:block], []byte("\n"))
		if count >= number-1 {
			break
		}
		text, number = text[block:], number-count
	}
	var lines []string
	for raw := range bytes.Lines(text) {
		if number--; number > 0 {
			continue
		}
		line := string(bytes.TrimRight(raw, " \r\n"))
		if len(lines) > 0 && (len(lines) == maxExcerptLines || !inValueOf(lines[0], line)) {
			break
		}
		lines = append(lines, line)
	}
	return lines
}

// inValueOf reports whether a line belongs to the value that a key's line opens. A list may stand at its key's own depth.
func inValueOf(key, line string) bool {
	keyDepth := len(key) - len(strings.TrimLeft(key, " -"))
	return strings.HasSuffix(key, ":") && (depth(line) > keyDepth || depth(line) == keyDepth && strings.HasPrefix(line[keyDepth:], "- "))
}

func depth(line string) int { return len(line) - len(strings.TrimLeft(line, " ")) }
