package splice

import (
	"fmt"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var quoteStyles = yaml.SingleQuotedStyle | yaml.DoubleQuotedStyle

// scalarText writes a scalar on one line, in the given quotes if they can hold it.
func scalarText(n *node.Node, quotes yaml.Style, inFlow bool) string {
	switch {
	case node.IsNull(n):
		return "null"
	case !node.IsString(n) && plainTag(n.Value) == n.Tag:
		return n.Value
	case !node.IsString(n):
		return n.Tag + " " + doubleQuoted(n.Value)
	case quotes&quoteStyles == 0 && canBePlain(n.Value, inFlow):
		return n.Value
	}
	prefersSingle := quotes&yaml.SingleQuotedStyle != 0 || quotes&quoteStyles == 0 && strings.ContainsAny(n.Value, `"\`)
	if prefersSingle && isPrintable(n.Value, "") {
		return "'" + strings.ReplaceAll(n.Value, "'", "''") + "'"
	}
	return doubleQuoted(n.Value)
}

func plainTag(value string) string {
	return node.KubectlTag(&node.Node{Kind: yaml.ScalarNode, Value: value})
}

// ambiguous matches what other YAML 1.1 readers take for a date, a base-60 number or an operator.
var ambiguous = lazy.NewRegexp(`^(\d{4}-\d\d?-\d\d?([Tt ].*)?|[-+]?\d[\d_]*(:[0-5]?\d)+(\.[\d_]*)?|=|<<)$`)

func canBePlain(value string, inFlow bool) bool {
	switch {
	case value == "" || !isPrintable(value, ""),
		strings.ContainsRune("?:,[]{}#&*!|>'\"%@` ", rune(value[0])),
		strings.ContainsRune(": ", rune(value[len(value)-1])),
		strings.Contains(value, ": "), strings.Contains(value, " #"),
		value == "-", strings.HasPrefix(value, "- "), strings.HasPrefix(value, "---"), strings.HasPrefix(value, "..."),
		inFlow && strings.ContainsAny(value, ",[]{}:?"),
		value[0] < 'A' && ambiguous().MatchString(value):
		return false
	}
	return plainTag(value) == yaml.NodeTagString
}

// isPrintable reports whether YAML can hold value without escapes, given the control characters in allowed.
func isPrintable(value, allowed string) bool {
	return !strings.ContainsFunc(value, func(r rune) bool { return needsEscape(r) && !strings.ContainsRune(allowed, r) })
}

func needsEscape(r rune) bool {
	return r < ' ' || r >= 0x7F && r <= 0x9F || r == 0x2028 || r == 0x2029 || r == 0xFEFF || r == 0xFFFE || r == 0xFFFF
}

var escapes = map[rune]string{'"': `\"`, '\\': `\\`, '\n': `\n`, '\r': `\r`, '\t': `\t`}

func doubleQuoted(value string) string {
	var out strings.Builder
	out.WriteByte('"')
	for _, r := range value {
		switch escape, short := escapes[r]; {
		case short:
			out.WriteString(escape)
		case needsEscape(r):
			fmt.Fprintf(&out, `\u%04x`, r)
		default:
			out.WriteRune(r)
		}
	}
	return out.String() + `"`
}

func canBeLiteral(n *node.Node) bool {
	return node.IsString(n) && isPrintable(n.Value, "\t\n") && strings.Trim(n.Value, whitespace) != ""
}

// literalHeader returns "|" with the indicators that value needs when it is indented by step.
func literalHeader(value string, step int) string {
	header := "|"
	if first := strings.TrimLeft(value, "\n")[0]; first == ' ' || first == '\t' {
		header += fmt.Sprint(step)
	}
	switch {
	case !strings.HasSuffix(value, "\n"):
		return header + "-"
	case strings.HasSuffix(value, "\n\n"):
		return header + "+"
	}
	return header
}

func literalLines(value string) []string { return strings.Split(strings.TrimSuffix(value, "\n"), "\n") }

func indented(line string, column int) string {
	if line == "" {
		return ""
	}
	return spaces(column) + line
}

// Restyle prepares an edited tree for kyaml's own encoder, so that kubectl reads back the same values.
func Restyle(root *node.Node) {
	node.Walk(root, func(n *node.Node) {
		switch {
		case n.Tag == yaml.NodeTagBool:
			n.Value = node.JSON(n)
		case !node.IsString(n):
		case strings.Contains(n.Value, "\n") && canBeLiteral(n) && !strings.ContainsAny(n.Value[:1], whitespace):
			n.Style = yaml.LiteralStyle
		case !isPrintable(n.Value, ""), n.Style&quoteStyles == 0 && !canBePlain(n.Value, false):
			n.Style = yaml.DoubleQuotedStyle
		}
	})
}
