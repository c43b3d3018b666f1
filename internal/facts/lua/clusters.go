package lua

import "strings"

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
