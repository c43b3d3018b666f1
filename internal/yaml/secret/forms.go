package secret

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// A form is a way to give a value for a name. Its first group is the name, and each further one may hold the value.
type form struct {
	pattern *regexp.Regexp
	holds   func(name, value string) bool
}

var forms = sync.OnceValue(func() []form {
	const (
		name    = `([\w.-]+)`
		quote   = `(?:\\?["'])`
		content = `(?:\\"(.*?)\\"|"((?:[^"\\\n]|\\.)*)"|'([^'\n]*)'|\[=*\[((?s:.*?))\]=*\])`
		// A script may put a scheme before the token.
		literal = `(?:["'](?:Bearer|Basic) ["']\s*\.\.\s*)?` + content
	)
	// A message may say to write key=value.
	named := func(name, value string) bool {
		return (IsName(name) || name == "sig") && !isSwitch(value) && !strings.EqualFold(value, "value")
	}
	namedInYAML := func(name, value string) bool { return name != "key" && named(name, value) }
	return []form{
		// token = "x", ["token"] = "x", get("token") ~= "x"
		{regexp.MustCompile(name + quote + `?[\])]?\s*[=~!]?=\s*` + literal), named},
		// add("token", "x")
		{regexp.MustCompile(`\(\s*` + quote + name + quote + `\s*,\s*` + literal), named},
		// "token": "x"
		{regexp.MustCompile(name + quote + `?:[ \t]*` + content), namedInYAML},
		// token: x, on a line of its own and in flow style
		{regexp.MustCompile(`(?m)^[ \t-]*["']?` + name + `["']?:[ \t]+([^\s"'|>{\[#].*?|\{\{.*?)\r?$`), namedInYAML},
		{regexp.MustCompile(`[{,] *` + name + `: +([^\s"'{\[,}][^,}\n]*)`), namedInYAML},
		// {"key": "token", "value": "x"}
		{regexp.MustCompile(`\b(?:name|key)"?: *["']?` + name + `\]?["']?,?\s*"?value"?: *(?:` + content + `|([^\s,}][^,}\n]*))`), named},
		// token=x, in a command, a query or an env file
		{regexp.MustCompile(`'` + name + `=([^'\n]+)'`), named},
		{regexp.MustCompile(name + `=([^\s"'=&,;](?:[^\s"'&;]*[^\s"'&;,])?)`), named},
		{regexp.MustCompile(`\b(Bearer|Basic) +([\w.~+/=-]+)`), isToken},
		{regexp.MustCompile(`\b()(eyJ[\w-]{8,}\.[\w-]+\.[\w-]*)`), func(_, _ string) bool { return true }},
		// The user and password of a URL. A password may hold any character, and a port is none.
		{regexp.MustCompile(`(://)(?:([^\s/:@]*:(?:\d*[^\d\s/"][^\s"]*))|([^\s/"]+))@`), func(_, user string) bool { return user != "git" }},
	}
})

func isToken(_, word string) bool {
	const longestWord = 15
	return len(word) > longestWord || strings.ContainsAny(word, "0123456789")
}

var query = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?:://|\w\.git|github\.com)[^\s"'?]*\?([^\s"']*[^\s"',.;:])`)
})

var gitFields = []string{"ref", "version", "timeout", "submodules"}

// find returns the credentials that a text gives.
func find(text string) []Span {
	// Most texts have none, and the patterns are slow.
	lower := strings.ToLower(text)
	holds := func(word string) bool { return strings.Contains(lower, word) }
	if !slices.ContainsFunc(credentials, holds) && !slices.ContainsFunc([]string{"@", "sig=", "bearer ", "basic ", "eyj"}, holds) {
		return nil
	}
	var spans []Span
	for _, f := range forms() {
		for _, match := range f.pattern.FindAllStringSubmatchIndex(text, -1) {
			for i := 4; i < len(match); i += 2 {
				start, end := match[i], match[i+1]
				if start < end && f.holds(text[match[2]:match[3]], text[start:end]) {
					spans = append(spans, Span{start, end, Hidden})
				}
			}
		}
	}
	return spans
}

// findQueries returns the values in the queries of URLs, which may call a token anything.
func findQueries(text string) []Span {
	var spans []Span
	for _, match := range query().FindAllStringSubmatchIndex(text, -1) {
		start := match[2]
		for field := range strings.SplitSeq(text[match[2]:match[3]], "&") {
			key, value, given := strings.Cut(field, "=")
			if !given {
				value = field
			}
			if value != "" && !slices.Contains(gitFields, key) {
				spans = append(spans, Span{start + len(field) - len(value), start + len(field), Hidden})
			}
			start += len(field) + 1
		}
	}
	return spans
}

// parsed matches where the YAML and JSON libraries repeat their input. The first group is what to keep.
var parsed = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?s)(unknown anchor) '[^']*'|(anchor) '[^']*'|(!!\w+) ` + "`[^`]*`" + `|(invalid character) '.{1,6}?'` +
		`|(invalid map key|unsupported map key|invalid document separator|invalid Yaml document separator).*`)
})

// HideParsed returns the error of a parser without the input that it quotes.
func HideParsed(message string) string { return parsed().ReplaceAllString(message, "$1$2$3$4$5") }
