package lua

import (
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
)

// Use is a place where a script uses a name.
type Use struct {
	Line int
	Name string
}

// Hooks tells whether the script defines envoy_on_request and envoy_on_response.
func (s *Script) Hooks() (request, response bool) {
	return s.flow.globals.defines(requestHook), s.flow.globals.defines(responseHook)
}

// Unembeddable returns the first thing that would behave differently if the script were the body
// of a function with globals of its own.
func (s *Script) Unembeddable() (Use, bool) {
	if preamble(s.source) > 0 {
		return Use{1, `a "#" line or byte order mark`}, true
	}
	if len(s.flow.escapes) > 0 {
		return s.flow.escapes[0], true
	}
	return Use{}, false
}

// LibraryWrite returns the first place where the script may change a standard library, which scripts in one state share.
func (s *Script) LibraryWrite() (Use, bool) {
	text := s.textAt
	shadowed := map[string]bool{}
	for index, token := range s.tokens {
		before, after := text(index-1), text(index+1)
		switch {
		case token.kind != word || !slices.Contains(builtInModules, token.text) || before == "." || before == ":":
		case before == "local" && text(index+2) != token.text && text(index+2) != "require":
			shadowed[token.text] = true
		case shadowed[token.text] || after == "=":
		case after != "." || before == "function" || text(index+3) == "=" || text(index+2) == "cdef":
			return Use{token.line, token.text}, true
		}
	}
	return Use{}, false
}

// DefinesFunctions tells a script that tries to do something from one that is empty on purpose.
func (s *Script) DefinesFunctions() bool { return s.hasWord("function") }

// StringLine returns the line of the first string in the script that is exactly text, or 0.
func (s *Script) StringLine(text string) int {
	return lists.First(s.tokens, func(t token) bool {
		content, _ := t.constant()
		return t.kind == literal && content == text
	}).line
}

// MetadataRead returns the line of the first call that reads the route's metadata for the Lua filter, or 0.
func (s *Script) MetadataRead() int {
	return lists.First(s.flow.calls, func(c call) bool { return c.receiver.class() == handle && c.method == "metadata" }).line
}

func qualified(of class, method string) string { return string(of) + ":" + method + "()" }

// LibraryUse returns the first place where the script names one of the standard functions, such as io.open, calls one such as dofile,
// or requires one of the modules.
func (s *Script) LibraryUse(names []string) (Use, bool) {
	text := s.textAt
	defined := map[string]bool{}
	for index, token := range s.tokens {
		before, after := text(index-1), text(index+1)
		name := ""
		switch {
		case token.kind == literal && (before == "require" || text(index-2) == "require"):
			name, _ = token.constant()
		case token.kind != word || before == "." || before == ":" || defined[token.text]:
		case before == "function" || before == "local" && text(index+2) != token.text:
			defined[token.text] = true
		case after == ".":
			name = token.text + "." + text(index+2)
		case after == "(":
			name = token.text
		}
		if slices.Contains(names, name) {
			return Use{token.line, name}, true
		}
	}
	return Use{}, false
}

// RequestHeaderReads lists, in lower case, the headers that envoy_on_request reads by a constant name.
func (s *Script) RequestHeaderReads() []string { return s.requestReads(headers) }

// RequestMetadataReads lists the filters whose dynamic metadata envoy_on_request reads.
func (s *Script) RequestMetadataReads() []string { return s.requestReads(dynamicMetadata) }

func (s *Script) requestReads(of class) []string {
	var names []string
	for _, c := range s.callsOf("get") {
		if c.receiver.class() == of && c.receiver.hook() == requestHook {
			names = append(names, strings.ToLower(s.argument(c, 1)))
		}
	}
	return names
}

// CallsOutOnRequest reports whether envoy_on_request makes an httpCall.
func (s *Script) CallsOutOnRequest() bool {
	return slices.ContainsFunc(s.flow.calls, func(c call) bool { return c.method == "httpCall" && c.receiver.hook() == requestHook })
}
