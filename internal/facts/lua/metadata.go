package lua

import (
	"slices"
	"strings"

	"github.com/yuin/gopher-lua/ast"

	"meshpatch.dev/meshpatch/internal/base/lists"
)

// KeyRead is a place where a script reads a key of one namespace of the dynamic metadata.
type KeyRead struct {
	Line int
	// Keys holds the constant strings that the key may be. It is Computed unless it is one string or a field's name.
	Keys     []string
	Computed bool
	// InKey means that the read only helps to choose the key of another. Iterated means that the script goes through all that it finds.
	InKey, Iterated bool
	// Table and Key are Lua that is safe to evaluate again. They are "" unless the read is a variable with a name, a string or a variable as its key.
	Table, Key string
	// start and end enclose what follows the table: a dot and a name, or brackets.
	start, end int
}

// KeyReads follows what get(namespace) returns through variables, fields, arguments and results. It lists the reads from it
// in the script's order, and tells whether the script goes through all its keys.
func (s *Script) KeyReads(namespace string) (reads []KeyRead, iterated bool) {
	if s.StringLine(namespace) == 0 {
		return nil, false
	}
	f := s.flow
	var names, tables []*values
	for v, text := range f.literals {
		if text == namespace {
			names = append(names, v)
		}
	}
	named := reach(targets, names...)
	for _, c := range slices.Concat(f.calls, f.otherCalls) {
		if c.method == "get" && len(c.args) == 2 && named[c.args[1]] {
			tables = append(tables, f.evaluated[c.expr])
		}
	}
	holders, looped := reach(targets, tables...), reach(sources, f.iterated...)
	for _, at := range f.fields {
		if !holders[at.table] {
			continue
		}
		read := s.placeOf(at.expr)
		read.Computed, read.InKey, read.Iterated = !at.named, at.inKey, looped[f.evaluated[at.expr]]
		for v := range reach(sources, f.evaluated[at.expr.Key]) {
			if text, is := f.literals[v]; is && v.valueType() == stringType {
				read.Keys = append(read.Keys, text)
			}
		}
		read.Keys = lists.Distinct(read.Keys)
		reads = append(reads, read)
	}
	slices.SortStableFunc(reads, func(a, b KeyRead) int { return a.start - b.start })
	return reads, slices.ContainsFunc(tables, func(v *values) bool { return looped[v] })
}

func sources(v *values) []*values { return v.sources }
func targets(v *values) []*values { return v.targets }

// reach follows the copies of some values in one direction.
func reach(next func(*values) []*values, from ...*values) map[*values]bool {
	reached := map[*values]bool{}
	for queue := slices.Clone(from); len(queue) > 0; queue = queue[1:] {
		if v := queue[0]; v != nil && !reached[v] {
			reached[v], queue = true, append(queue, next(v)...)
		}
	}
	return reached
}

func (s *Script) placeOf(e *ast.AttrGetExpr) KeyRead {
	at := firstToken(e.Key)
	read := KeyRead{Line: s.tokens[at].line, start: s.tokens[at-1].offset}
	if _, variable := e.Object.(*ast.IdentExpr); !variable || firstToken(e.Object) != at-2 {
		return read
	}
	switch key := s.tokens[at]; {
	case s.textAt(at-1) == ".":
		read.Table, read.Key, read.end = s.textAt(at-2), Quote(key.text), key.end()
	case s.textAt(at+1) == "]" && key.text != "..." && countLineBreaks(key.text) == 0:
		read.Table, read.Key, read.end = s.textAt(at-2), key.text, s.tokens[at+1].end()
	}
	return read
}

// WithKeys returns the source with each read's key replaced by an expression, on the same lines. The reads are in order, and each has a Table.
func (s *Script) WithKeys(reads []KeyRead, key func(KeyRead) string) string {
	return applyEdits(s.source, lists.Map(reads, func(r KeyRead) edit {
		return edit{r.start, r.end, "[" + key(r) + strings.Join(lineBreak().FindAllString(s.source[r.start:r.end], -1), "") + "]"}
	}))
}

// Mentions reports whether a name or a string of the script is exactly text. Comments do not count.
func (s *Script) Mentions(text string) bool { return s.StringLine(text) != 0 || s.hasWord(text) }

// ReadsField reports whether the script reads a field of the name from any table.
func (s *Script) ReadsField(name string) bool {
	return slices.ContainsFunc(s.flow.fields, func(read fieldRead) bool { return read.name == name })
}
