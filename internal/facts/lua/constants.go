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

// CalledClusters lists the clusters that the script gives to httpCall, as a string or in a variable that only ever holds one.
func (s *Script) CalledClusters() []Use {
	var uses []Use
	for i, t := range s.tokens {
		if rest := s.tokens[i:]; t.kind == word && t.text == "httpCall" && i > 0 && s.tokens[i-1].text == ":" && len(rest) > 3 && rest[1].text == "(" && rest[3].text == "," {
			if name, known := s.stringAt(i + 2); known {
				uses = append(uses, Use{rest[2].line, name})
			}
		}
	}
	return uses
}

// stringAt follows a name only if the script has it in no other place than one assignment of a string and calls of httpCall.
func (s *Script) stringAt(index int) (text string, known bool) {
	at := s.tokens[index]
	if at.kind != word {
		return strings.Trim(at.text, `"'`), at.kind == literal && !strings.ContainsAny(at.text, `\[`)
	}
	for i, t := range s.tokens {
		switch rest := s.tokens[i:]; {
		case t.kind != word || t.text != at.text || i > 1 && s.tokens[i-2].text == "httpCall":
		case known || len(rest) < 4 || rest[1].text != "=" || rest[2].kind != literal || rest[3].kind != word && rest[3].text != ";" || rest[3].text == "and" || i > 0 && s.tokens[i-1].text == ",":
			return "", false
		default:
			if text, known = s.stringAt(i + 2); !known {
				return "", false
			}
		}
	}
	return text, known
}
