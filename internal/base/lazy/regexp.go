// Package lazy puts off work that would slow every start of the program.
package lazy

import (
	"os"
	"regexp"
	"strings"
	"sync"
)

// Regexp compiles a pattern when it is first called. A run uses few of the patterns that packages declare.
type Regexp func() *regexp.Regexp

// NewRegexp compiles the pattern at once in a test, so that a bad one cannot wait for a user.
func NewRegexp(pattern string) Regexp {
	compiled := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
	if strings.HasSuffix(os.Args[0], ".test") {
		compiled()
	}
	return compiled
}
