package secret

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"meshpatch.dev/meshpatch/internal/base/lazy"
)

// A form is a way to give a value for a name. Its first group is the name, and each further one may hold the value.
type form struct {
	// needs is in each match.
	needs   string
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
		{"=", regexp.MustCompile(name + quote + `?[\])]?\s*[=~!]?=\s*` + literal), named},
		// add("token", "x")
		{"(", regexp.MustCompile(`\(\s*` + quote + name + quote + `\s*,\s*` + literal), named},
		// "token": "x"
		{":", regexp.MustCompile(name + quote + `?:[ \t]*` + content), namedInYAML},
		// token: x, on a line of its own and in flow style
		{":", regexp.MustCompile(`(?m)^[ \t-]*["']?` + name + `["']?:[ \t]+([^\s"'|>{\[#].*?|\{\{.*?)\r?$`), namedInYAML},
		{":", regexp.MustCompile(`[{,] *` + name + `: +([^\s"'{\[,}][^,}\n]*)`), namedInYAML},
		// {"key": "token", "value": "x"}
		{"value", regexp.MustCompile(`\b(?:name|key)"?: *["']?` + name + `\]?["']?,?\s*"?value"?: *(?:` + content + `|([^\s,}][^,}\n]*))`), named},
		// token=x, in a command, a query or an env file
		{"'", regexp.MustCompile(`'` + name + `=([^'\n]+)'`), named},
		{"=", regexp.MustCompile(name + `=([^\s"'=&,;](?:[^\s"'&;]*[^\s"'&;,])?)`), named},
		{"B", regexp.MustCompile(`\b(Bearer|Basic) +([\w.~+/=-]+)`), isToken},
		{"eyJ", regexp.MustCompile(`\b()(eyJ[\w-]{8,}\.[\w-]+\.[\w-]*)`), func(_, _ string) bool { return true }},
		// The user and password of a URL. A password may hold any character, and a port is none.
		{"@", regexp.MustCompile(`(://)(?:([^\s/:@]*:(?:\d*[^\d\s/"][^\s"]*))|([^\s/"]+))@`), func(_, user string) bool { return user != "git" }},
	}
})

func isToken(_, word string) bool {
	const longestWord = 15
	return len(word) > longestWord || strings.ContainsAny(word, "0123456789")
}

var query = lazy.NewRegexp(`(?:://|\w\.git|github\.com)[^\s"'?]*\?([^\s"']*[^\s"',.;:])`)

var gitFields = []string{"ref", "version", "timeout", "submodules"}

// hints are in each line on which a form starts.
var hints = append([]string{"://", "sig=", "bearer ", "basic ", "eyj", "_pass", "-pass", "x-auth", "basic_auth", "basic-auth"}, credentials...)

// find returns the credentials that a text gives. The patterns are slow, so they see only each line with a hint, and the line after it.
func find(text string) []Span {
	var spans []Span
	start := 0
	for line := range strings.Lines(text) {
		lower := strings.ToLower(line)
		if slices.ContainsFunc(hints, func(hint string) bool { return strings.Contains(lower, hint) }) {
			spans = append(spans, findFrom(text, start, start+len(line))...)
		}
		start += len(line)
	}
	return spans
}

// findFrom searches the line from start to end, and the next if the line leaves a value open.
func findFrom(text string, start, end int) []Span {
	line := strings.TrimSpace(text[start:end])
	if strings.HasSuffix(line, ",") || strings.HasSuffix(line, "=") || strings.Contains(line, "name:") || strings.Contains(line, "key:") {
		next, _, _ := strings.Cut(text[end:], "\n")
		end += len(next)
	}
	// A long string of Lua ends on any line.
	if closing := strings.Index(text[end:], "]]"); strings.HasSuffix(line, "[[") && closing >= 0 {
		end += closing + len("]]")
	}
	var spans []Span
	window := text[start:end]
	for _, f := range forms() {
		if !strings.Contains(window, f.needs) {
			continue
		}
		for _, match := range f.pattern.FindAllStringSubmatchIndex(window, -1) {
			for i := 4; i < len(match); i += 2 {
				from, to := match[i], match[i+1]
				if from < to && f.holds(window[match[2]:match[3]], window[from:to]) {
					spans = append(spans, Span{start + from, start + to, Hidden})
				}
			}
		}
	}
	return spans
}

// token matches a string, which a syntax error may leave open, a name, or a sign of code. The groups are what a string holds.
var token = lazy.NewRegexp(`"((?:[^"\\]|\\.)*)"?|'([^']*)'?|\[=*\[(.*?)(?:\]=*\]|$)|\w+|[(=]`)

// findInCode returns the strings of each line of code that names a credential, since an expression may make it of any of them.
func findInCode(text string) []Span {
	var spans []Span
	start := 0
	for line := range strings.SplitSeq(text, "\n") {
		var texts []Span
		isCode, namesOne := false, false
		for _, match := range token().FindAllStringSubmatchIndex(line, -1) {
			from, to := max(match[2], match[4], match[6]), max(match[3], match[5], match[7])
			switch whole := line[match[0]:match[1]]; {
			case from < 0:
				isCode, namesOne = isCode || whole == "(" || whole == "=", namesOne || IsName(whole)
			case isHeaderName(line[from:to]) && IsName(line[from:to]):
				namesOne = true
			case from < to && line[from] != ':':
				texts = append(texts, Span{start + from, start + to, Hidden})
			}
		}
		if isCode && namesOne {
			spans = append(spans, texts...)
		}
		start += len(line) + 1
	}
	return spans
}

func isHeaderName(text string) bool {
	return !strings.ContainsFunc(text, func(c rune) bool { return !unicode.IsLetter(c) && c != '-' && c != '_' })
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
var parsed = lazy.NewRegexp(`(?s)(unknown anchor) '[^']*'|(anchor) '[^']*'|(!!\w+) ` + "`[^`]*`" + `|(invalid character) '.{1,6}?'` +
	`|(invalid map key|unsupported map key|invalid document separator|invalid Yaml document separator).*`)

// HideParsed returns the error of a parser without the input that it quotes.
func HideParsed(message string) string { return parsed().ReplaceAllString(message, "$1$2$3$4$5") }
