package lua

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"meshpatch.dev/meshpatch/internal/base/lazy"
)

type tokenKind int

const (
	word tokenKind = iota // a name or a keyword
	number
	literal // a string
	symbol
)

type token struct {
	kind   tokenKind
	text   string
	offset int
	line   int
}

func (t token) end() int { return t.offset + len(t.text) }

const byteOrderMark = "\xef\xbb\xbf"

const shortSymbols = "-+*/%^#<>=(){}[];:,."

var longSymbols = []string{"...", "..", "::", "==", "~=", "<=", ">="}

var (
	lineBreak   = lazy.NewRegexp(`\r\n|\n\r|\r|\n`)
	longBracket = lazy.NewRegexp(`^\[=*\[`)
	// As in LuaJIT, a number takes every letter that follows it and is judged afterwards.
	numberText  = lazy.NewRegexp(`(?i)^(0x(p[-+]|[\w.])*|\.?\d(e[-+]|[\w.])*)`)
	validNumber = lazy.NewRegexp(`(?i)^((\d+|0x[\da-f]+|0b[01]+)(u?ll|llu)?|` +
		`((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|0x([\da-f]+\.?[\da-f]*|\.[\da-f]+)(p[-+]?\d+)?)i?)$`)
	escapeText = lazy.NewRegexp(`^\\([abfnrtv\\"']|\r\n|\n\r|\r|\n|z[\s\v]*|x[[:xdigit:]]{2}|(\d{1,3})|u\{([[:xdigit:]]+)\})`)
)

// scanner splits a script by LuaJIT's lexical rules, which allow more than Lua 5.1's.
type scanner struct {
	source string
	offset int
	line   int
}

// scan stops at the first token past maxTokens.
func scan(source string) ([]token, error) {
	s := scanner{source: source, offset: preamble(source), line: 1}
	var tokens []token
	for {
		if err := s.skipBlanks(); err != nil {
			return nil, err
		}
		if s.rest() == "" || len(tokens) > maxTokens {
			return tokens, nil
		}
		kind, length, err := s.measure()
		if err != nil {
			return nil, err
		}
		tokens = append(tokens, token{kind, s.rest()[:length], s.offset, s.line})
		s.advance(length)
	}
}

// preamble is the length of the byte order mark and "#" line that LuaJIT skips at the start of a script.
func preamble(source string) int {
	rest := strings.TrimPrefix(source, byteOrderMark)
	if strings.HasPrefix(rest, "#") {
		rest = rest[lineLength(rest):]
	}
	return len(source) - len(rest)
}

func lineLength(text string) int {
	if end := strings.IndexAny(text, "\r\n"); end >= 0 {
		return end
	}
	return len(text)
}

func countLineBreaks(text string) int {
	if lineLength(text) == len(text) {
		return 0
	}
	return len(lineBreak().FindAllStringIndex(text, -1))
}

func (s *scanner) rest() string { return s.source[s.offset:] }

func (s *scanner) advance(length int) {
	s.line += countLineBreaks(s.rest()[:length])
	s.offset += length
}

// fault is an error at the given distance from the current position.
func (s *scanner) fault(distance int, message string) error {
	return &SyntaxError{Line: s.line + countLineBreaks(s.rest()[:distance]), Message: message}
}

func (s *scanner) skipBlanks() error {
	for {
		s.advance(len(s.rest()) - len(strings.TrimLeft(s.rest(), " \t\r\n\v\f")))
		if !strings.HasPrefix(s.rest(), "--") {
			return nil
		}
		s.advance(len("--"))
		length := lineLength(s.rest())
		if longBracket().MatchString(s.rest()) {
			var err error
			if length, err = s.measureLong("comment"); err != nil {
				return err
			}
		}
		s.advance(length)
	}
}

func (s *scanner) measure() (tokenKind, int, error) {
	rest := s.rest()
	if digits := strings.TrimPrefix(rest, "."); digits != "" && '0' <= digits[0] && digits[0] <= '9' {
		text := numberText().FindString(rest)
		if !validNumber().MatchString(text) {
			return number, 0, s.fault(0, fmt.Sprintf("malformed number %q", text))
		}
		return number, len(text), nil
	}
	if length := len(rest) - len(strings.TrimLeftFunc(rest, isWordPart)); length > 0 {
		return word, length, nil
	}
	if rest[0] == '"' || rest[0] == '\'' {
		length, err := s.measureQuoted()
		return literal, length, err
	}
	if rest[0] == '[' && longBracket().MatchString(rest) {
		length, err := s.measureLong("string")
		return literal, length, err
	}
	for _, text := range longSymbols {
		if strings.HasPrefix(rest, text) {
			return symbol, len(text), nil
		}
	}
	if strings.Contains(shortSymbols, rest[:1]) {
		return symbol, 1, nil
	}
	return symbol, 0, s.fault(0, fmt.Sprintf("unexpected %q", rest[:1]))
}

func isWordPart(char rune) bool {
	return char == '_' || char > unicode.MaxASCII || unicode.IsLetter(char) || unicode.IsDigit(char)
}

func (s *scanner) measureLong(what string) (int, error) {
	opening := longBracket().FindString(s.rest())
	closing := strings.ReplaceAll(opening, "[", "]")
	end := strings.Index(s.rest(), closing)
	if end < 0 {
		return 0, s.fault(0, fmt.Sprintf("the %s opened by %s is never closed", what, opening))
	}
	return end + len(closing), nil
}

func (s *scanner) measureQuoted() (int, error) {
	rest := s.rest()
	at := 1
	for at < len(rest) && rest[at] != '\r' && rest[at] != '\n' {
		switch rest[at] {
		case rest[0]:
			return at + 1, nil
		case '\\':
			length := escapeLength(rest[at:])
			if length == 0 {
				return 0, s.fault(at, "invalid escape sequence in a string (Lua patterns escape with %, not with a backslash)")
			}
			at += length
		default:
			at++
		}
	}
	return 0, s.fault(at, "unfinished string")
}

// escapeLength is the length of the escape sequence that starts text, or 0 if it is invalid.
func escapeLength(text string) int {
	match := escapeText().FindStringSubmatch(text)
	if match == nil {
		return 0
	}
	// Digits that the escape lacks parse as 0, and too many as the largest number.
	char, _ := strconv.ParseUint(match[2], 10, 32)
	point, _ := strconv.ParseUint(match[3], 16, 32)
	if char > unicode.MaxLatin1 || point > unicode.MaxRune {
		return 0
	}
	return len(match[0])
}
