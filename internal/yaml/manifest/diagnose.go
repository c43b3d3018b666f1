package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// Error is a fault in a file. Line is 0 if it is unknown.
type Error struct {
	Path  string
	Line  int
	Cause string
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return e.Path + ": " + e.Cause
	}
	return fmt.Sprintf("%s:%d: %s", e.Path, e.Line, e.Cause)
}

// usualCauses are mistakes that the parser's messages hide.
var usualCauses = []struct {
	line  lazy.Regexp
	cause string
}{
	{lazy.NewRegexp(`^[^#]*\{\{`), "this is a template that has not been rendered; run it through helm template first"},
	{lazy.NewRegexp(`^ *\t`), "a tab indents this line; YAML allows only spaces"},
	{lazy.NewRegexp(`^` + byteOrderMark), byteOrderMarkCause},
	{lazy.NewRegexp(`^(---[^\s]| +---\s*$|--\s*$)`), "a document separator is exactly --- at the start of a line of its own"},
	{lazy.NewRegexp(`^//`), "neither YAML nor JSON has // comments; remove this one"},
	{lazy.NewRegexp(`^ *[a-zA-Z]+:[a-zA-Z][-./\w]*\s*$`), "the colon on this line needs a space after it"},
	{lazy.NewRegexp(`^(WARNING|Warning|Error): `), "this is a tool's message, not a manifest; keep its stderr out of the input"},
	{lazy.NewRegexp(`^(<{7}|={7}|>{7})`), "this is a merge conflict marker; resolve the conflict first"},
	{lazy.NewRegexp("^ *```"), "this is a Markdown code fence; remove it"},
	{lazy.NewRegexp(`^[ -]*([^\s:]+:)?` + noBreakSpace), noBreakCause},
}

const (
	byteOrderMarkCause = "a byte order mark sits in the middle of the file; remove it"
	noBreakSpace       = "\u00a0"
	noBreakCause       = "this line has a no-break space, as text copied from a web page does; replace it with a space"
)

var unknownAnchor = lazy.NewRegexp(`^unknown anchor '(.*)' referenced`)

// diagnose turns an error of the parser into one with the file's line and a cause that a person can act on.
func (d *document) diagnose(err error) error {
	fault := &node.Error{Cause: err.Error()}
	errors.As(err, &fault)
	line, cause := d.locate(fault)
	// A host's stream is in no file that the user could open.
	if d.file.hosted && d.outline.identity.Kind != "" {
		cause = d.outline.identity.String() + ": " + cause
	}
	return &Error{d.file.Path, d.line + max(line, 1) - 1, cause}
}

func (d *document) locate(fault *node.Error) (line int, cause string) {
	if at := firstBadByte(d.text); at >= 0 && fault.Line == 0 {
		return 1 + bytes.Count(d.text[:at], []byte("\n")),
			fmt.Sprintf("the byte 0x%02X is a control character or not UTF-8; save the file as UTF-8 text", d.text[at])
	}
	if line, cause := jsonFault(d.text); fault.Syntax && line > 0 && !strings.Contains(fault.Cause, "max depth") {
		return line, cause
	}
	lines := bytes.Split(d.text, []byte("\n"))
	if fault.Line >= 1 && fault.Line <= len(lines) && strings.Contains(fault.Cause, "is repeated") && opensResource().Match(lines[fault.Line-1]) {
		return fault.Line, fault.Cause + ", or put --- between two resources"
	}
	// A template's "{{ x }}" is valid YAML: a map as a key.
	if !fault.Syntax && !strings.HasPrefix(fault.Cause, "a key is") {
		return fault.Line, fault.Cause
	}
	if strings.Contains(fault.Cause, "max depth") {
		return fault.Line, fmt.Sprintf("nested more than %d levels deep", node.MaxDepth)
	}
	// The parser names the line of the fault, or the start of the value or collection around it.
	for _, number := range []int{d.outline.stop, fault.Line, fault.Line + 1, fault.Line - 1} {
		for _, usual := range usualCauses {
			if number >= 1 && number <= len(lines) && usual.line().Match(lines[number-1]) {
				return number, usual.cause
			}
		}
	}
	if d.outline.misindented {
		return d.outline.stop, "invalid YAML: the indentation of this line fits nothing above it (" + fault.Cause + ")"
	}
	if line = fault.Line; line == 0 {
		line = d.outline.stop
	}
	if anchor := unknownAnchor().FindStringSubmatch(fault.Cause); anchor != nil {
		line = 1 + slices.IndexFunc(lines, regexp.MustCompile(`(^|[\s\[{,])\*`+regexp.QuoteMeta(anchor[1])+`($|[^\w-])`).Match)
		// The name stays out, since it may be a password that lacks its quotes.
		return line, "invalid YAML: unknown anchor; a value that starts with * needs quotes, or an anchor above it in the same document"
	}
	// For something left open, the parser names the line after the last.
	return min(line, len(lines)-1), "invalid YAML: " + fault.Cause
}

var (
	opensResource = lazy.NewRegexp(`^(apiVersion|kind):`)
	opensJSON     = lazy.NewRegexp(`^\s*\{\s*"`)
)

// jsonFault lets the JSON decoder judge what is written as JSON, since the YAML parser stumbles elsewhere.
func jsonFault(text []byte) (line int, cause string) {
	if !opensJSON().Match(text) || bytes.Contains(text, []byte("{{")) {
		return 0, ""
	}
	_, rest := cutJSON(text)
	_, err := node.ParseJSON(rest)
	if fault, failed := errors.AsType[*node.Error](err); failed && len(rest) > 0 {
		return bytes.Count(text[:len(text)-len(rest)], []byte("\n")) + fault.Line, fault.Cause
	}
	return 0, ""
}

func firstBadByte(text []byte) int {
	for at := 0; at < len(text); {
		r, size := utf8.DecodeRune(text[at:])
		if r == utf8.RuneError && size == 1 || r < ' ' && !isBlank(text[at]) || r >= 0x7F && r <= 0x9F && r != 0x85 {
			return at
		}
		at += size
	}
	return -1
}

// invisibleKey finds a key that is valid YAML, but hides a field behind a character that no editor shows.
func invisibleKey(root *node.Node) error {
	for i := 0; node.IsMap(root) && i < len(root.Content); i += 2 {
		switch key := root.Content[i]; {
		case strings.HasPrefix(key.Value, byteOrderMark):
			return &node.Error{Line: key.Line, Cause: byteOrderMarkCause}
		case strings.HasPrefix(key.Value, noBreakSpace):
			return &node.Error{Line: key.Line, Cause: noBreakCause}
		}
	}
	return nil
}
