package report

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// LogWidth is the width of prose where no terminal gives one.
const LogWidth = 110

// Wrap breaks text at spaces into lines of at most width columns, or for 0 not at all. The first line starts with first,
// and the others with rest. A word that is too long, such as a path, gets a line of its own and stays whole.
func Wrap(text string, width int, first, rest string) string {
	if width == 0 {
		return first + text + "\n"
	}
	var out strings.Builder
	out.WriteString(first)
	column := utf8.RuneCountInString(first)
	for i, word := range strings.Split(text, " ") {
		switch length := utf8.RuneCountInString(word); {
		case i == 0:
		case column+1+length > width:
			out.WriteString("\n" + rest)
			column = len(rest)
		default:
			out.WriteByte(' ')
			column++
		}
		out.WriteString(word)
		column += utf8.RuneCountInString(word)
	}
	return out.String() + "\n"
}

// message wraps a finding's first line. Its further lines are a block to paste, and are only indented.
func (t Text) message(text, first, rest string) string {
	lines := strings.Split(strings.TrimRight(text, "\n"), "\n")
	out := Wrap(Printable(lines[0]), t.Width, first, rest)
	for _, line := range lines[1:] {
		out += rest + Printable(line) + "\n"
	}
	return out
}

// Printable keeps control characters in a manifest from steering the terminal.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if r < ' ' && r != '\t' || r >= 0x7F && r <= 0x9F || unicode.Is(unicode.Bidi_Control, r) {
			return '\uFFFD'
		}
		return r
	}, text)
}
