package node

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"sigs.k8s.io/kustomize/kyaml/yaml"
)

// From builds a tree from a struct with json tags, keeping the order of its fields.
// It panics on a type that JSON cannot hold, which is a programming error.
func From[T any](value T) *Node {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	n, err := ParseJSON(text)
	if err != nil {
		panic(err)
	}
	Walk(n, func(n *Node) { n.Line, n.Column, n.Style = 0, 0, 0 })
	return n
}

// Decode fills a struct with json tags from n. Keys that the struct lacks are ignored.
func Decode[T any](n *Node, into *T) error { return json.Unmarshal([]byte(JSON(n)), into) }

// JSON returns n as compact JSON, with keys in their order.
func JSON(n *Node) string {
	var out strings.Builder
	writeJSON(&out, n)
	return out.String()
}

func writeJSON(out *strings.Builder, n *Node) {
	if !IsMap(n) && !IsList(n) {
		out.WriteString(jsonScalar(n))
		return
	}
	brackets := "[]"
	if IsMap(n) {
		brackets = "{}"
	}
	out.WriteByte(brackets[0])
	for i, child := range n.Content {
		isKey := IsMap(n) && i%2 == 0
		if i > 0 && (isKey || IsList(n)) {
			out.WriteByte(',')
		}
		if isKey {
			out.WriteString(QuoteJSON(child.Value) + ":")
		} else {
			writeJSON(out, child)
		}
	}
	out.WriteByte(brackets[1])
}

func jsonScalar(n *Node) string {
	if IsNull(n) {
		return "null"
	}
	if n.Tag == yaml.NodeTagBool {
		return fmt.Sprint(booleans[n.Value])
	}
	if number, ok := canonicalNumber(n); ok && json.Valid([]byte(number)) {
		return number
	}
	return QuoteJSON(n.Value)
}

// QuoteJSON returns text as a JSON string.
func QuoteJSON(text string) string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // a string always encodes
	return strings.TrimSuffix(out.String(), "\n")
}

// ParseJSON parses one JSON value into nodes with lines and columns.
// The YAML parser cannot stand in: it rejects "\/" and surrogate pairs.
func ParseJSON(text []byte) (*Node, error) {
	if !json.Valid(text) {
		return nil, jsonError(text)
	}
	parser := jsonParser{text: text, line: 1, column: 1}
	return parser.value(), nil
}

func jsonError(text []byte) error {
	err := json.Unmarshal(text, new(json.RawMessage))
	line := 1
	if syntax := (*json.SyntaxError)(nil); errors.As(err, &syntax) {
		line += bytes.Count(text[:max(syntax.Offset-1, 0)], []byte("\n"))
	}
	return &Error{Line: line, Cause: fmt.Sprint("invalid JSON: ", err)}
}

// jsonParser walks text that is known to be valid.
type jsonParser struct {
	text             []byte
	at, line, column int
}

func (p *jsonParser) skipSeparators() {
	for ; strings.IndexByte(" \t\r\n,:", p.text[p.at]) >= 0; p.at++ {
		p.column++
		if p.text[p.at] == '\n' {
			p.line, p.column = p.line+1, 1
		}
	}
}

func (p *jsonParser) take(size int) []byte {
	token := p.text[p.at : p.at+size]
	p.at, p.column = p.at+size, p.column+utf8.RuneCount(token)
	return token
}

func (p *jsonParser) value() *Node {
	p.skipSeparators()
	line, column := p.line, p.column
	var n *Node
	switch p.text[p.at] {
	case '{':
		n = p.collection(Map())
	case '[':
		n = p.collection(List())
	case '"':
		n = p.quoted()
	default:
		n = p.literal()
	}
	n.Line, n.Column = line, column
	return n
}

func (p *jsonParser) collection(n *Node) *Node {
	n.Style = yaml.FlowStyle
	p.take(1)
	for p.skipSeparators(); p.text[p.at] != '}' && p.text[p.at] != ']'; p.skipSeparators() {
		n.Content = append(n.Content, p.value())
	}
	p.take(1)
	return n
}

func (p *jsonParser) quoted() *Node {
	size, escaped := 1, false
	for ; p.text[p.at+size] != '"'; size++ {
		if p.text[p.at+size] == '\\' {
			size, escaped = size+1, true
		}
	}
	token := p.take(size + 1)
	n := String(string(token[1:size]))
	if escaped {
		_ = json.Unmarshal(token, &n.Value) // the whole text is valid
	}
	n.Style = yaml.DoubleQuotedStyle
	return n
}

func (p *jsonParser) literal() *Node {
	size := bytes.IndexAny(p.text[p.at:], " \t\r\n,]}")
	if size < 0 {
		size = len(p.text) - p.at
	}
	n := &Node{Kind: yaml.ScalarNode, Value: string(p.take(size))}
	n.Tag = n.ShortTag()
	return n
}
