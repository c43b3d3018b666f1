package lua

import "strings"

// constant returns a number as it is written, or a string without its quotes.
func (t token) constant() (string, bool) {
	return strings.Trim(t.text, `"'`), t.kind == number || t.kind == literal
}

// Constants lists the script's numbers and strings. Comments do not count.
func (s *Script) Constants() []string {
	var constants []string
	for _, t := range s.tokens {
		if text, is := t.constant(); is {
			constants = append(constants, text)
		}
	}
	return constants
}

// ConstantArguments has, for each call of a method on any object, the arguments up to the first that is not a number or a string.
func (s *Script) ConstantArguments(method string) [][]string {
	var calls [][]string
	for i := 1; i < len(s.tokens); i++ {
		if s.tokens[i].kind != word || s.tokens[i].text != method || s.tokens[i-1].text != ":" {
			continue
		}
		var arguments []string
		for rest := s.tokens[i+1:]; len(rest) > 2 && (rest[0].text == "(" || rest[0].text == ","); rest = rest[2:] {
			text, is := rest[1].constant()
			if !is || rest[2].text != "," && rest[2].text != ")" {
				break
			}
			arguments = append(arguments, text)
		}
		calls = append(calls, arguments)
	}
	return calls
}
