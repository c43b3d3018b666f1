// Package secret finds the credentials in a resource or a text, so that no message shows them.
package secret

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// Hidden stands for a value that is not shown. A shell refuses it in a command that is pasted.
const Hidden = "(hidden)"

var (
	credentials = []string{
		"password", "passwd", "passphrase", "pwd", "token", "secret", "authorization", "key", "credential", "cookie", "signature", "jwt",
		"xauth", "basicauth",
	}
	// qualifiers follow such a word, and only tell one credential from another.
	qualifiers = []string{"v", "value", "prod", "production", "staging", "dev", "test", "old", "new", "current", "previous", "primary", "secondary"}
	// references end like a credential, and name something.
	references = []string{
		"oauthsecret", "existingsecret", "pullsecret", "tlssecret", "descriptorkey", "generickey", "topologykey", "metadatakey",
		"cachekey", "hashkey", "publickey", "labelkey", "mergekey", "valueskey", "runtimekey",
	}
)

// IsName reports whether a field, header or variable of this name holds a key, token, password or authorization.
func IsName(name string) bool {
	words := strings.FieldsFunc(strings.ToLower(name), func(c rune) bool { return !unicode.IsLetter(c) })
	for len(words) > 1 && slices.Contains(qualifiers, words[len(words)-1]) {
		words = words[:len(words)-1]
	}
	if len(words) > 1 && words[len(words)-1] == "pass" {
		return true
	}
	name = strings.TrimSuffix(strings.Join(words, ""), "s")
	ends := func(word string) bool { return strings.HasSuffix(name, word) }
	return slices.ContainsFunc(credentials, ends) && !slices.ContainsFunc(references, ends)
}

// valueFields hold what is given for a header, a variable or a condition, or lead to it.
var valueFields = []string{
	"value", "values", "notValues", "raw_value", "exact", "prefix", "suffix", "contains", "regex", "exact_match", "prefix_match",
	"string_match", "stringMatch", "safe_regex", "inline_string", "inlineString", "inline_bytes", "inlineBytes",
}

// Of returns the credentials in a tree, those in its scripts and other texts included.
func Of(root *node.Node) []string {
	var found []string
	node.Walk(root, func(n *node.Node) {
		if node.IsString(n) {
			for _, at := range find(n.Value) {
				found = append(found, strings.Split(n.Value[at.Start:at.End], "\n")...)
			}
		}
		for name, value := range node.Fields(n) {
			// Beside other fields, "key" nearly always names a header, a label or an entry.
			if IsName(name) && (name != "key" || !namesAnEntry(n)) {
				found = appendGiven(found, value)
			}
			if (name == "name" || name == "key") && IsName(node.Text(value)) {
				found = appendGiven(found, n)
			}
		}
	})
	return found
}

func namesAnEntry(m *node.Node) bool {
	has := func(field string) bool { return node.Get(m, field) != nil }
	return len(m.Content) == 2 || slices.ContainsFunc(valueFields, has) || slices.ContainsFunc([]string{"name", "operator", "path"}, has)
}

func appendGiven(found []string, n *node.Node) []string {
	if node.IsScalar(n) && !isSwitch(n.Value) {
		// A message may quote one line of it, or the token without its scheme.
		found = append(found, strings.Split(n.Value, "\n")...)
		return append(found, strings.TrimPrefix(strings.TrimPrefix(n.Value, "Bearer "), "Basic "))
	}
	for _, item := range node.Items(n) {
		found = appendGiven(found, item)
	}
	for _, field := range valueFields {
		if value := node.Get(n, field); value != nil {
			found = appendGiven(found, value)
		}
	}
	return found
}

func isSwitch(value string) bool { return value == "true" || value == "false" }

// Span is a part of a text, and what to show in its place.
type Span struct {
	Start, End int
	Shown      string
}

// Hide returns a text without the credentials that it gives itself, and without the known ones.
func Hide(text string, known ...string) string { return hide(text, find(text), known) }

// HideInput is Hide for a text that is quoted from the input. It also hides the values in the query of a URL.
func HideInput(text string, known ...string) string {
	return hide(text, append(find(text), findQueries(text)...), known)
}

// HideLines is HideInput for lines that are shown as they were written. They may be those of a script.
func HideLines(text string, known ...string) string {
	return hide(text, slices.Concat(find(text), findQueries(text), findInCode(text)), known)
}

func hide(text string, spans []Span, known []string) string {
	for _, value := range known {
		spans = append(spans, Occurrences(text, value, Hidden)...)
	}
	return Replace(text, spans)
}

// Occurrences finds a value in a text, as it is or in quotes. A value that may be an ordinary word counts only as a whole word.
func Occurrences(text, value, shown string) []Span {
	const shortest, longestWord = 3, 12
	value = strings.TrimSpace(value)
	if len(value) < shortest {
		return nil
	}
	isWord := len(value) <= longestWord && !strings.ContainsFunc(value, func(c rune) bool { return !unicode.IsLetter(c) })
	isWord = isWord || len(value) < longestWord/2
	var spans []Span
	quoted := strconv.Quote(value)
	for _, form := range slices.Compact([]string{value, quoted[1 : len(quoted)-1]}) {
		for from := 0; ; {
			i := strings.Index(text[from:], form)
			if i < 0 {
				break
			}
			start, end := from+i, from+i+len(form)
			if !isWord || !continuesWord(text, start-1, -1) && !continuesWord(text, end, 1) {
				spans = append(spans, Span{start, end, shown})
			}
			from = end
		}
	}
	return spans
}

// continuesWord reports whether a name, a path or a host goes on at an offset, in the direction of step.
func continuesWord(text string, at, step int) bool {
	if at < 0 || at >= len(text) {
		return false
	}
	if strings.IndexByte("./-_", text[at]) >= 0 {
		return continuesWord(text, at+step, step)
	}
	return unicode.IsLetter(rune(text[at])) || unicode.IsDigit(rune(text[at]))
}

// Replace joins the spans that overlap, and shows for them what the first and longest does.
func Replace(text string, spans []Span) string {
	slices.SortStableFunc(spans, func(a, b Span) int { return cmp.Or(a.Start-b.Start, b.End-a.End) })
	var out strings.Builder
	done := 0
	for _, span := range spans {
		if span.Start >= done {
			out.WriteString(text[done:span.Start] + span.Shown)
		}
		done = max(done, span.End)
	}
	return out.String() + text[done:]
}
