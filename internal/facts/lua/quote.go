// Package lua reads, checks and edits the scripts of Envoy's Lua filter.
package lua

import (
	"fmt"
	"strings"
)

// Quote returns a Lua string literal, on one line and in printable ASCII, whose value is exactly text.
// The literal holds no "$", so neither Flux nor envsubst finds a variable to expand in it.
func Quote(text string) string {
	var literal strings.Builder
	literal.WriteByte('"')
	for _, char := range []byte(text) {
		switch {
		case char == '"' || char == '\\':
			literal.WriteByte('\\')
			literal.WriteByte(char)
		case char < ' ' || char > '~' || char == '$':
			// Always three digits, or a digit that follows would join the escape.
			fmt.Fprintf(&literal, `\%03d`, char)
		default:
			literal.WriteByte(char)
		}
	}
	literal.WriteByte('"')
	return literal.String()
}
