package lua

import (
	"slices"
	"strconv"
	"strings"
)

// Outline lists the script's tokens so that two scripts have the same if they differ only in comments, layout,
// the names of variables and the constant texts that they log. A string is in Go's quotes.
func (s *Script) Outline() []string {
	names := map[string]string{"self": "self"}
	for _, name := range slices.Concat(keywords, standardGlobals, []string{requestHook, responseHook}) {
		names[name] = name
	}
	// Such a name may be the key of a table, and a script that reaches its globals may name any in a string.
	for i, t := range s.tokens {
		if t.kind == word && (len(s.flow.escapes) > 0 || s.textAt(i+1) == "=" && slices.Contains([]string{"{", ",", ";"}, s.textAt(i-1))) {
			names[t.text] = t.text
		}
	}
	var outline []string
	variables, logDepth := 0, 0
	for i := 0; i < len(s.tokens); i++ {
		t, before := s.tokens[i], s.textAt(i-1)
		switch isField := before == "." || before == ":"; {
		case t.kind == word && !isField && s.logsConstant(i):
			i += len([]string{":", "log", "(", "text", ")"})
		case t.kind == literal && logDepth == 1:
			outline = append(outline, `""`)
		case t.kind == literal:
			text, _ := t.constant()
			outline = append(outline, strconv.Quote(text))
		case t.kind == word && !isField:
			if names[t.text] == "" {
				variables++
				names[t.text] = "$" + strconv.Itoa(variables)
			}
			outline = append(outline, names[t.text])
		default:
			if t.text == "(" && (logDepth > 0 || isLogMethod(before)) {
				logDepth++
			} else if t.text == ")" && logDepth > 0 {
				logDepth--
			}
			outline = append(outline, t.text)
		}
	}
	return outline
}

func isLogMethod(name string) bool { return slices.Contains(strings.Fields(logMethods), name) }

// logsConstant reports whether the tokens from a name on are such as handle:logInfo("text").
func (s *Script) logsConstant(at int) bool {
	return s.textAt(at+1) == ":" && isLogMethod(s.textAt(at+2)) && s.textAt(at+3) == "(" && s.textAt(at+5) == ")" && s.tokens[at+4].kind == literal
}
