package lua

import (
	"slices"
	"strings"
)

// KeyRead is a place where a script reads a key of one namespace of the dynamic metadata.
type KeyRead struct {
	Line int
	Key  string
	// Variable holds the namespace's table. It is "" where the script indexes the result of get at once.
	Variable string
	// start and end enclose what follows the table: a dot and a name, or brackets.
	start, end int
}

// plainStringAt gives the content of a quoted string without escapes.
func (s *Script) plainStringAt(index int) (string, bool) {
	text := s.textAt(index)
	if len(text) < 2 || s.tokens[index].kind != literal || text[0] == '[' || strings.Contains(text, `\`) {
		return "", false
	}
	return text[1 : len(text)-1], true
}

// constantAt is plainStringAt, and also follows a name that the script assigns once, to a string.
func (s *Script) constantAt(index int, assigned map[string][]int) (string, bool) {
	if values := assigned[s.textAt(index)]; len(values) == 1 && s.textAt(values[0]+1) != ".." {
		index = values[0]
	}
	return s.plainStringAt(index)
}

// KeyReads lists the constant keys that the script reads in what get(namespace) returns, at once or through a variable.
func (s *Script) KeyReads(namespace string) []KeyRead {
	if _, found := s.Literal(namespace); !found {
		return nil
	}
	assigned := map[string][]int{}
	for i, t := range s.tokens {
		if t.kind == word && s.textAt(i+1) == "=" {
			assigned[t.text] = append(assigned[t.text], i+2)
		}
	}
	var reads []KeyRead
	read := func(variable string, at int) bool {
		key, constant := s.constantAt(at+1, assigned)
		switch {
		case s.textAt(at) == "." && at+1 < len(s.tokens):
			reads = append(reads, KeyRead{s.tokens[at].line, s.textAt(at + 1), variable, s.tokens[at].offset, s.tokens[at+1].end()})
		case s.textAt(at) == "[" && constant && s.textAt(at+2) == "]":
			reads = append(reads, KeyRead{s.tokens[at].line, key, variable, s.tokens[at].offset, s.tokens[at+2].end()})
		}
		return s.textAt(at) == "." || s.textAt(at) == "["
	}
	holders := map[string]bool{}
	for i, t := range s.tokens {
		before := s.textAt(i - 1)
		if t.text == "get" && before == ":" && s.textAt(i+1) == "(" && s.textAt(i+3) == ")" {
			if name, _ := s.constantAt(i+2, assigned); name == namespace && !read("", i+4) {
				holders[s.assignedBefore(i)] = true
			}
		}
		if t.kind == word && holders[t.text] && before != "." && before != ":" {
			read(t.text, i+1)
		}
	}
	return reads
}

// assignedBefore names the variable that is given the chain of calls which holds a token, or gives "".
func (s *Script) assignedBefore(index int) string {
	for index > 0 && (s.tokens[index].kind == word || slices.Contains([]string{":", ".", "(", ")"}, s.textAt(index))) {
		if index--; s.textAt(index) == "=" && s.textAt(index-2) != "." {
			return s.textAt(index - 1)
		}
	}
	return ""
}

// WithKeys returns the source with each read's key replaced by an expression, on the same lines. The reads are in order.
func (s *Script) WithKeys(reads []KeyRead, key func(KeyRead) string) string {
	var text strings.Builder
	done := 0
	for _, r := range reads {
		text.WriteString(s.source[done:r.start] + "[" + key(r) + strings.Join(lineBreak.FindAllString(s.source[r.start:r.end], -1), "") + "]")
		done = r.end
	}
	return text.String() + s.source[done:]
}

// Mentions reports whether a name or a string of the script is exactly text. Comments do not count.
func (s *Script) Mentions(text string) bool {
	_, found := s.Literal(text)
	return found || slices.ContainsFunc(s.tokens, func(t token) bool { return t.kind == word && t.text == text })
}
