package lua

import (
	"slices"
	"strings"
)

// HeaderEdit is a call that adds, replaces or removes a header.
type HeaderEdit struct {
	Line   int
	Method string
	// Name is in lower case. It and Value are "" where the script computes them.
	Name, Value string
}

var editMethods = []string{"add", "remove", "replace"}

// RequestEdits lists the calls that may change a request's headers.
func (s *Script) RequestEdits() []HeaderEdit { return s.headerEdits(requestHook) }

// ResponseEdits lists the calls that may change a response's headers.
func (s *Script) ResponseEdits() []HeaderEdit { return s.headerEdits(responseHook) }

// headerEdits also counts a call on an object that could not be followed to a hook.
func (s *Script) headerEdits(hook string) []HeaderEdit {
	if !s.flow.globals.defines(hook) {
		return nil
	}
	mayBeHeaders := func(o *object) bool { return o == s.flow.unknown || o.class == headers && o.hook == hook }
	var edits []HeaderEdit
	for _, c := range s.callsOf(editMethods...) {
		if c.receiver != nil && slices.ContainsFunc(c.receiver.objects, mayBeHeaders) {
			edits = append(edits, HeaderEdit{c.line, c.method, strings.ToLower(s.argument(c, 1)), s.argument(c, 2)})
		}
	}
	// A method that is handed on, as to pcall, may be called with any name.
	isHeaders := func(o *object) bool { return o.class == headers && o.hook == hook }
	for _, read := range s.flow.fields {
		if slices.Contains(editMethods, read.name) && read.table != nil && slices.ContainsFunc(read.table.objects, isHeaders) {
			edits = append(edits, HeaderEdit{Line: s.lineOf(read.expr.Key), Method: read.name})
		}
	}
	return edits
}
