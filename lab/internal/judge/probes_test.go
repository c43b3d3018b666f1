package judge

import (
	"regexp"
	"testing"
)

func TestRegexExamplesMatch(t *testing.T) {
	for _, expression := range []string{`/v[0-9]+/[^/]+(/.*)?`, `^(?i)/API/(a|bc){2,3}$`, `.*\.example\.com(:\d{1,5})?`, `[x-z]\W\w+`, ``} {
		if text := regexExample(expression); !regexp.MustCompile("^(?:" + expression + ")$").MatchString(text) {
			t.Errorf("%s does not match %q", expression, text)
		}
	}
}
