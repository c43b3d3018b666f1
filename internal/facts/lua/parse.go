package lua

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/yuin/gopher-lua/ast"
	"github.com/yuin/gopher-lua/parse"
)

// SyntaxError is a fault for which Envoy rejects the listener or the routes that hold the script.
type SyntaxError struct {
	Line    int
	Message string
	// Limit means that the script is past a limit of LuaJIT's or of meshpatch's, which Message names.
	Limit bool
}

func (e *SyntaxError) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Message) }

// Script is a parsed script. Its lines count from 1.
type Script struct {
	source string
	tokens []token
	flow   *flow
}

// Parse reads a script as Envoy's LuaJIT does, which is built with the extensions of Lua 5.2. The error is a *SyntaxError.
func Parse(source string) (*Script, error) {
	tokens, err := scan(source)
	if err != nil {
		return nil, err
	}
	fault := compile(tokens)
	if fault != nil && fault.Limit {
		return nil, fault
	}
	if len(tokens) > maxTokens {
		message := fmt.Sprintf("meshpatch reads at most %d tokens of a Lua script, and this one has more", maxTokens)
		return nil, &SyntaxError{Line: tokens[maxTokens].line, Message: message, Limit: true}
	}
	script := &Script{source: source, tokens: tokens}
	chunk, err := parse.Parse(strings.NewReader(plainLua(tokens)), "")
	if err != nil {
		return nil, script.syntaxError(err)
	}
	if fault != nil {
		return nil, fault
	}
	script.flow = trace(script, chunk)
	if script.flow.fault != nil {
		return nil, script.flow.fault
	}
	return script, nil
}

// plainLua spells the tokens in Lua 5.1 for gopher-lua's parser, whose tree keeps only line numbers. With a
// token to a line, a node's line is the position of its first token; a number and a method's name carry their own.
func plainLua(tokens []token) string {
	var text strings.Builder
	for index, token := range tokens {
		switch content, _ := token.constant(); {
		case token.kind == number:
			text.WriteString(strconv.Itoa(index))
		case token.kind == literal:
			text.WriteString(Quote(content))
		case token.kind == word && index > 0 && tokens[index-1].text == ":" && !isKeyword(token.text):
			text.WriteString("_" + strconv.Itoa(index))
		case token.text == "break":
			text.WriteString("do break end")
		case strings.ContainsFunc(token.text, func(char rune) bool { return char > unicode.MaxASCII }):
			fmt.Fprintf(&text, "_x%x", token.text)
		default:
			text.WriteString(token.text)
		}
		// After a comment, the parser does not take a "(" on a new line for an ambiguity.
		text.WriteString(" --\n")
	}
	return text.String()
}

var keywords = strings.Fields(`and break do else elseif end false for function goto if in
	local nil not or repeat return then true until while`)

func isKeyword(text string) bool { return slices.Contains(keywords, text) }

// tokenOf is the position of the method name or the number that plainLua wrote.
func tokenOf(spelling string) int {
	index, _ := strconv.Atoi(strings.TrimPrefix(spelling, "_"))
	return index
}

func firstToken(node ast.PositionHolder) int { return node.Line() - 1 }

func (s *Script) lineOf(node ast.PositionHolder) int { return s.tokens[max(firstToken(node), 0)].line }

func (s *Script) syntaxError(err error) *SyntaxError {
	var fault *parse.Error
	if !errors.As(err, &fault) || fault.Pos.Line < 1 || fault.Pos.Line > len(s.tokens) {
		return &SyntaxError{Line: s.tokens[len(s.tokens)-1].line, Message: `the script ends too early: an "end", a bracket or a value is missing`}
	}
	near := s.tokens[fault.Pos.Line-1]
	if near.kind == literal {
		// Not quoted, since it may be a credential.
		return &SyntaxError{Line: near.line, Message: "unexpected string"}
	}
	return &SyntaxError{Line: near.line, Message: fmt.Sprintf("unexpected %q", near.text)}
}
