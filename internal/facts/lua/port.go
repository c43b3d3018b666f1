package lua

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/yuin/gopher-lua/ast"

	"meshpatch.dev/meshpatch/internal/facts/istio"
)

// Port is a script made to suit one Istio minor. Envoy only adds to its Lua API, so it suits every later one too.
type Port struct {
	// Source has every statement on the line where it was.
	Source  string
	Changes []Change
	Missing []Missing
}

// Change is a use of Envoy's API that was replaced by an exact equivalent.
type Change struct {
	Line     int
	Old, New string
}

// Missing is a use of Envoy's API that the minor lacks. Envoy logs the error and lets the request through.
type Missing struct {
	Line int
	// Name is the use as a user would say it, such as "streamInfo:routeName()".
	Name string
	// Since is the first Istio minor that has it, or 0 if none up to NewestMinor does.
	Since istio.Minor
	// Method is the bare name, and Methods those that are valid in its place.
	Method  string
	Methods []string
	// Guarded means that the use is in a function given to pcall, so the script may handle the error.
	Guarded bool
}

// edit replaces the source from start up to end.
type edit struct {
	start, end int
	text       string
}

type porter struct {
	*Script
	minor  istio.Minor
	edits  []edit
	result Port
	// rebindsString means that the string library may be out of reach.
	rebindsString bool
	// milliseconds holds the expressions that are EnvoyTimestampResolution.MILLISECOND.
	milliseconds map[ast.Expr]bool
}

// Port checks the script against the Envoy of an Istio minor, and rewrites what has an exact equivalent there.
func (s *Script) Port(minor istio.Minor) Port {
	p := porter{Script: s, minor: minor, rebindsString: s.rebinds("string"), milliseconds: map[ast.Expr]bool{}}
	for _, member := range s.flow.resolutions {
		p.milliseconds[member.expr] = member.name == "MILLISECOND"
	}
	for _, c := range s.flow.calls {
		p.portCall(c)
	}
	for _, member := range s.flow.resolutions {
		p.require(Missing{Line: s.lineOf(member.expr.Key), Name: resolutionTable + "." + member.name, Method: member.name}, resolutions)
	}
	slices.SortStableFunc(p.result.Missing, func(a, b Missing) int { return cmp.Compare(a.Line, b.Line) })
	p.result.Source = applyEdits(s.source, p.edits)
	return p.result
}

func (p *porter) portCall(c call) {
	of := c.receiver.class()
	name := qualified(of, c.method)
	switch {
	case p.flow.probed[name]:
		// The script looks before it calls.
	case of == handle && c.method == "httpCall":
		p.portHTTPCall(c)
	case of == handle && c.method == "timestampString" && p.portTimestampString(c):
	default:
		p.require(Missing{Line: c.line, Name: name, Method: c.method, Guarded: c.caller.guarded()}, methods[of])
	}
}

func (p *porter) require(use Missing, since map[string]istio.Minor) {
	use.Since = since[use.Method]
	if use.Since == 0 || use.Since > p.minor {
		use.Methods = slices.Sorted(maps.Keys(since))
		p.result.Missing = append(p.result.Missing, use)
	}
}

// portTimestampString formats timestamp(), which is exact for milliseconds: microseconds have no older source.
func (p *porter) portTimestampString(c call) bool {
	since, args := methods[handle], c.expr.Args
	inMilliseconds := len(args) == 0 || len(args) == 1 && p.milliseconds[args[0]]
	_, named := c.expr.Receiver.(*ast.IdentExpr)
	if !named || p.minor >= since["timestampString"] || p.minor < since["timestamp"] || !inMilliseconds {
		return false
	}
	method := tokenOf(c.expr.Method)
	receiver, name := p.tokens[method-2], p.tokens[method]
	if receiver.kind != word || p.tokens[method+1].text != "(" || p.rebindsString {
		return false
	}
	end := p.tokens[p.closing(method+1)].end()
	p.edits = append(p.edits,
		edit{receiver.offset, receiver.offset, `string.format("%.0f", `}, edit{name.offset, name.end(), "timestamp"}, edit{end, end, ")"})
	p.result.Changes = append(p.result.Changes, Change{c.line, qualified(handle, c.method), `string.format("%.0f", handle:timestamp())`})
	return true
}

// rebinds tells whether the name of a library appears other than to reach one of its functions.
func (s *Script) rebinds(library string) bool {
	for index, token := range s.tokens {
		if token.text == library && s.textAt(index+1) != "." {
			return true
		}
	}
	return false
}

// closing is the position of the bracket that closes the one at opening.
func (s *Script) closing(opening int) int {
	depth := 0
	for index := opening; ; index++ {
		switch s.tokens[index].text {
		case "(", "{", "[":
			depth++
		case ")", "}", "]":
			if depth--; depth == 0 {
				return index
			}
		}
	}
}

func applyEdits(source string, edits []edit) string {
	slices.SortStableFunc(edits, func(a, b edit) int { return cmp.Compare(a.start, b.start) })
	var text strings.Builder
	done := 0
	for _, e := range edits {
		text.WriteString(source[done:e.start])
		text.WriteString(e.text)
		done = e.end
	}
	return text.String() + source[done:]
}
